"""MNIST error when a share of the training labels is replaced by one of the nine wrong ones.

No clean label is used in training, and the classifier is not told the share.
"""

import numpy as np

from reproductions.digits import classify, training
from reproductions.record import Record
from reverie import DBNClassifier


def error(record, share, n_iter):
    (X, y), rng = training(record), np.random.default_rng(0)
    wrong = rng.permutation(len(y)) < share * len(y)
    labels = (y + wrong * rng.integers(1, 10, len(y))) % 10
    classifier = DBNClassifier(noisy_labels=True, n_iter=n_iter, random_state=0)
    fitted, result = classify(record, f"noisy-{share}", classifier, labels)
    suspects = fitted.suspect_labels(X, labels).row
    return result | {
        "learned share": 1 - fitted.confusion_.diagonal().mean(),
        "precision of suspects": wrong[suspects].mean(),
        "recall of suspects": wrong[suspects].sum() / wrong.sum(),
    }


if __name__ == "__main__":
    record = Record(__doc__)
    record.measure("50%", error, record, 0.5, 30)
    record.measure("80%", error, record, 0.8, 15)
