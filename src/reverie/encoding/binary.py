"""Columns of two values, and grey levels between them."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from reverie.encoding.base import Encoding, is_whole
from reverie.encoding.rows import Rows
from reverie.units import Bernoulli, Spin

_BYTE = 255.0
_SLACK = 1e-6  # scalers leave values this far outside [0, 1]
_FAINTEST_GREY = 0.01  # data that never reach this are small reals, not probabilities
_WILDEST_STRAY = 16


@dataclass(frozen=True)
class Bits(Encoding):
    kind: ClassVar[str] = "bernoulli"
    top: float = 1.0  # the value that means "on"
    grey: bool = False  # the values were probabilities, and not all off or on
    lenient: bool = False  # such values may stray a little, as after a scaler fitted elsewhere

    @staticmethod
    def suits(rows: Rows) -> bool:
        low, high, _ = rows.extent
        shares = low >= -_SLACK and (_FAINTEST_GREY <= high <= 1 + _SLACK or low == high == 0)
        return shares or _is_bytes(rows)

    @classmethod
    def of(cls, rows: Rows, named: bool) -> "Bits":
        top = _BYTE if _is_bytes(rows) else 1.0
        grey = not rows.all(lambda cells: (cells == 0) | (cells == top))
        return cls(rows.n_columns, top, grey, lenient=grey and top == 1 and not named)

    def units(self, bias: np.ndarray) -> Bernoulli:
        return Bernoulli(bias)

    def check(self, rows: Rows) -> None:
        (low, high, missing), top = rows.extent, self.top
        if top == _BYTE and 0 < high <= 1 and rows.matrix.dtype.kind in "bf" and missing < 0.9:
            raise ValueError("This model takes grey values from 0 to 255, not from 0 to 1.")
        if low >= -_SLACK and high <= top + _SLACK:
            return
        if not (self.lenient and max(-low, high) < _WILDEST_STRAY and _overshoot(rows) < 0.25):
            reason = f"bernoulli units take values from 0 to {top:g}"
            rows.refuse(lambda block: (block < -_SLACK) | (block > top + _SLACK), reason)

    def check_condition(self, row: Rows) -> None:
        self.check(row)
        if not self.grey:
            row.refuse(lambda block: block % self.top > 0, f"it must be 0 or {self.top:g}")

    def encode(self, block: np.ndarray, out: NDArray[np.float32] | None = None) -> Any:
        out = super().encode(block, out)
        if self.top != 1:
            out /= np.float32(self.top)
        return np.clip(out, 0, 1, out=out) if self.lenient else out

    def decode(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return values if self.top == 1 else values * np.float32(self.top)

    def guess(self, means: np.ndarray) -> np.ndarray:
        return self.expected(means if self.grey else np.rint(means))

    def outcomes(self, column: int) -> np.ndarray:
        return np.array([0, self.top], int)

    def probabilities(self, means: np.ndarray, column: int) -> np.ndarray:
        return np.column_stack([1 - means[:, column], means[:, column]])


@dataclass(frozen=True)
class Spins(Encoding):
    kind: ClassVar[str] = "spin"

    @staticmethod
    def suits(rows: Rows) -> bool:
        return rows.extent.low == -1 and rows.all(lambda cells: abs(cells) == 1)

    def units(self, bias: np.ndarray) -> Spin:
        return Spin(bias)

    def check(self, rows: Rows) -> None:
        rows.refuse(lambda block: (abs(block) != 1) & (block == block), "spin units take -1 or +1")

    def guess(self, means: np.ndarray) -> np.ndarray:
        return np.where(means > 0, 1, -1)

    def outcomes(self, column: int) -> np.ndarray:
        return np.array([-1, 1])

    def probabilities(self, means: np.ndarray, column: int) -> np.ndarray:
        return (1 + means[:, [column]] * self.outcomes(column)) / 2


def _is_bytes(rows: Rows) -> bool:
    """Whether these are images of bytes, as opposed to counts or codes that happen to fit one."""
    low, high, _ = rows.extent
    if rows.matrix.dtype == np.uint8 and rows.names is None:
        pictorial = len(rows.shape) > 1 or (rows.n_columns >= 16 and low < _BYTE / 4)
        return (low, high) == (0, _BYTE) or (pictorial and high > _BYTE / 2)
    return (low, high) == (0, _BYTE) and rows.n_columns >= 64 and rows.all(is_whole)


def _overshoot(rows: Rows) -> float:
    """How far the average cell lies outside [0, 1]."""
    total = sum(np.nansum(abs(block - np.clip(block, 0, 1))) for _, block in rows.blocks())
    return float(total) / len(rows) / rows.n_columns
