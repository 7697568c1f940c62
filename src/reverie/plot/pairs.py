"""Figures about gated RBMs, and about the perception of motion."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from reverie.plot.images import grid
from reverie.plot.style import DATA, GUIDE, MODEL, axes


def filter_pairs(model: Any, ax: Axes | None = None, *, most: int = 48) -> Axes:
    """The strongest factors: each one's filter on the first image, beside that on the second."""
    filters = model.filters_[:most]
    filters = filters.mean(-1) if filters.ndim == 5 else filters
    flat = filters.reshape(2 * len(filters), -1)
    scaled = flat / np.maximum(abs(flat).max(1, keepdims=True), 1e-30) / 2 + 0.5
    across = 2 * math.ceil(math.sqrt(len(filters) * 0.8))
    return grid(scaled.reshape(-1, *filters.shape[2:]), across, ax, signed=True)


def flow_field(model: Any, before: Any, after: Any, ax: Axes | None = None) -> Axes:
    """An arrow from each pixel to where the change within one pair sends it."""
    ax, flow = axes(ax), model.flow(before, after)[0]
    height, width = flow.shape[:2]
    image = np.reshape(before, (-1, height, width, model.n_features_in_ // (height * width)))[0]
    ax.imshow(image.mean(-1), "gray_r", alpha=0.3)
    arrows: Any = {"angles": "xy", "scale_units": "xy", "scale": 1, "color": MODEL}
    ax.quiver(flow[..., 1], flow[..., 0], width=0.005, **arrows)
    ax.set(xticks=[], yticks=[])
    return ax


def analogies(model: Any, before: Any, after: Any, new: Any, ax: Axes | None = None) -> Axes:
    """A column for each pair: its two images, a new one, and that changed in the same way."""
    before, after, new = (np.asarray(each, float)[:12] for each in (before, after, new))
    rows = np.concatenate([before, after, new, model.analogy(before, after, new)])
    low, span = before.min(), np.ptp(before) or 1
    return grid(((rows - low) / span).clip(0, 1), len(before), ax)


def transparency(model: Any, angles: ArrayLike = range(0, 181, 5), ax: Axes | None = None) -> Axes:
    """What a `MotionPerceiver` sees, against the angle between two fields of dots."""
    ax, angles = axes(ax), np.ravel(angles)
    percepts = model.percepts(angles)
    for sign in (1, -1):
        ax.plot(angles, sign * angles / 2, color=GUIDE, ls="--", label="true" * (sign > 0))
    ax.scatter(
        angles.repeat(list(map(len, percepts))), np.hstack(percepts), 14, MODEL, label="seen"
    )
    ax.set(xlabel="angle between the fields, degrees", ylabel="direction from their bisector")
    ax.legend(frameon=False)
    return ax


def tuning(model: Any, ax: Axes | None = None, *, most: int = 12) -> Axes:
    """The activity of some of a `MotionPerceiver`'s top units, by the direction of motion."""
    ax, depth = axes(ax), np.ptp(model.tuning_, axis=1)
    tuned = model.tuning_[depth >= depth.max() / 2]
    curves = tuned[np.argsort(tuned.argmax(1))][:: max(len(tuned) // most, 1)]
    ax.plot(model.directions_, curves.T, color=DATA, alpha=0.7)
    ax.set(xlabel="direction, degrees", ylabel="mean activity")
    return ax
