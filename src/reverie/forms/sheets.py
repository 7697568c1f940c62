"""Images, and sequences of any lengths, laid one below the other."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from reverie.encoding.rows import Rows, blaming
from reverie.forms.arrays import Plain
from reverie.forms.kinds import form_of
from reverie.io.kinds import is_frame
from reverie.training.batches import Indices

_LEAST_SIDE = 4  # of a flat row that is taken for a square image


@dataclass(frozen=True)
class Sheets:
    """Items of one width. A sequence is one pixel wide, and has a line for each frame."""

    lines: np.ndarray  # (lines, width, channels)
    heights: Indices

    @classmethod
    def of(cls, images: np.ndarray) -> "Sheets":
        return cls(images.reshape(-1, *images.shape[2:]), np.full(len(images), images.shape[1]))

    def __len__(self) -> int:
        return len(self.heights)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.heights) - self.heights

    @property
    def ragged(self) -> bool:
        return bool(np.ptp(self.heights))

    @property
    def images(self) -> np.ndarray:
        """If they have one height."""
        return self.lines.reshape(len(self), -1, *self.lines.shape[1:])

    def split(self) -> list[np.ndarray]:
        return np.split(self.lines, self.starts[1:])

    def parts(self, n_lines: int) -> Iterator[tuple[slice, "Sheets"]]:
        """Runs of whole items, with about so many lines in each."""
        firsts = np.flatnonzero(np.diff(self.starts // max(n_lines, 1), prepend=-1))
        for span in map(slice, firsts, [*firsts[1:], len(self)]):
            start, heights = self.starts[span.start], self.heights[span]
            yield span, Sheets(self.lines[start : start + heights.sum()], heights)

    def windows(self, items: Indices, tops: Indices, lefts: Indices, shape: Any) -> np.ndarray:
        """Of one shape, from these items. Past its last line, an item is mirrored."""
        lines = self._mirrored(items[:, None], tops[:, None] + np.arange(shape[0]))
        if shape[1] == self.lines.shape[1]:
            return self.lines[lines]
        return self.lines[lines[..., None], lefts[:, None, None] + np.arange(shape[1])]

    def at_least(self, height: int) -> "Sheets":
        """With the shorter items mirrored up to a height."""
        if self.heights.min() >= height:
            return self
        heights = np.maximum(self.heights, height)
        return Sheets(self.lines[self._mirrored(*counted(heights))], heights)

    def refuse(self, is_wrong: Any, reason: str) -> None:
        """Raise an error that points at the first wrong value, if there is one."""
        for span, part in self.parts((1 << 20) // self.lines[0].size):
            if (wrong := is_wrong(part.lines)).any():
                line, column, channel = np.unravel_index(wrong.argmax(), wrong.shape)
                item, line = (each[line] for each in counted(part.heights))
                value = part.lines[part.starts[item] + line, column, channel]
                place = f"image index {span.start + item}, row {line}, column {column}"
                if self.lines.shape[1] == 1:
                    place = f"sequence index {span.start + item}, frame {line}, channel {channel}"
                found = "a missing value (NaN)" if np.isnan(value) else value
                raise ValueError(f"Found {found} at {place}: {reason}.")

    def _mirrored(self, items: Indices, lines: Indices) -> Indices:
        heights = self.heights[items]
        lines = lines % (2 * heights)
        return self.starts[items] + np.minimum(lines, 2 * heights - 1 - lines)


def counted(counts: Indices) -> tuple[Indices, Indices]:
    """For groups of these sizes, each member's group and its place in it."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups]


@dataclass(frozen=True)
class Layout:
    """How a user's items lie on sheets. Its fields are JSON values."""

    n_axes: int
    shape: list[int]  # height, width and channels; of sequences, the median one's
    form: Plain  # of one such item, as it came
    ragged: bool

    @classmethod
    def of(cls, X: Any, n_axes: Any) -> "Layout":
        if ragged := _is_ragged(X):
            if n_axes == 2 or any(np.ndim(each) > 2 for each in X):
                raise ValueError("The images must have one size.")
            sheets = _sequences(X)
            own = (int(np.median(sheets.heights)), *np.shape(X[0])[1:])
            n_axes, dtype = 1, sheets.lines.dtype
        else:
            rows = _rows(X)
            own, dtype = rows.shape, rows.matrix.dtype
        side = math.isqrt(own[0])
        square = len(own) == 1 and side**2 == own[0] and (side >= _LEAST_SIDE or n_axes == 2)
        n_axes = n_axes if n_axes != "auto" else 2 if square or len(own) > 1 else 1
        if len(own) > n_axes + 1 or (len(own) < n_axes and not square):
            kind = ("sequence (frames, channels)", "image (height, width, channels)")[n_axes - 1]
            raise ValueError(f"An item of shape {own} is no {kind}.")
        shape = (own[0], 1, *own[1:]) if n_axes == 1 else (side, side) if square else own
        return cls(n_axes, [*shape, 1][:3], Plain(list(own), dtype.name), ragged)

    def sheets(self, X: Any) -> Sheets:
        if _is_ragged(X) and self.n_axes == 2:
            raise ValueError("The images must have one size.")
        found = _sequences(X) if _is_ragged(X) else self._uniform(_rows(X))
        if (n_channels := found.lines.shape[2]) != self.shape[2]:
            raise ValueError(f"The data have {n_channels} channels, and the model {self.shape[2]}.")
        if found.lines.dtype.kind == "f":
            found.refuse(np.isinf, "values must be finite")
        return found

    def like(self, X: Any, sheets: Sheets) -> Any:
        """Data in the form of ``X``, with other values."""
        if _is_ragged(X):
            parts = zip(X, sheets.split(), strict=True)
            return [_like(old, new[:, 0]) for old, new in parts]
        return _like(X, sheets.lines.reshape(len(sheets), -1))

    def new(self, images: np.ndarray) -> np.ndarray:
        """Items like those of training, but for the length of sequences."""
        shape = [images.shape[1], *self.form.shape[1:]] if self.n_axes == 1 else self.form.row_shape
        return replace(self.form, row_shape=shape).new(images)

    def _uniform(self, rows: Rows) -> Sheets:
        own, shape = rows.shape, tuple(self.shape)
        flat = own == (math.prod(shape),)
        if self.n_axes == 1 and len(own) <= 2 and not (flat and not self.ragged):
            if len(own) == 1 and shape[2] > 1:
                raise ValueError("Give a list of sequences, even if there is only one.")
            shape = (own[0], 1, math.prod(own[1:]))
        elif not flat and (*own, 1)[:3] != shape:
            raise ValueError(f"The items have shape {own}, and the model's {self.form.shape}.")
        return Sheets.of(rows[:].reshape(len(rows), *shape))


def _is_ragged(X: Any) -> bool:
    """Frames in a list count too, since they can only be sequences."""
    listed = isinstance(X, list | tuple) or (getattr(X, "ndim", 0) == 1 and X.dtype == object)
    if not (listed and all(np.ndim(each) for each in X)):
        return False
    return len({np.shape(each) for each in X}) > 1 or any(map(is_frame, X))


def _rows(X: Any) -> Rows:
    if not is_frame(X) and not isinstance(form_of(X, "auto"), Plain):
        raise ValueError("Expected images or sequences of numbers, and not texts.")
    return Rows.of(X)


def _sequences(X: Any) -> Sheets:
    parts: list[np.ndarray] = []
    for at, each in enumerate(X):
        with blaming(f"sequence index {at}"):
            parts.append(Rows.of(np.reshape(each, (-1, 1)) if np.ndim(each) == 1 else each)[:])
            if (found := parts[-1].shape[1]) != parts[0].shape[1]:
                raise ValueError(
                    f"it has {found} channels, and the first has {parts[0].shape[1]}. Frames go "
                    "down and channels across; images must have one size."
                )
    return Sheets(np.concatenate(parts)[:, None], np.array([len(each) for each in parts]))


def _like(old: Any, numbers: np.ndarray) -> Any:
    form = Plain([], "float64")
    if np.ndim(old) == 1:
        return form.like(np.reshape(old, (-1, 1)), numbers).ravel()
    return form.like(old, numbers)
