"""Real numbers at any scale, for Gaussian units."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from reverie.encoding.base import Encoding, Moments, Published, is_whole
from reverie.encoding.rows import Rows, Weights
from reverie.units import Gaussian
from reverie.units.gaussian import MIN_DEVIATION

_ROUNDING_DEVIATION = 12**-0.5


@dataclass(frozen=True)
class Reals(Encoding):
    """The units see ``(value - centre) / scale`` in each column."""

    kind: ClassVar[str] = "gaussian"
    centre: NDArray[np.float64]
    scale: NDArray[np.float64]
    floor: NDArray[np.float64]  # the least deviation of a unit; 0 for a constant column

    @classmethod
    def scaled(cls, centre: np.ndarray, scale: np.ndarray) -> "Reals":
        return cls(len(centre), centre, scale, np.full(len(centre), MIN_DEVIATION))

    @classmethod
    def of(cls, rows: Rows, weights: Weights) -> "Reals":
        # Measuring from one of the rows keeps a constant column's variance exactly zero.
        heaviest = 0 if weights is None else int(weights.argmax())
        origin = rows[heaviest : heaviest + 1][0].astype(np.float64)
        whole = np.ones(rows.n_columns, bool)
        for _, block in rows.blocks():
            origin = np.where(origin == origin, origin, np.fmax.reduce(block))
            whole &= (is_whole(block) | (block != block)).all(0)
            if not (whole.any() or np.isnan(origin).any()):
                break
        with np.errstate(over="ignore", invalid="ignore"):
            mean, variance, _ = Moments.of(rows, weights, lambda block: block - origin, True)
        centre, deviation = np.nan_to_num(origin) + mean, np.sqrt(variance)
        if not np.isfinite(deviation).all():
            column = rows.name(int(np.isfinite(deviation).argmin()))
            raise ValueError(f"The values of {column} are too large to square; rescale them.")
        # A density narrower than the rounding would score whole numbers as more than certain.
        least = np.where(whole, _ROUNDING_DEVIATION, 0)
        varies = deviation > 0
        typical = np.median(deviation[varies]) if varies.any() else 0
        fallback = np.maximum(typical, MIN_DEVIATION * abs(centre))
        scale = np.where(varies, np.maximum(deviation, least), np.where(fallback, fallback, 1))
        floor = np.where(varies, np.maximum(MIN_DEVIATION, least / scale), 0)
        return cls(rows.n_columns, centre, scale, floor)

    @property
    def log_volume(self) -> float:
        return float(np.log(self.scale).sum())

    def log_density(self, block: np.ndarray) -> Any:
        return np.isnan(block) @ np.log(self.scale)  # a missing column takes no volume

    def extremity(self, block: np.ndarray) -> Any:
        tails = np.square(self.encode(block), dtype=np.float64) / 2
        typical = np.log(2 * np.pi * self.scale**2) / 2 + 1
        return np.where(tails == tails, tails, typical).sum(1)

    def units(self, bias: np.ndarray, variance: Any = 1.0) -> Gaussian:
        floor = np.where(self.floor, self.floor, 1.0)  # nothing to learn of a constant
        return Gaussian(bias, np.log(np.maximum(variance, floor**2)), 2 * np.log(floor))

    def moments(self, rows: Rows, weights: Weights = None) -> Moments:
        return Moments.of(rows, weights, self.encode, second=True)

    def check(self, rows: Rows) -> None:
        low, high, _ = rows.extent
        limit = 1e15 * self.scale
        if (np.maximum(high - self.centre, self.centre - low) > limit).any():
            reason = "gaussian units take values within 1e15 standard deviations of their mean"
            rows.refuse(lambda block: abs(block - self.centre) > limit, reason)

    def encode(self, block: np.ndarray, out: NDArray[np.float32] | None = None) -> Any:
        out = np.empty(block.shape, np.float32) if out is None else out
        # In float64, which holds a small spread about a large mean.
        return np.divide(block - self.centre, self.scale, out=out, casting="same_kind")

    def decode(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.centre + np.where(self.floor, self.scale, 0) * values

    def published(self, weights: np.ndarray, visible: Any, hidden_bias: np.ndarray) -> Published:
        variance, weights = self.scale**2 / visible.gain, weights / self.scale
        means = self.centre + self.scale * visible.bias
        return Published(weights * variance, means, hidden_bias - weights @ self.centre, variance)

    def internal(self, published: Published) -> tuple[np.ndarray, Gaussian, np.ndarray]:
        components, means, hidden, variance = published
        assert variance is not None
        weights = components / variance
        visible = self.units((means - self.centre) / self.scale, variance / self.scale**2)
        return weights * self.scale, visible, hidden + weights @ self.centre

    def thawed(self, rows: Rows) -> Self:
        """With a scale for each column that was constant, and varies in the rows."""
        if self.floor.all():
            return self
        mean, variance, _ = Moments.of(rows, None, lambda block: block - self.centre, True)
        spread = np.where(self.floor, 0, np.sqrt(variance + mean**2))
        floor = np.where(spread, MIN_DEVIATION, self.floor)
        return replace(self, scale=np.where(spread, spread, self.scale), floor=floor)
