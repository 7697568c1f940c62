"""Pictures of fully connected models: their couplings, and a Hopfield network's recall."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reverie.plot.images import _GREYS, _SIGNED, _image_shape
from reverie.plot.style import DATA, GUIDE, axes

_MOST_NAMED = 40


def couplings(model: Any, ax: Axes | None = None) -> Axes:
    """The matrix of couplings, red where positive, with the units' names if they are few."""
    ax, matrix = axes(ax), model.couplings_
    limit = abs(matrix).max() or 1
    picture = ax.imshow(matrix, _SIGNED, vmin=-limit, vmax=limit)
    ax.figure.colorbar(picture, ax=ax, label="coupling")
    names = getattr(model, "unit_names_", None) or model._form.names or []
    if 0 < len(names) <= _MOST_NAMED:
        labels = [f"{name!s:.24}" for name in names]
        ax.set_xticks(range(len(names)), labels, rotation=90, fontsize=8, parse_math=False)
        ax.set_yticks(range(len(names)), labels, fontsize=8, parse_math=False)
    else:
        ax.set(xlabel="unit", ylabel="unit")
    if (n_visible := model._encoding.n_columns) < len(matrix):
        for line in (ax.axhline, ax.axvline):
            line(n_visible - 0.5, color=GUIDE, linewidth=0.8)
    return ax


def recall(model: Any, probes: Any = None, ax: Axes | None = None, *, most: int = 10) -> Axes:
    """The first probes, and what a Hopfield network recalls from them. Unknown cells are blue.

    By default the probes are its own patterns, with 15% of their cells flipped.
    """
    ax, before = axes(ax), _probes(model, probes, most)
    both = (np.stack([np.where(before, before, np.nan), model._recalled(before)]) + 1) / 2
    shape = _image_shape(model.row_shape_ if len(model.row_shape_) > 1 else before.shape[1:])
    if shape and len(shape) == 2:
        framed = np.pad(
            both.reshape(2, -1, *shape), [(0, 0)] * 2 + [(1, 1)] * 2, constant_values=0.3
        )
        picture = np.vstack([np.hstack(list(strip)) for strip in framed])
        ax.set(xticks=[], aspect="equal")
    else:
        picture = np.vstack([both[0], np.full(before.shape[1], 0.3), both[1]])
        ax.set_xlabel("unit")
    ax.imshow(picture, _GREYS, vmin=0, vmax=1, interpolation="nearest", aspect=ax.get_aspect())
    ax.set_yticks(len(picture) * np.array([0.25, 0.75]) - 0.5, ["probe", "recalled"])
    ax.tick_params(axis="y", length=0)
    ax.spines[:].set_visible(False)
    return ax


def energy_traces(
    model: Any, probes: Any = None, ax: Axes | None = None, *, most: int = 10
) -> Axes:
    """How the energy of each of those probes falls during recall."""
    ax = axes(ax)
    for trace in model._memory.energy_traces((model._own_seed,), _probes(model, probes, most)):
        ax.plot(trace, color=DATA, alpha=0.7, marker="o", markersize=4, markevery=[-1])
    ax.set(xlabel="units changed", ylabel="energy")
    ax.locator_params(axis="x", integer=True)
    return ax


def _probes(model: Any, probes: Any, most: int) -> np.ndarray:
    if probes is not None:
        return next(model._states(probes))[:most]
    patterns = model._patterns[:most]
    return np.where(np.random.default_rng(0).random(patterns.shape) < 0.15, -1.0, 1.0) * patterns
