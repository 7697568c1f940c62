"""Arrays and sparse matrices, whose columns are known by position."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from reverie.encoding.base import Encoding
from reverie.encoding.kinds import uniform_encoding
from reverie.encoding.rows import Rows, Weights
from reverie.forms.base import Form, cast, lacking
from reverie.io.alignment import Alignment
from reverie.io.documents import Documents
from reverie.io.kinds import is_frame
from reverie.training.batches import Indices


@dataclass(frozen=True)
class Plain(Form):
    kind: ClassVar[str] = "array"
    row_shape: list[int]
    dtype: str

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.row_shape)

    def rows(self, X: Any, without: int | None = None) -> Rows:
        if isinstance(X, Alignment | Documents):
            raise ValueError("This model was trained on numbers, and not on sequences or texts.")
        rows = table.rows(X) if (table := _table(X)) else Rows.of(X)
        check_width(rows.n_columns, math.prod(self.shape))
        return rows

    def encoding(self, rows: Rows, visible: Any, weights: Weights) -> Encoding:
        return uniform_encoding(rows, visible, weights)

    def new(self, numbers: np.ndarray, *, means: bool = False) -> np.ndarray:
        dtype = "float64" if means and np.dtype(self.dtype).kind != "f" else self.dtype
        return cast(numbers, dtype).reshape(len(numbers), *self.shape)

    def replaced(self, X: Any, which: Indices, numbers: np.ndarray) -> Any:
        if table := _table(X):
            return table.replaced(X, which, numbers)
        rows = Rows.of(X)
        if rows.sparse:  # its gaps are among its stored cells
            out = rows.matrix.copy()
            gaps = np.flatnonzero(out.data != out.data)
            row = np.searchsorted(which, np.searchsorted(out.indptr, gaps, "right") - 1)
            out.data[gaps] = numbers[row, out.indices[gaps]]
            return out
        out = np.array(rows[:])
        out[which] = cast(np.where(numbers == numbers, numbers, out[which]), out.dtype)
        return out.reshape(len(out), *rows.shape)

    def like(self, X: Any, numbers: np.ndarray) -> Any:
        if is_frame(X):
            return super().like(X, numbers)
        rows = Rows.of(X)
        return cast(numbers, rows.matrix.dtype).reshape(len(rows), *rows.shape)

    def labelled(self, X: Any, position: int, outcomes: np.ndarray, table: np.ndarray) -> Any:
        form = _table(X)
        return form.labelled(X, position, outcomes, table) if form else table

    def position(self, column: Any) -> int:
        if not str(column).isdecimal() or int(column) >= math.prod(self.shape):
            raise lacking(column)
        return int(column)


def check_width(found: int, expected: int) -> None:
    if found != expected:  # in the words that scikit-learn's checks look for
        raise ValueError(
            f"X has {found} features, but reverie is expecting {expected} features as input."
        )


def _table(X: Any) -> Form | None:
    """The form of ``X`` as it is, if it is a frame. Its columns must all hold numbers."""
    if not is_frame(X):
        return None
    from reverie.forms.table import Table  # pandas is slow to import

    return Table.of(X, "gaussian")
