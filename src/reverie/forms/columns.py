"""One column of a table: its cells as numbers, and back."""

import re
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from reverie.encoding.levels import UNSEEN

LEFT_OUT = ("identifier", "text", "date", "empty", "ignore")
_TRUTH = {"true": "1", "false": "0"}
_NUMERAL = r"[-+]?(?!0\d)(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"  # 007 is a code, and no number


@dataclass(frozen=True)
class Column:
    name: Any
    type: str
    dtype: str
    labels: list[Any] | None = None  # if the numbers are indices of these
    categories: list[Any] | None = None  # those of its dtype
    pruned: bool = False  # rare labels were dropped

    @property
    def modelled(self) -> bool:
        return self.type not in LEFT_OUT

    def numbers(self, cells: pd.Series) -> np.ndarray:
        if self.type == "ordinal" and self.labels is None and cells.dtype == np.float32:
            codes, found = pd.factorize(cells.to_numpy())  # 0.1 must be the 0.1 that users type
            return np.append(found.astype(str).astype(np.float64), np.nan)[codes]
        if self.labels is None and cells.dtype.kind in "biuf":
            return cells.to_numpy(np.float64, na_value=np.nan)
        codes, distinct = factorize(cells)
        found = as_numbers(distinct) if self.labels is None else self.codes(distinct)
        if np.isnan(found).any():
            row = int(np.flatnonzero(codes == np.isnan(found).argmax())[0])
            raise ValueError(
                f"Found {distinct[codes[row]]!r} at row index {row}, column {self.name!r}: "
                "the column holds numbers, so mend the cell or set the column's type."
            )
        return np.append(found, np.nan)[codes]

    def codes(self, values: Any) -> np.ndarray:
        """The index of each value among the labels, in whatever letter case; or `UNSEEN`."""
        known = self._codes
        return np.array(
            [known.get(k, known.get(k.casefold(), UNSEEN)) for k in map(key, values)], float
        )

    def cells(self, numbers: np.ndarray, among: pd.Series | None = None) -> np.ndarray:
        """The inverse of `numbers`, with labels spelt as they are ``among`` other cells."""
        if self.labels is None:
            return numbers
        spellings = np.fromiter(self.labels, object)
        if among is not None:
            distinct = [*getattr(among.dtype, "categories", []), *factorize(among)[1]]
            distinct.sort(key=lambda value: value in (self.labels or ()))  # our own spelling wins
            for value, code in zip(distinct, self.codes(distinct), strict=True):
                if code != UNSEEN:
                    spellings[int(code)] = value
        return spellings[numbers.astype(np.int64)]

    @cached_property
    def _codes(self) -> dict[str, int]:
        exact = {key(label): code for code, label in enumerate(self.labels or ())}
        return {label.casefold(): code for label, code in exact.items()} | exact


def key(value: Any) -> str:
    """What stays the same when a label passes through a file, or a column gains a gap."""
    if isinstance(value, Number | np.bool_):
        number: Any = value
        return str(int(number)) if number % 1 == 0 else f"{float(number):.7g}"
    text = str(value).strip()
    return _TRUTH.get(text.lower(), text)


def factorize(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Codes, which are -1 for a missing or blank cell, and the distinct values that they index."""
    try:
        codes, found = pd.factorize(cells)
    except TypeError, NotImplementedError:  # lists and the like
        codes, found = pd.factorize(cells.astype(str))
    distinct = np.fromiter(found, object, len(found))
    blank = np.array([isinstance(value, str) and not value.strip() for value in distinct], bool)
    renumbered = np.append(np.where(blank, -1, np.cumsum(~blank) - 1), -1)
    return renumbered[codes], distinct[~blank]


def as_numbers(values: np.ndarray) -> np.ndarray:
    """Each value that is a number or spells one, and NaN for the others."""
    texts = pd.Series(values, dtype=object).astype(str).str.strip()
    numeric = np.array([isinstance(value, Number | np.bool_) for value in values], bool)
    spelt = texts.str.fullmatch(_NUMERAL).to_numpy(bool)
    return np.where(numeric | spelt, values, np.nan).astype(np.float64)


def answers(values: Any) -> list[str]:
    """Keys by which Yes and YES are one answer, though AA and aa are two genotypes."""
    keys = [key(value) for value in values]
    lettered = any(len(set(filter(str.isalpha, each.casefold()))) > 2 for each in keys)
    genotypes = all(re.fullmatch(r"(?i)(([a-z])\2\W*)+", each) for each in keys)
    return [each.casefold() for each in keys] if lettered and not genotypes else keys
