import sys

from reverie.cli import run

sys.exit(run())
