"""`reverie fit` on scikit-learn's digits beside a scikit-learn script, as whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile

import numpy as np
from sklearn.datasets import load_digits

from reproductions.record import Record, timed

N_ROUNDS = 9
SCRIPT = """
import numpy as np
from sklearn.neural_network import BernoulliRBM
rbm = BernoulliRBM(256, batch_size=10, n_iter=10, random_state=0).fit(np.load("digits.npy"))
np.save("weights.npy", rbm.components_)
"""
FIT = "fit digits.npy -o digits.rvr --n-components 256 --batch-size 10 --n-iter 10 --seed 0"
COMMANDS = {
    "reverie": ["-m", "reverie", *FIT.split()],
    "scikit-learn": ["-c", SCRIPT],
    "help": ["-m", "reverie", "--help"],
    "info": ["-m", "reverie", "info", "digits.rvr"],
}


def seconds():
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/digits.npy", (load_digits().data / 16).astype(np.float32))
        options = {"cwd": folder, "env": os.environ | {"XDG_CACHE_HOME": folder}, "check": True}

        def run(name):
            command = [sys.executable, *COMMANDS[name]]
            return timed(subprocess.run, command, capture_output=True, **options)[1]

        cold = run("reverie")
        rounds = [{name: run(name) for name in COMMANDS} for _ in range(N_ROUNDS)]
    warm = {name: statistics.median(each[name] for each in rounds) for name in COMMANDS}
    return {**warm, "ratio": warm["reverie"] / warm["scikit-learn"], "cold": cold}


if __name__ == "__main__":
    Record(__doc__).measure("digits", seconds)
