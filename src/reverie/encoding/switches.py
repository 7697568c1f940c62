"""Columns of exactly two values, whatever those are, as units of 0 or 1."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reverie.encoding.binary import Bits, Spins
from reverie.encoding.levels import UNSEEN
from reverie.encoding.rows import Rows
from reverie.io.model_file import Description


@dataclass(frozen=True)
class Switches(Bits):
    """If ``grey`` values are allowed, those above the middle are on."""

    bottom: float = 0.0  # the value that means "off"
    labelled: bool = False  # the numbers are indices of a column's labels
    constant: list[int] = field(default_factory=list)  # columns that have no label for "on"

    @classmethod
    def on(cls, rows: Rows, grey: bool) -> "Switches":
        """For rows that hold 0/1, -1/+1 or bytes. Other rows fail its `check`."""
        if rows.extent.low == -1 and (Spins.suits(rows) or rows.all(lambda cells: cells != 0)):
            return cls(rows.n_columns, bottom=-1.0)
        return cls(rows.n_columns, Bits.of(rows, named=True).top, grey)

    @classmethod
    def imported(cls, state: Description) -> "Switches":
        return cls(**{name: state[name] for name in cls.__match_args__})

    @property
    def spins(self) -> bool:
        return self.bottom == -1

    def check(self, rows: Rows) -> None:
        if self.grey:
            super().check(rows)
        elif self.labelled:
            if rows.extent.low == UNSEEN:
                row, column = np.argwhere(rows.matrix == UNSEEN)[0]
                raise ValueError(
                    f"Row index {row}, {rows.name(int(column))} holds neither of its two values."
                )
        elif not rows.all(lambda cells: (cells == self.bottom) | (cells == self.top)):
            rows.refuse(
                lambda block: (block != self.bottom) & (block != self.top) & (block == block),
                f"every value must be {self.bottom:g} or {self.top:g}",
            )

    def check_condition(self, row: Rows) -> None:
        self.check(row)

    def encode(self, block: np.ndarray, out: NDArray[np.float32] | None = None) -> Any:
        out = super().encode(block, out)
        if self.spins:
            out += 1
            out /= 2
        return np.rint(out, out=out) if self.grey else out

    def decode(self, values: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        numbers = self.bottom + values * np.float32(self.top - self.bottom)
        numbers[:, self.constant] = 0
        return numbers

    def guess(self, means: np.ndarray) -> np.ndarray:
        return self.decode(np.rint(means))

    def outcomes(self, column: int) -> np.ndarray:
        return np.array([self.bottom, self.top], int)[: 2 - (column in self.constant)]

    def probabilities(self, means: np.ndarray, column: int) -> np.ndarray:
        return super().probabilities(means, column)[:, : len(self.outcomes(column))]
