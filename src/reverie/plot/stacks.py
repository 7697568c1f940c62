"""Figures about deep stacks, and about what they predict."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reverie.plot.style import GUIDE, MODEL, axes

_MOST_NAMED = 30
_MOST_POINTS = 3000


def layer_use(model: Any, X: Any, ax: Axes | None = None) -> Axes:
    """How much each unit of a stack varies from row to row. One near zero is not in use."""
    ax, rows = axes(ax), model._rows(X).some(1000)
    for depth, size in enumerate(model.hidden_layer_sizes_):
        spreads = np.sort(model._means(rows, depth).std(0))[::-1]
        ax.plot(100 * (np.arange(size) + 0.5) / size, spreads, label=f"layer {depth}: {size} units")
    ax.set(xlabel="% of the layer's units", ylabel="standard deviation")
    ax.set_ylim(0, max(ax.get_ylim()[1], 0.52))
    ax.legend(frameon=False)
    return ax


def confusion(
    model: Any, X: Any = None, y: Any = None, ax: Axes | None = None, *, target: int = 0
) -> Axes:
    """How each label of ``y`` is predicted; or without data, the ``confusion_`` of noisy labels."""
    classes, labels = model._targets.classes[target], ("true class", "label")
    if X is None:
        matrix = model.confusion_[target] if len(model._sizes) > 1 else model.confusion_
    else:
        rows, labels = model._rows(X), ("label", "predicted class")
        given = model._targets.encode(y, len(rows), model.semi_supervised, strict=False)[:, target]
        found, counts = model._probabilities(rows)[target].argmax(1), np.zeros((len(classes),) * 2)
        np.add.at(counts, (given[given >= 0].astype(int), found[given >= 0]), 1)
        matrix = counts / counts.sum(1, keepdims=True).clip(1)
    ax = axes(ax)
    ax.figure.colorbar(ax.imshow(matrix, "Blues", vmin=0), ax=ax, label="share of the row")
    ax.set(ylabel=labels[0], xlabel=labels[1])
    if len(classes) <= _MOST_NAMED:
        names = [f"{name!s:.24}" for name in classes]
        looks: Any = {"fontsize": 8, "parse_math": False}
        ax.set_xticks(range(len(names)), names, rotation=90 * (max(map(len, names)) > 3), **looks)
        ax.set_yticks(range(len(names)), names, **looks)
    for (row, column), share in np.ndenumerate(matrix) if len(classes) <= 12 else ():
        colour = "white" if share > matrix.max() / 2 else "black"
        text = f"{100 * share:.0f}" if share >= 0.005 else ""
        ax.text(column, row, text, color=colour, ha="center", va="center", fontsize=8)
    return ax


def predictions(model: Any, X: Any, y: Any, ax: Axes | None = None, *, target: int = 0) -> Axes:
    """A regressor's predictions against the values of ``y``."""
    found = model.predict(X)
    given = model._targets.decode(model._targets.encode(y, len(found), model.semi_supervised))
    given, found = (each.reshape(len(each), -1)[:, target] for each in (given, found))
    ax, shown = axes(ax), np.random.default_rng(0).permutation(len(found))[:_MOST_POINTS]
    ax.scatter(given[shown], found[shown], s=8, c=MODEL, alpha=0.5, lw=0)
    ax.plot(*[[np.nanmin(given), np.nanmax(given)]] * 2, color=GUIDE, linewidth=1)
    ax.set(xlabel="value", ylabel="prediction")
    return ax
