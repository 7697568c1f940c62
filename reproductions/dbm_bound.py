"""The bound of a 784-500-1000 deep Boltzmann machine on sampled MNIST, and its use of each layer.

Training pixels are drawn afresh for each batch, as in the published run; test pixels once.
"""

import numpy as np

from reproductions.data import grey_mnist, sampled_mnist
from reproductions.record import Record, timed
from reverie import DBM

SETTINGS = {"pretrain_iter": 50, "n_iter": 60, "gibbs_steps": 3, "weight_decay": 3e-5}


def machine(record):
    dbm = DBM((500, 1000), binarize=True, random_state=0, **SETTINGS)
    return record.model("dbm", lambda: dbm.fit(grey_mnist(record.folder, "train")))


def mean_field_bound(dbm, X):
    """The published kind of bound, which factorises the first hidden layer too; plus log Z."""
    means = [X / 255, dbm.layer_features(X, 0), dbm.layer_features(X, 1)]
    total = means[0] @ dbm.intercept_visible_
    for below, own, weights, bias in zip(
        means, means[1:], dbm.components_, dbm.intercepts_hidden_, strict=False
    ):
        own = np.clip(np.float64(own), 1e-9, 1 - 1e-9)
        entropy = -own * np.log(own) - (1 - own) * np.log1p(-own)
        total += (own * (below @ weights.T + bias) + entropy).sum(1)
    return total.mean()


def bound(record):
    dbm, seconds = machine(record)
    test = np.uint8(255 * sampled_mnist(record.folder)[1])
    log_z, annealing = timed(dbm.log_partition)
    variational = dbm.variational_bound(test).mean()
    spreads = [dbm.layer_features(test, layer).std(0) for layer in (0, 1)]
    return {
        "variational": variational,
        "forward": variational + log_z.value - log_z.forward,
        "reverse": variational + log_z.value - log_z.reverse,
        "weighted": dbm.score(test),
        "mean field": mean_field_bound(dbm, test) - log_z.value,
        "units that vary by over 0.05": [int((each > 0.05).sum()) for each in spreads],
        "seconds": seconds,
        "seconds of AIS": annealing,
    }


if __name__ == "__main__":
    record = Record(__doc__)
    record.measure("bound", bound, record)
