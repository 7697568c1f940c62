"""One script for each measured result. Run them from the repository's root with ``python -m``."""
