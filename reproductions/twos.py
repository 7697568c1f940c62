"""An RBM of 50 units that has seen only 2s: its features, and other digits as it sees them."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import reverie
from reproductions.data import grey_mnist, mnist_labels
from reproductions.record import Record


def draw(folder):
    twos = grey_mnist(folder, "train")[mnist_labels(folder, "train") == 2]
    rbm = reverie.RBM(50, random_state=0).fit(twos)
    labels = mnist_labels(folder, "t10k")
    digits = grey_mnist(folder, "t10k")[np.unique(labels, return_index=True)[1]]
    seen = rbm.inverse_transform(rbm.transform(digits))

    figure = Figure(figsize=(11, 4.2), layout="constrained")
    axes = figure.subplot_mosaic("ab;ac", width_ratios=[2, 3])
    reverie.plot.filters(rbm, axes["a"]).set_title("The 50 features")
    for name, title, rows in (("b", "Test digits", digits), ("c", "Their reconstructions", seen)):
        axes[name].imshow(np.hstack(rows.reshape(-1, 28, 28)), "gray_r", vmin=0, vmax=255)
        axes[name].set(title=title, xticks=[], yticks=[])
    figure.savefig(Path(__file__).parents[1] / "docs/pictures/twos.png", dpi=90)
    return {"training rows": len(twos)}


if __name__ == "__main__":
    record = Record(__doc__)
    record.measure("picture", draw, record.folder)
