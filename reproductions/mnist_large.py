"""500 hidden units on MNIST, with the training pixels sampled afresh for each epoch.

The test pixels are sampled once. The epochs are laid end to end, which takes 5 GB.
"""

import numpy as np

from reproductions.data import grey_mnist, sampled_mnist
from reproductions.record import SEEDS, Record, fit_and_score

N_EPOCHS = 100


def resampled(folder, seed):
    grey, rng = grey_mnist(folder, "train"), np.random.default_rng(seed + 1)
    epochs = np.empty((N_EPOCHS, *grey.shape), bool)
    for epoch in epochs:
        np.less(rng.integers(255, size=grey.shape, dtype=np.uint8), grey, out=epoch)
    settings = {"n_components": 500, "n_iter": 1, "random_state": seed}
    return fit_and_score(epochs.reshape(-1, 784), sampled_mnist(folder)[1], **settings)


if __name__ == "__main__":
    record = Record(__doc__)
    for seed in SEEDS:
        record.measure(f"seed {seed}", resampled, record.folder, seed)
