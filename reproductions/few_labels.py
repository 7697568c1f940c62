"""MNIST error with 1,000 labels and 59,000 unlabelled rows, with and without pretraining.

The net from random weights is trained twice: on the labelled rows alone, and with self-teaching.
"""

import numpy as np

from reproductions.digits import SIZES, belief_net, classify, error, training
from reproductions.record import SEEDS, Record
from reverie import DBNClassifier


def errors(record, seed):
    y = training(record)[1]
    labels = np.where(np.random.default_rng(seed).permutation(len(y)) < 1000, y, -1)
    found = {}
    for name, stack in {"pretrained": belief_net, "random": None}.items():
        classifier = DBNClassifier(SIZES, semi_supervised=True, pretrain_iter=0, random_state=seed)
        found[name] = classify(record, f"few-{name}-{seed}", classifier, labels, stack)[1]["error"]
    X, known = training(record)[0], labels >= 0
    alone = DBNClassifier(SIZES, pretrain_iter=0, random_state=seed).fit(X[known], y[known])
    return found | {"labelled alone": error(record, alone)}


if __name__ == "__main__":
    record = Record(__doc__)
    for seed in SEEDS:
        record.measure(f"seed {seed}", errors, record, seed)
