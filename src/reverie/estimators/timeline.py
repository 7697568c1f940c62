"""Many sequences on one axis of time, and the windows that slide along it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from reverie.training.batches import Indices

_N_STRETCHES = 40


@dataclass(frozen=True)
class Timeline:
    """Each sequence follows ``order`` rows of NaN, so a window that crosses one is never whole.

    The window of a row is its history and then the row itself.
    """

    values: NDArray[np.float32]
    lengths: Indices
    order: int

    @classmethod
    def of(cls, sequences: list[np.ndarray], order: int) -> Self:
        pause = np.full((order, sequences[0].shape[1]), np.nan, np.float32)
        values = np.concatenate([part for each in sequences for part in (pause, each)], dtype="f4")
        return cls(values, np.array([len(each) for each in sequences]), order)

    @cached_property
    def owners(self) -> Indices:
        """The sequence of each row."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths + self.order)

    @cached_property
    def times(self) -> Indices:
        """Of each row within its sequence; negative in a pause."""
        starts = np.cumsum(self.lengths + self.order) - self.lengths
        return np.arange(len(self.values)) - starts[self.owners]

    @cached_property
    def whole(self) -> Indices:
        """The rows whose windows have no gap."""
        return np.flatnonzero(~self.within_reach(np.isnan(self.values).any(1)))

    def within_reach(self, marked: np.ndarray) -> np.ndarray:
        """Whether each row's window holds a marked row."""
        return np.convolve(marked, np.ones(self.order + 1))[: len(marked)] > 0

    def windows(self, rows: Indices) -> np.ndarray:
        width = self.values.shape[1]
        view = sliding_window_view(self.values.ravel(), (self.order + 1) * width)[::width]
        return view[rows - self.order]

    def stretches(self, rows: Indices) -> Indices:
        """Numbers that these rows share with their neighbours, which must be held out with them."""
        size = max(len(rows) // _N_STRETCHES, 1)
        parts = self.times[rows] * np.maximum(self.lengths // size, 1)[self.owners[rows]]
        parts //= self.lengths[self.owners[rows]]
        return np.cumsum(np.r_[0, (np.diff(parts) != 0) | (np.diff(self.owners[rows]) != 0)])

    def holding(self, rows: Indices, values: np.ndarray) -> Self:
        """The same times with other values, and NaN in all but those rows."""
        full = np.full((len(self.values), values.shape[1]), np.nan, np.float32)
        full[rows] = values
        return replace(self, values=full)

    def apart(self, values: np.ndarray, skipped: int = 0) -> list[np.ndarray]:
        """Something for each row, by sequence and without its first few frames."""
        pieces = np.split(values, np.cumsum(self.lengths + self.order)[:-1])
        return [piece[self.order + skipped :] for piece in pieces]
