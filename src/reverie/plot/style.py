"""What all figures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reverie.encoding.rows import Rows

DATA, MODEL, GUIDE = "#2166ac", "#d6604d", "#777777"


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # the report never needs a window

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def some_rows(X: Any, most: int) -> np.ndarray:
    """A repeatable random choice of the rows, as an array in the shape of the data."""
    try:
        rows = Rows.of(getattr(X, "codes", X))
    except ValueError as error:
        raise ValueError(f"Only numbers make a picture: {error}.") from None
    return rows.some(most)[:].astype(float).reshape(-1, *rows.shape)


def some_numbers(model: Any, X: Any, most: int) -> np.ndarray:
    """Such a choice, as the numbers that a model takes them for."""
    return model._rows(X).some(most)[:].astype(float)
