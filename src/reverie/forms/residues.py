"""Alignments, whose sites are known by their residue numbers."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from reverie.encoding.letters import Letters
from reverie.encoding.rows import Rows, Weights
from reverie.forms.base import Form
from reverie.forms.identity import identity_weights
from reverie.io.alignment import Alignment
from reverie.training.batches import Indices


@dataclass(frozen=True)
class Residues(Form):
    kind: ClassVar[str] = "alignment"
    letters: str
    positions: list[int]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.positions),)

    @property
    def names(self) -> list[int]:
        return self.positions

    def alignment(self, X: Any) -> Alignment:
        """An alignment or a list of sequences, in the model's alphabet."""
        if not isinstance(X, Alignment):
            texts = isinstance(X, list | tuple) and all(isinstance(each, str) for each in X)
            if not (texts or isinstance(X, str)):
                raise ValueError("This model takes an alignment or a list of sequences.")
            X = Alignment([X] if isinstance(X, str) else X)
        if X.shape[1] != len(self.positions):
            raise ValueError(f"The sequences have {X.shape[1]} sites, not {len(self.positions)}.")
        return X if X.letters == self.letters else X.recoded(self.letters)

    def rows(self, X: Any, without: int | None = None) -> Rows:
        codes = self.alignment(X).codes
        if codes.min(initial=0) < 0:
            codes = np.where(codes < 0, np.float32("nan"), codes)
        return Rows(codes, names=self.positions)

    def encoding(self, rows: Rows, visible: Any, weights: Weights) -> Letters:
        if visible not in ("auto", "categorical"):
            raise ValueError(f"An alignment has categorical units, not {visible!r}.")
        return Letters(rows.n_columns, len(self.letters))

    def new(self, numbers: np.ndarray, *, means: bool = False) -> Alignment:
        names = (f"sample_{number + 1}" for number in range(len(numbers)))
        return Alignment.from_codes(numbers, self.letters, names, self.positions)

    def replaced(self, X: Any, which: Indices, numbers: np.ndarray) -> Alignment:
        old = self.alignment(X)
        codes = old.codes.copy()
        codes[which] = np.where(numbers == numbers, numbers, codes[which])
        if (codes == old.codes)[old.codes >= 0].all():
            return old.filled(codes)
        return Alignment.from_codes(codes, self.letters, old.names, old.positions)

    def position(self, column: Any) -> int:
        if str(column) not in map(str, self.positions):
            first, last = self.positions[0], self.positions[-1]
            raise ValueError(
                f"The model has no site {column!r}; its sites lie from {first} to {last}."
            )
        return self.positions.index(int(column))

    def number(self, position: int, value: Any) -> float:
        if str(value).upper() not in list(self.letters):
            raise ValueError(f"it must be one of {self.letters}")
        return self.letters.index(value.upper())

    def labelled(self, X: Any, position: int, outcomes: np.ndarray, table: np.ndarray) -> Any:
        import pandas as pd

        return pd.DataFrame(table, self.alignment(X).names, list(self.letters))

    def weights(self, rows: Rows, identity: Any) -> Weights:
        if identity == "auto":  # short sequences can be alike without being close relatives
            identity = 0.9 if rows.n_columns < 100 else 0.8
        return None if identity is None else identity_weights(rows.matrix, identity)

    def facts(self) -> dict[str, str]:
        return {"Alphabet": self.letters, "Sites": f"{self.positions[0]} to {self.positions[-1]}"}
