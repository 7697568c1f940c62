"""Rows of numbers, and the weights and groups that come with them."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

Weights = NDArray[np.float64] | None

_BLOCK_CELLS = 1 << 16


class Extent(NamedTuple):
    low: float
    high: float
    missing: float  # the share of cells that are NaN


@dataclass(frozen=True)
class Rows:
    """A matrix of numbers, dense or sparse, that is only ever copied a block at a time."""

    matrix: Any
    shape: tuple[int, ...] = ()  # of one row as it came, if it came in an array
    names: list[Any] | None = None

    @classmethod
    def of(cls, X: Any) -> "Rows":
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        if isinstance(X, np.ndarray) and X.ndim < 2:
            raise ValueError(f"Expected rows and columns, not shape {X.shape}. Reshape your data.")
        if isinstance(X, np.ndarray) and X.dtype.kind in "mMV":
            raise ValueError(f"Expected numbers, not values of type {X.dtype}.")
        accepted = {"accept_sparse": "csr", "ensure_all_finite": False, "allow_nd": True}
        matrix = check_array(X, input_name="X", **accepted)
        shape = matrix.shape[1:]
        if matrix.ndim > 2:
            matrix = check_array(matrix.reshape(len(matrix), math.prod(shape)), **accepted)
        return cls(matrix, shape)

    def __len__(self) -> int:
        return self.matrix.shape[0]

    @property
    def n_columns(self) -> int:
        return self.matrix.shape[1]

    @property
    def sparse(self) -> bool:
        return scipy.sparse.issparse(self.matrix)

    @property
    def float_type(self) -> type:
        """The precision in which scikit-learn would answer."""
        return np.float32 if self.matrix.dtype == np.float32 else np.float64

    @cached_property
    def extent(self) -> Extent:
        """The least and the greatest value, after making sure that neither is infinite."""
        low, high, n_missing = math.inf, -math.inf, 0
        for cells in self._cells():
            if np.isnan(least := cells.min()):
                seen = cells[cells == cells]
                n_missing, cells = n_missing + cells.size - seen.size, seen
                least = seen.min(initial=np.inf)
            if cells.size:
                low, high = min(low, float(least)), max(high, float(cells.max()))
        if low == -math.inf or high == math.inf:
            self.refuse(np.isinf, "values must be finite, with no infinity")
        return Extent(low, high, n_missing / len(self) / self.n_columns)

    def all(self, holds: Callable[[np.ndarray], Any]) -> bool:
        """Whether something is true of every value that is not missing."""
        return all((holds(cells) | (cells != cells)).all() for cells in self._cells())

    def _cells(self) -> Iterator[np.ndarray]:
        """Every value at least once. The zeros of a sparse matrix come as one."""
        if not self.sparse:
            yield from (block for _, block in self.blocks())
            return
        if self.matrix.nnz < math.prod(self.matrix.shape):
            yield np.zeros(1)
        for start in range(0, self.matrix.nnz, _BLOCK_CELLS):
            yield self.matrix.data[start : start + _BLOCK_CELLS]

    def __getitem__(self, which: slice | NDArray[np.int64]) -> np.ndarray:
        return self.matrix[which].toarray() if self.sparse else self.matrix[which]

    def blocks(self, size: int | None = None) -> Iterator[tuple[slice, np.ndarray]]:
        size = size or max(32, _BLOCK_CELLS // self.n_columns)
        for start in range(0, len(self), size):
            span = slice(start, min(start + size, len(self)))
            yield span, self[span]

    def some(self, most: int) -> "Rows":
        """A repeatable random choice of the rows, in their order."""
        chosen = np.random.default_rng(0).choice(len(self), min(most, len(self)), replace=False)
        return replace(self, matrix=self.matrix[np.sort(chosen)])

    def name(self, column: int) -> str:
        return f"column index {column}" if self.names is None else f"column {self.names[column]!r}"

    def refuse(self, is_wrong: Callable[[np.ndarray], Any], reason: str) -> None:
        """Raise an error that points at the first wrong cell, if there is one."""
        for span, block in self.blocks():
            if (wrong := is_wrong(block)).any():
                row, column = (int(index) for index in np.argwhere(wrong)[0])
                value = block[row, column]
                found = "a missing value (NaN)" if np.isnan(value) else f"{value:.10g}"
                place = f"row index {span.start + row}, {self.name(column)}"
                raise ValueError(f"Found {found} at {place}: {reason}.")


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Name the file or argument in any complaint about its contents."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> Weights:
    """Weights with mean one, or None if all rows count the same."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if len(wrong := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise ValueError(
            f"sample_weight must be finite and not negative, but row index {wrong[0]} "
            f"has {weights[wrong[0]]:g}."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; some weight must be positive.")
    weights = weights / weights.max()
    return None if weights.min() == 1 else weights / weights.mean()


def checked_groups(groups: ArrayLike, n_rows: int) -> NDArray[np.int64]:
    """Group labels as codes from zero."""
    labels = np.asarray(groups)
    if labels.shape != (n_rows,):
        raise ValueError(f"groups has shape {labels.shape}, but there are {n_rows} rows.")
    sortable = labels.astype(str) if labels.dtype == object else labels
    return np.unique(sortable, return_inverse=True)[1]
