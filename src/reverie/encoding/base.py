"""The contract between rows of numbers and visible units."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from reverie.encoding.rows import Rows, Weights
from reverie.keys import Seed
from reverie.models.bases import AbstractBasis
from reverie.training.batches import Batches, Indices
from reverie.units import AbstractPlainUnits

_CACHED_CELLS = 1 << 16


class Moments(NamedTuple):
    """The mean and variance of each entry of the visible state, over ``n_rows`` rows."""

    mean: NDArray[np.float64]
    variance: NDArray[np.float64]
    n_rows: float

    @classmethod
    def of(cls, rows: Rows, weights: Weights, transform: Callable, second: bool) -> "Moments":
        """Weighted moments of the values that are not missing. The ``second`` doubles the cost."""
        sums = squares = counts = np.float64(0)
        for span, block in rows.blocks():
            x, shares = transform(block), np.ones(len(block)) if weights is None else weights[span]
            if rows.extent.missing:
                counts, x = counts + shares @ (x == x), np.where(x == x, x, 0)
            weighted = x if weights is None else x * shares[:, None]
            sums = sums + weighted.sum(0).astype(np.float64)
            if second:
                squares = squares + np.einsum("ij,ij->j", weighted, x).astype(np.float64)
        count = np.where(counts, counts, 1) if rows.extent.missing else len(rows)
        mean: Any = sums / count
        return cls(mean, np.maximum(squares / count - mean**2, 0) * second, len(rows))

    def joined(self, other: "Moments") -> "Moments":
        share = other.n_rows / (self.n_rows + other.n_rows)
        gap = other.mean - self.mean
        within = self.variance + share * (other.variance - self.variance)
        variance = within + share * (1 - share) * gap**2
        return Moments(self.mean + share * gap, variance, self.n_rows + other.n_rows)


class Published(NamedTuple):
    """An RBM's parameters as users see them: uncentred, and in the data's own units."""

    components: np.ndarray
    intercept_visible: np.ndarray
    intercept_hidden: np.ndarray
    variance: np.ndarray | None = None


@dataclass(frozen=True)
class Encoding(ABC):
    """Maps *rows* to the *values* of sites, in float32. NaN marks a missing one in both."""

    kind: ClassVar[str]
    n_columns: int

    @abstractmethod
    def units(self, bias: np.ndarray) -> AbstractPlainUnits:
        """Visible units of this kind."""

    @abstractmethod
    def check(self, rows: Rows) -> None:
        """Refuse the first value that the units cannot take."""

    @property
    def width(self) -> int:
        """The length of a visible state."""
        return self.n_columns

    @property
    def log_volume(self) -> float:
        """What log Z gains when it is measured in the data's own units."""
        return 0.0

    def log_density(self, block: np.ndarray) -> Any:
        """What each row's log-likelihood has beyond that of its values."""
        return 0.0

    def extremity(self, block: np.ndarray) -> Any:
        """What each row's anomaly score has beyond minus its log-likelihood.

        A good model learns even a small cluster of outliers, so how far each number lies in the
        tails of its column counts too. A missing number counts as a typical one.
        """
        return 0.0

    def encode(self, block: np.ndarray, out: NDArray[np.float32] | None = None) -> Any:
        out = np.empty(block.shape, np.float32) if out is None else out
        out[...] = block
        return out

    def encode_finely(self, block: np.ndarray, out: NDArray[np.float32] | None = None) -> Any:
        """As `encode`, for a model that only reads values, and so can take one between levels."""
        return self.encode(block, out)

    def decode(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Rows that have these values."""
        return values

    def expected(self, means: np.ndarray) -> np.ndarray:
        """The mean of each number, and the likeliest of each letter, given mean states."""
        return self.decode(self.blank.values(means), np.random.default_rng(0))

    def guess(self, means: np.ndarray) -> np.ndarray:
        """As `expected`, but always a value that the column can have."""
        return self.expected(means)

    def outcomes(self, column: int) -> np.ndarray | None:
        """The numbers that a column can hold, if they are few."""
        return None

    def probabilities(self, means: np.ndarray, column: int) -> np.ndarray:
        """The probability of each of the `outcomes`, given mean states."""
        raise NotImplementedError

    def check_condition(self, row: Rows) -> None:
        """Refuse a value that no sample could have."""
        self.check(row)

    def basis(self, moments: Moments) -> AbstractBasis | None:
        """The terms in which weights are best learned, if not as they are."""
        return None

    def offset(self, moments: Moments) -> np.ndarray:
        """What the visible units are centred on."""
        return moments.mean

    def published(self, weights: np.ndarray, visible: Any, hidden_bias: np.ndarray) -> Published:
        return Published(weights, visible.bias, hidden_bias)

    def internal(self, published: Published) -> tuple[np.ndarray, AbstractPlainUnits, np.ndarray]:
        """The inverse of `published`."""
        weights, visible, hidden, _ = published
        return weights, self.units(visible), hidden

    def thawed(self, rows: Rows) -> Self:
        """This encoding, fit to go on learning from more rows."""
        return self

    @property
    def blank(self) -> Any:
        """The visible units without biases."""
        return self.units(np.zeros(self.width))

    def independent(self, moments: Moments) -> AbstractPlainUnits:
        """The model of independent columns."""
        return self.blank.matching(*moments)

    def moments(self, rows: Rows, weights: Weights = None) -> Moments:
        return Moments.of(rows, weights, self.encode, second=False)

    def states(self, block: np.ndarray) -> Any:
        """The visible states of some rows, with NaN in all entries of a missing site."""
        values, units = self.encode(block), self.blank
        return np.where(units.spread(values == values), units.embed(values), np.nan)

    def missing(self, rows: Rows) -> float:
        """The share of values that are missing."""
        return rows.extent.missing

    def incomplete(self, rows: Rows) -> Indices:
        """The rows that have a missing value."""
        if not self.missing(rows):
            return np.empty(0, np.int64)
        return np.flatnonzero(np.concatenate([self.gaps(b).any(1) for _, b in rows.blocks()]))

    def gaps(self, block: np.ndarray) -> np.ndarray:
        return np.isnan(block)

    def batches(
        self, rows: Rows, size: int, seed: Seed, weights: Weights = None, fine: bool = False
    ) -> Batches:
        piece = max(_CACHED_CELLS // rows.n_columns, 32)
        encode = self.encode_finely if fine else self.encode

        def take(which: Indices, out: NDArray[np.float32]) -> None:
            for start in range(0, len(which), piece):
                encode(rows[which[start : start + piece]], out[start : start + piece])

        return Batches(take, len(rows), rows.n_columns, size, seed, weights)


def is_whole(block: np.ndarray) -> Any:
    return block == np.round(block)
