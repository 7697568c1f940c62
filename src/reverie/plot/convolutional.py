"""What the layers of a convolutional DBN respond to, and how it completes an image."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reverie.estimators.cdbn_model import N_PASSES
from reverie.forms.sheets import Sheets
from reverie.plot.images import grid

LARGEST = 128  # side of a picture that is shown whole


def preferred_stimuli(
    model: Any, ax: Axes | None = None, *, layer: int = 0, most: int = 64, across: int | None = None
) -> Axes:
    """The whitened pattern that each of a layer's strongest filters responds to.

    Above the first layer it is the sum of the filters below, by the weights to them.
    """
    filters = model.filters_[model._depth(layer)]
    sizes = np.square(filters).reshape(len(filters), -1).sum(1)
    pictures = _pictures(model, filters[np.argsort(-sizes)[:most]])
    peaks = abs(pictures).max(tuple(range(1, pictures.ndim)), keepdims=True)
    across = across or math.ceil(math.sqrt(len(pictures) * pictures.shape[1] / pictures.shape[2]))
    return grid((pictures / np.maximum(peaks, 1e-30) + 1) / 2, across, ax, signed=True)


def completions(model: Any, X: Any, ax: Axes | None = None, *, most: int = 10) -> Axes:
    """The first items, the same with a hole in the middle, and what the model puts there.

    Of a large item it takes a corner.
    """
    sheets = model._layout.sheets(X)
    shape = [min(size, LARGEST) for size in (model._shape[0], sheets.lines.shape[1])]
    which = np.arange(min(most, len(sheets)))
    whole = sheets.windows(which, 0 * which, 0 * which, shape).astype(float)
    holed = whole.copy()
    holed[:, *(slice(3 * size // 8, -(-5 * size // 8)) for size in shape)] = np.nan
    filled = model._filled(Sheets.of(holed.copy()), N_PASSES).images
    return show(model, np.concatenate([whole, holed, filled]), len(which), ax, like=whole)


def show(model: Any, images: np.ndarray, across: int, ax: Axes | None, like: np.ndarray) -> Axes:
    """Arrays (items, height, width, channels) as a grid, on the scale of others ``like`` them."""
    axis = (0, 1, 2) if model.n_axes_ == 1 else None  # a sequence's channels have their own units
    low, high = np.fmin.reduce(like, axis), np.fmax.reduce(like, axis)
    images = ((images - low) / np.where(high > low, high - low, 1)).clip(0, 1)
    pictures = _pictures(model, images[:, :, 0] if model.n_axes_ == 1 else images)
    if model.n_axes_ == 2 and model.visible_ == "gaussian" and pictures.ndim == 3:
        pictures = 1 - pictures  # drawn as ink, a photograph would be its negative
    return grid(np.nan_to_num(pictures, nan=0.8) if pictures.ndim == 4 else pictures, across, ax)


def _pictures(model: Any, items: np.ndarray) -> np.ndarray:
    """Grey or colour images. Time runs across, and other channels than colours lie side by side."""
    if model.n_axes_ == 1:
        return items.reshape(*items.shape[:2], -1).swapaxes(1, 2)[:, ::-1]
    if items.ndim == 3 or items.shape[3] == 3:
        return items
    return items[..., :8].swapaxes(2, 3).reshape(*items.shape[:2], -1)
