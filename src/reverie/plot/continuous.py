"""Figures of models with a smooth energy."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reverie.encoding.rows import Rows
from reverie.models.mean_covariance import sides
from reverie.plot.images import grid, lines_of_images
from reverie.plot.style import DATA, axes, some_numbers

_SIDE = 200


def topography(model: Any, ax: Axes | None = None) -> Axes:
    """A `MeanCovarianceRBM`'s factors as they lie on its torus, where neighbours are pooled."""
    weights = model._pictured(model._covariances().filters)
    weights = weights / np.maximum(abs(weights).max(1, keepdims=True), 1e-30)
    shape = model.row_shape_ if np.prod(model.row_shape_) == weights.shape[1] else [-1]
    rows = (weights.reshape(len(weights), *shape) + 1) / 2
    return grid(rows, sides(len(weights))[1], ax, signed=True)


def redraws(model: Any, X: Any, ax: Axes | None = None, *, n_draws: int = 4) -> Axes:
    """Some rows, and below each several reconstructions from one state of the hidden units."""
    rows = some_numbers(model, X, 12)
    found = model._redraws(Rows(rows), n_draws, (0,))
    return lines_of_images(np.stack([rows, *found]), model.row_shape_, ax)


def density(model: Any, X: Any, ax: Axes | None = None) -> Axes:
    """The density of a model of two columns, under some rows."""
    rows = some_numbers(model, X, 500)
    if rows.shape[1] != 2:
        raise ValueError(f"A density is drawn for two columns, and not for {rows.shape[1]}.")
    margin = 0.15 * np.ptp(rows, axis=0) + 1e-3 * model._encoding.scale
    across, up = np.meshgrid(*np.linspace(rows.min(0) - margin, rows.max(0) + margin, _SIDE).T)
    scores = model._scores(Rows(np.column_stack([across.ravel(), up.ravel()])))
    ax = axes(ax)
    shades = ax.contourf(across, up, np.exp(scores).reshape(_SIDE, _SIDE), 12, cmap="Reds")
    ax.figure.colorbar(shades, ax=ax, label="density")
    ax.scatter(rows[:, 0], rows[:, 1], s=4, c=DATA, lw=0)
    first, second = model._form.names or ("first column", "second column")
    ax.set_xlabel(str(first), parse_math=False)
    ax.set_ylabel(str(second), parse_math=False)
    return ax
