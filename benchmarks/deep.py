"""An epoch of pretraining beside learnergy, and of backpropagation beside two other peers."""

import warnings
from functools import partial
from itertools import pairwise

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks import peers
from benchmarks.race import products, race
from reproductions.data import grey_mnist, mnist_labels
from reproductions.record import Record
from reverie import DBN, DBNClassifier, DeepAutoencoder

SIZES = (500, 500, 2000)


def belief_net(batch_size):
    return DBN(SIZES, method="cd", pretrain_iter=1, n_iter=0, batch_size=batch_size, random_state=0)


def pretraining(X, batch_size):
    """Rows per second, for an epoch of CD-1 in each of the three layers."""
    X = X[: 200 * batch_size]
    few = X[: 50 * batch_size]
    theirs = {"learnergy": (peers.pretrain_learnergy(few, SIZES, batch_size), len(few))}
    return race((partial(belief_net(batch_size).fit, X), len(X)), theirs)


def fine_tuning(X, y, batch_size):
    """Rows per second with Adam. Only ours also drops units."""
    X, y, stack = X[: 100 * batch_size], y[: 100 * batch_size], belief_net(100).fit(X[:2000])
    ours = DBNClassifier(n_iter=1, batch_size=batch_size)
    networks = {
        f"scikit-learn, {units}": MLPClassifier(SIZES, units, batch_size=batch_size, max_iter=1)
        for units in ("logistic", "relu")
    }
    return race(
        (partial(ours.fit, X, y, pretrained=stack), len(X)),
        {name: (partial(each.fit, X, y), len(X)) for name, each in networks.items()},
        passes((X.shape[1], *SIZES), batch_size),
    )


def autoencoder(X, batch_size, sizes=(1000, 500, 250, 30)):
    """Rows per second with Adam. Ours includes setting the network up, and scoring it."""
    ours = DeepAutoencoder(sizes, pretrain_iter=0, n_iter=1, weight_decay=0, batch_size=batch_size)
    few = X[: 50 * batch_size]
    return race(
        (partial(ours.fit, X), len(X)),
        {"PyTorch": (peers.train_autoencoder_pytorch(few, sizes, batch_size), len(few))},
        passes((X.shape[1], *sizes, *sizes[-2::-1], X.shape[1]), batch_size),
    )


def passes(widths, batch_size):
    """Only the products of the passes forward and back."""
    layers = list(pairwise(widths))
    shapes = [(batch_size, *e) for e in layers] + [(a, batch_size, b) for a, b in layers]
    shapes += [(batch_size, b, a) for a, b in layers[1:]]
    return {"products": (products(shapes, 25), 25 * batch_size)}


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # that one epoch is too few
    record = Record(__doc__)
    X = grey_mnist(record.folder, "train") / np.float32(255)
    y = mnist_labels(record.folder, "train")
    record.measure("pretraining, batch 100", pretraining, X, 100)
    record.measure("fine-tuning, batch 200", fine_tuning, X, y, 200)
    record.measure("fine-tuning, batch 50", fine_tuning, X, y, 50)
    record.measure("autoencoder, batch 100", autoencoder, X, 100)
