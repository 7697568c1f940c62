"""Sixteen hidden units on MNIST thresholded at a half, with the exact likelihood."""

from reproductions.data import grey_mnist
from reproductions.record import Record, fit_and_score

if __name__ == "__main__":
    record = Record(__doc__)
    training, test = (grey_mnist(record.folder, part) > 127 for part in ("train", "t10k"))
    record.measure("plain", fit_and_score, training, test, n_components=16, random_state=0)
    record.measure("inverted", fit_and_score, ~training, ~test, n_components=16, random_state=0)
