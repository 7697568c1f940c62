"""Sites that all take their letters from one alphabet."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from reverie.encoding.base import Encoding, Moments, Published, is_whole
from reverie.encoding.rows import Rows, Weights
from reverie.units import Categorical

MAX_LETTERS = 4096


@dataclass(frozen=True)
class Letters(Encoding):
    kind: ClassVar[str] = "categorical"
    n_letters: int

    @classmethod
    def of(cls, rows: Rows) -> "Letters":
        return cls(rows.n_columns, int(np.clip(rows.extent.high + 1, 2, MAX_LETTERS)))

    @property
    def width(self) -> int:
        return self.n_columns * self.n_letters

    def units(self, bias: np.ndarray) -> Categorical:
        return Categorical(bias, self.n_letters)

    def check(self, rows: Rows) -> None:
        if rows.extent.low < 0 or rows.extent.high >= self.n_letters or not rows.all(is_whole):
            reason = f"categorical units take whole codes from 0 to {self.n_letters - 1}"
            rows.refuse(lambda b: (b < 0) | (b >= self.n_letters) | (b % 1 > 0), reason)

    def moments(self, rows: Rows, weights: Weights = None) -> Moments:
        shares = frequencies(self, rows, weights, self.n_letters).T.ravel()
        return Moments(shares, 0 * shares, len(rows))

    def outcomes(self, column: int) -> np.ndarray:
        return np.arange(self.n_letters)

    def probabilities(self, means: np.ndarray, column: int) -> np.ndarray:
        return means[:, column :: self.n_columns]

    def published(self, weights: np.ndarray, visible: Any, hidden_bias: np.ndarray) -> Published:
        """In the zero-sum gauge: a site's weights, and its biases, add up to nothing."""
        shape = (self.n_letters, self.n_columns)
        weights, bias = weights.reshape(-1, *shape).swapaxes(1, 2), visible.bias.reshape(shape).T
        common = weights.mean(-1, keepdims=True)
        bias = bias - bias.mean(-1, keepdims=True)
        return Published(weights - common, bias, hidden_bias + common.sum((1, 2)))

    def internal(self, published: Published) -> tuple[np.ndarray, Categorical, np.ndarray]:
        weights, visible, hidden, _ = published
        weights = weights.swapaxes(1, 2).reshape(len(weights), -1)
        return weights, self.units(visible.T.ravel()), hidden


def frequencies(encoding: Encoding, rows: Rows, weights: Weights, n_letters: int) -> np.ndarray:
    """The weighted share of each letter at each site, among the values that are not missing."""
    counts = np.zeros(rows.n_columns * n_letters)
    for span, block in rows.blocks():
        values = encoding.encode(block)
        row, site = np.nonzero(values == values)
        cells = site * n_letters + values[row, site].astype(np.int64)
        counts += np.bincount(cells, None if weights is None else weights[span][row], len(counts))
    by_site = counts.reshape(-1, n_letters)
    return by_site / np.maximum(by_site.sum(1, keepdims=True), 1e-300)
