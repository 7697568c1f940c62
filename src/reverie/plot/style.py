"""What all figures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reverie.estimators.rows import Rows

DATA, MODEL, GUIDE = "#2166ac", "#d6604d", "#777777"


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # the report never needs a window

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def some_rows(X: Any, most: int) -> np.ndarray:
    """A repeatable random choice of the rows, as an array in the shape of the data."""
    rows = Rows.of(X)
    chosen = np.random.default_rng(0).choice(len(rows), min(most, len(rows)), replace=False)
    return rows[np.sort(chosen)].astype(float).reshape(len(chosen), *rows.layout.shape)
