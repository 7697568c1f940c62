"""Shuffled batches from rows that need not fit in memory."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from reverie.keys import Seed, scramble

Indices = NDArray[np.int64]

_SAMPLE_CELLS = 1 << 23


def shuffled(positions: Indices, epochs: Indices, n_rows: int, seed: Seed) -> Indices:
    """The rows that stand at some positions of each epoch's random order.

    The order is a Feistel network over the next power of four, walked until it lands below
    ``n_rows``. It is never stored, so it takes no memory and a run can start anywhere in it.
    """
    half = max(1, (int(n_rows - 1).bit_length() + 1) // 2)
    mask = (1 << half) - 1
    words = np.random.SeedSequence(seed).generate_state(7)
    salts = scramble(epochs.astype(np.uint32), words[0], words[1])
    rows = positions.copy()
    pending = np.arange(len(rows))
    while len(pending):
        left, right = (part.astype(np.uint32) for part in divmod(rows[pending], mask + 1))
        for word in words[1:]:
            left, right = right, left ^ (scramble(right, word, salts[pending]) & mask)
        rows[pending] = (left.astype(np.int64) << half) | right
        pending = pending[rows[pending] >= n_rows]
    return rows


@dataclass(frozen=True)
class Batches:
    """An endless stream of batches, any stretch of which can be asked for.

    Weighted rows are drawn in proportion to their weight, by systematic resampling in each epoch.
    That keeps every batch equally heavy however uneven the weights are.
    """

    take: Callable[[Indices, NDArray[np.float32]], object]  # writes those rows into the array
    n_rows: int
    n_columns: int
    batch_size: int
    seed: Seed
    weights: NDArray[np.float64] | None = None
    excluded: Indices = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def epoch_size(self) -> int:
        return self.n_rows - len(self.excluded)

    def rows(self, which: Indices) -> NDArray[np.float32]:
        out = np.empty((len(which), self.n_columns), np.float32)
        self.take(which, out)
        return out

    def sample(self, most: int) -> Indices:
        """The first rows of the stream: no more than an epoch of them, nor too many cells."""
        most = min(most, self.epoch_size, max(_SAMPLE_CELLS // self.n_columns, 100))
        return self.draw(0, most)

    def draw(self, start: int, stop: int) -> Indices:
        """The rows at these positions of the stream."""
        epochs, positions = divmod(np.arange(start, stop), self.epoch_size)
        order = shuffled(positions, epochs, self.epoch_size, self.seed)
        if self.weights is None:
            gaps = self.excluded - np.arange(len(self.excluded))
            return order + np.searchsorted(gaps, order, side="right")
        phase = (scramble(epochs.astype(np.uint32), np.uint32(1), self._salt) + 0.5) / 2**32
        total = self._cumulative[-1]
        targets = np.minimum((order + phase) / self.epoch_size * total, np.nextafter(total, 0))
        return np.searchsorted(self._cumulative, targets, side="right")

    @cached_property
    def _salt(self) -> np.uint32:
        return np.random.SeedSequence(self.seed).generate_state(1)[0]

    @cached_property
    def _cumulative(self) -> NDArray[np.float64]:
        weights = np.array(self.weights)
        weights[self.excluded] = 0
        return np.cumsum(weights, out=weights)


def taking(values: np.ndarray) -> Callable[[Indices, np.ndarray], object]:
    return lambda which, out: np.copyto(out, values[which])


def batches_of(values: np.ndarray, size: int = 100, seed: Seed = (0,)) -> Batches:
    return Batches(taking(values), len(values), values.shape[1], size, seed)
