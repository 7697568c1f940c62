"""Channels of a series, or pixels, that are all real or all take the same two values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from reverie.encoding.base import is_whole
from reverie.encoding.reals import Reals
from reverie.encoding.rows import Rows

_ROUNDING_VARIANCE = 1 / 12
_LEAST_VARIANCE = 1e-6


def two_values(rows: Rows, visible: str) -> tuple[float, float] | None:
    """What stands for off and for on, if the units are to be binary."""
    low, high, _ = rows.extent
    low, high = (0, 1) if 0 <= low == high <= 1 else (low, high)
    if visible != "gaussian" and low < high and rows.all(lambda x: (x == low) | (x == high)):
        return low, high
    if visible == "bernoulli":
        check_two_values(rows, 0, 1)
    return None


def check_two_values(rows: Rows, low: float, high: float) -> None:
    reason = f"a binary model takes only {low:g} and {high:g}"
    rows.refuse(lambda block: (block != low) & (block != high) & (block == block), reason)


@dataclass(frozen=True)
class Channels:
    """The units see ``(value - centre) / scale``. Results keep to what each channel can hold."""

    centre: NDArray[np.float64]
    scale: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    whole: NDArray[np.bool_]
    binary: bool

    @classmethod
    def of(cls, rows: Rows, visible: str) -> Self:
        least, most = np.fmin.reduce(rows.matrix), np.fmax.reduce(rows.matrix)
        if (empty := least != least).any():
            raise ValueError(f"Every value of {rows.name(int(empty.argmax()))} is missing.")
        if pair := two_values(rows, visible):
            low, high = (np.full(rows.n_columns, float(each)) for each in pair)
            return cls(low, high - low, low, high, low != low, True)
        reals, gaps = Reals.of(rows, None), np.isnan(rows.matrix)
        whole = (is_whole(rows.matrix) | gaps).all(0)
        paired = ((rows.matrix == least) | (rows.matrix == most) | gaps).all(0)
        low = np.where(paired | (least == 0), least, np.where(whole & (least > 0), 0, -np.inf))
        return cls(reals.centre, reals.scale, low, np.where(paired, most, np.inf), whole, False)

    @property
    def least_variance(self) -> np.ndarray | None:
        """A density narrower than the rounding would score whole numbers as more than certain."""
        rounding = self.whole * (self.low < self.high) * _ROUNDING_VARIANCE / self.scale**2
        return None if self.binary else np.maximum(rounding, _LEAST_VARIANCE)

    def encode(self, numbers: np.ndarray) -> np.ndarray:
        rows, values = Rows(numbers), (numbers - self.centre) / self.scale
        if self.binary:
            check_two_values(rows, self.low[0], self.high[0])
        elif (abs(values) > 1e12).any():
            reason = "it is over 1e12 standard deviations from the mean"
            rows.refuse(lambda block: abs(block - self.centre) > 1e12 * self.scale, reason)
        return values

    def decode(self, values: np.ndarray, means: bool = False) -> np.ndarray:
        values = np.rint(values) if self.binary and not means else values
        numbers = np.clip(self.centre + self.scale * values, self.low, self.high)
        return numbers if means else np.where(self.whole, np.rint(numbers), numbers)
