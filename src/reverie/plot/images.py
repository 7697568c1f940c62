"""Rows and weights as pictures."""

import math
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import imsave

from reverie.io.atomic import PathLike, replacing
from reverie.plot.style import axes, some_rows

MAX_IMAGES = 10_000
_GREYS = matplotlib.colormaps["gray_r"].with_extremes(bad="#c9d6e3")
_SIGNED = matplotlib.colormaps["RdBu_r"].with_extremes(bad="#999999")


def images(X: Any, ax: Axes | None = None, *, most: int = 100) -> Axes:
    """Up to ``most`` rows: a grid of images if they are images, else one line each."""
    ax, (picture, tiled) = axes(ax), _picture(some_rows(X, most))
    return _show(ax, picture, tiled, "row", cmap=_GREYS)


def paired_images(upper: np.ndarray, lower: np.ndarray, shape: Any, ax: Axes | None) -> Axes:
    """Flat rows in pairs, on the scale of the ``upper`` ones."""
    return lines_of_images(np.stack([upper, lower]), shape, ax)


def lines_of_images(versions: np.ndarray, shape: Any, ax: Axes | None) -> Axes:
    """Versions of some flat rows, one below the other, on the scale of the first."""
    versions = versions.clip(np.nanmin(versions[0]), np.nanmax(versions[0]))
    n_versions, n_rows, width = versions.shape
    shape = shape if math.prod(shape) == width else (width,)
    across = min(n_rows, 12) if _image_shape(shape) else 1
    whole = versions[:, : n_rows // across * across]
    rows = whole.reshape(n_versions, -1, across, width).swapaxes(0, 1).reshape(-1, *shape)
    return _show(axes(ax), *_picture(rows, across), "row", cmap=_GREYS)


def grid(rows: np.ndarray, across: int, ax: Axes | None, signed: bool = False) -> Axes:
    """Images whose values run from 0 to 1, with so many in a line."""
    return _show(axes(ax), *_tiles(rows, across), "row", cmap=_SIGNED if signed else _GREYS)


def save_images(path: PathLike, X: Any) -> None:
    """Write the picture of `images` as a PNG file, with every pixel sharp."""
    picture, _ = _picture(some_rows(X, MAX_IMAGES))
    zoom = max(1, 800 // max(picture.shape[:2]))
    with replacing(path) as stream:
        imsave(stream, picture.repeat(zoom, 0).repeat(zoom, 1), 0, 1, _GREYS, format="png")


def filters(model: Any, ax: Axes | None = None, *, most: int = 100, layer: int = 0) -> Axes:
    """The strongest hidden units' weights, each on its own scale: red positive, blue negative.

    Gaussian weights are shown in standard deviations, and categorical ones by their size at a site.
    A unit of a deeper ``layer`` is shown as the sum of the filters below, by its weights to them.
    """
    first, *above = model._ways_up()
    weights = first.components
    if first.variance is not None:
        weights = weights / np.sqrt(first.variance)
    for each in above[: model._depth(layer)] if layer else ():
        weights = np.tensordot(each.components, weights, 1)
    encoding, shape = model._encoding, model.row_shape_
    if weights.ndim == 3:
        weights = weights.std(-1)
    if encoding.kind == "table":
        own = np.split(weights, np.cumsum(encoding.sizes)[:-1], axis=1)
        weights = np.column_stack([levels.std(1) for levels in own])
    shape = shape if math.prod(shape) == weights.shape[1] else weights.shape[1:]
    weights = weights[np.argsort(-np.linalg.norm(weights, axis=1))[:most]]
    weights = weights / np.maximum(abs(weights).max(1, keepdims=True), 1e-30)
    ax, (picture, tiled) = axes(ax), ((weights + 1) / 2, False)
    if weights.shape[1:] == first.components.shape[1:] or len(shape) > 1:
        picture, tiled = _tiles(picture.reshape(-1, *shape))
    _show(ax, picture, tiled, "hidden unit", cmap=_SIGNED)
    names = model._form.names or []
    if not tiled and 0 < len(names) <= 40:
        ax.set_xticks(
            range(len(names)), [f"{name!s:.24}" for name in names], rotation=90, parse_math=False
        )
        ax.set_xlabel("")
    return ax


def _show(ax: Axes, picture: np.ndarray, tiled: bool, lines: str, cmap: Any) -> Axes:
    ax.imshow(
        picture, cmap, vmin=0, vmax=1, interpolation="nearest", aspect=None if tiled else "auto"
    )
    if tiled:
        ax.set_axis_off()
    else:
        ax.set(xlabel="column", ylabel=lines)
    return ax


def _picture(rows: np.ndarray, across: int | None = None) -> tuple[np.ndarray, bool]:
    # The pixels of an image share a scale; the columns of a table do not.
    axis = None if _image_shape(rows.shape[1:]) else 0
    low, spread = (
        np.fmin.reduce(rows, axis),
        np.fmax.reduce(rows, axis) - np.fmin.reduce(rows, axis),
    )
    return _tiles((rows - low) / np.where(spread, spread, 1), across)


def _image_shape(shape: tuple[int, ...]) -> tuple[int, ...] | None:
    if len(shape) == 2 or (len(shape) == 3 and shape[2] == 3):
        return shape
    side = math.isqrt(math.prod(shape))
    return (side, side) if side >= 6 and side**2 == math.prod(shape) else None


def _tiles(rows: np.ndarray, across: int | None = None) -> tuple[np.ndarray, bool]:
    """A grid of images with NaN between them, or the rows as they are; and which it is."""
    shape = _image_shape(rows.shape[1:])
    if shape is None:
        return rows.reshape(len(rows), -1), False
    across = across or math.ceil(math.sqrt(len(rows)))
    down = math.ceil(len(rows) / across)
    height, width, *colours = shape
    cells = np.full((down * across, height + 1, width + 1, *colours), 1.0 if colours else np.nan)
    cells[: len(rows), :height, :width] = rows.reshape(-1, *shape)
    grid = cells.reshape(down, across, *cells.shape[1:]).swapaxes(1, 2)
    return grid.reshape(down * (height + 1), across * (width + 1), *colours)[:-1, :-1], True
