"""Images of any sizes as stacks of one size each, and patches drawn from them."""

import math
from typing import Any

import numpy as np

from reverie.encoding.rows import Rows, blaming
from reverie.forms.sheets import Layout, Sheets

_MOST_CELLS = 1 << 29


def stacks_of(X: Any, usual: tuple[int, ...] | None = None) -> list[np.ndarray]:
    """Arrays of (images, height, width, channels)."""
    if usual and getattr(X, "shape", ())[1:] == (math.prod(usual),):
        X = np.reshape(Rows.of(X)[:], (-1, *usual))
    if isinstance(X, list | tuple) and len({np.shape(each) for each in X}) > 1:
        stacks = []
        for at, each in enumerate(X):
            with blaming(f"image index {at}"):
                stacks += stacks_of(np.asarray(each)[None])
        return stacks
    sheets = Layout.of(X, 2).sheets(X)
    if sheets.lines.dtype.kind == "f":
        sheets.refuse(np.isnan, "patches must be whole")
    return [sheets.images]


def check_sizes(stacks: list[np.ndarray], size: int, usual: tuple[int, ...], pooled: bool) -> None:
    for at, shape in enumerate(each.shape[1:] for each in stacks):
        found = f"Image index {at} has height, width and channels {shape}"
        if min(shape[:2]) < size:
            raise ValueError(f"{found}, too few for a patch of {size}. Channels come last.")
        if shape[2] != usual[2] or not (pooled or shape == usual):
            raise ValueError(
                f"{found}, where {usual} are expected. Only pooling allows other sizes."
            )


def random_patches(
    stacks: list[np.ndarray], size: int, most: int, rng: np.random.Generator
) -> np.ndarray:
    """Flat patches from random places, which repeat only if there are too few."""
    if (cells := most * size**2 * stacks[0].shape[3]) > _MOST_CELLS:
        raise ValueError(
            f"The patches would hold {cells:,} values, and the limit is {_MOST_CELLS:,}."
        )
    grids = [(len(e), e.shape[1] - size + 1, e.shape[2] - size + 1) for e in stacks]
    ends = np.cumsum([math.prod(grid) for grid in grids])
    chosen = np.sort(rng.choice(ends[-1], most, replace=most > ends[-1]))
    parts = zip(
        stacks, grids, np.split(chosen, np.searchsorted(chosen, ends[:-1])), ends, strict=True
    )
    found = []
    for images, grid, own, end in parts:
        items, tops, lefts = np.unravel_index(own - end + math.prod(grid), grid)
        found.append(Sheets.of(images).windows(items, tops, lefts, (size, size)))
    return np.concatenate(found, dtype=np.float32).reshape(len(chosen), -1)
