"""Users' data as rows of numbers, and rows of numbers as users' data."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import narwhals as nw
import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

Weights = NDArray[np.float64] | None

_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True)
class Layout:
    """The form in which data came, and in which results go back."""

    shape: list[int]  # of one row
    dtypes: list[str]  # one for an array; one for each column of a frame
    columns: list[Any] | None = None
    library: str | None = None

    def restore(self, values: np.ndarray, index: Any = None) -> Any:
        if self.columns is None or self.library is None:
            return _cast(values, self.dtypes[0]).reshape(len(values), *self.shape)
        columns = map(_cast, values.T, self.dtypes)
        named = dict(zip(self.columns, columns, strict=True))
        backend: Any = nw.Implementation.from_string(self.library)
        frame = nw.from_dict(named, backend=backend).to_native()
        return frame if index is None else frame.set_axis(index)

    def as_floats(self) -> "Layout":
        dtypes = [each if np.dtype(each).kind == "f" else "float64" for each in self.dtypes]
        return replace(self, dtypes=dtypes)

    def partial_row(self, given: Mapping[Any, float]) -> "Rows":
        """One row with the given values, by column name or position, and NaN elsewhere."""
        row = np.full((1, math.prod(self.shape)), np.nan)
        positions = {name: at for at, name in enumerate(self.columns or [])}
        for column, value in given.items():
            at = positions.get(column, column)
            if not isinstance(at, Integral) or not 0 <= int(at) < row.size:
                raise ValueError(f"given names the column {column!r}, which the model lacks.")
            if not isinstance(value, Real | np.bool_) or math.isnan(value):
                raise ValueError(f"given has {value!r} for column {column!r}; it must be a number.")
            row[0, int(at)] = value
        return Rows(row, self)

    def name(self, column: int) -> str:
        return (
            f"column index {column}" if self.columns is None else f"column {self.columns[column]!r}"
        )


def _cast(values: np.ndarray, dtype: str) -> np.ndarray:
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        values = np.clip(np.rint(values), limits.min, limits.max)
    elif np.dtype(dtype).kind == "b":
        values = values > 0.5
    return values.astype(dtype, copy=False)


@dataclass(frozen=True)
class Rows:
    """A matrix of numbers, dense or sparse, that is only ever copied a block at a time."""

    matrix: Any
    layout: Layout
    index: Any = None

    @classmethod
    def of(cls, X: Any) -> "Rows":
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return cls._of_frame(frame)
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        if isinstance(X, np.ndarray) and X.ndim < 2:
            raise ValueError(f"Expected rows and columns, not shape {X.shape}. Reshape your data.")
        if isinstance(X, np.ndarray) and X.dtype.kind in "mMV":
            raise ValueError(f"Expected numbers, not values of type {X.dtype}.")
        accepted = {"accept_sparse": "csr", "ensure_all_finite": False, "allow_nd": True}
        matrix = check_array(X, input_name="X", **accepted)
        layout = Layout(list(matrix.shape[1:]), [matrix.dtype.name])
        if matrix.ndim > 2:
            matrix = check_array(matrix.reshape(len(matrix), math.prod(layout.shape)), **accepted)
        return cls(matrix, layout)

    @classmethod
    def _of_frame(cls, frame: nw.DataFrame[Any]) -> "Rows":
        if 0 in frame.shape:
            raise ValueError(f"The data are empty: {len(frame)} rows of {frame.shape[1]} columns.")
        columns = [_numeric(column) for column in frame.iter_columns()]
        dtypes = [column.dtype.name for column in columns]
        names = [name if isinstance(name, str | int) else str(name) for name in frame.columns]
        layout = Layout([len(columns)], dtypes, names, frame.implementation.value)
        uniform = len(set(frame.schema.dtypes())) == 1
        matrix = frame.to_numpy() if uniform else None  # a view, where the library allows it
        if matrix is None or matrix.dtype.kind not in "biuf":
            matrix = np.stack(columns, axis=1)
        return cls(matrix, layout, nw.maybe_get_index(frame))

    def __len__(self) -> int:
        return self.matrix.shape[0]

    @property
    def n_columns(self) -> int:
        return self.matrix.shape[1]

    @property
    def float_type(self) -> type:
        """The precision in which scikit-learn would answer."""
        return np.float32 if self.matrix.dtype == np.float32 else np.float64

    def filled(self, values: np.ndarray) -> np.ndarray:
        """These rows, with their gaps taken from ``values``."""
        known = self[:]
        return np.where(known == known, known, values)

    def __getitem__(self, which: slice | NDArray[np.int64]) -> np.ndarray:
        block = self.matrix[which]
        return block.toarray() if scipy.sparse.issparse(block) else block

    def blocks(self, size: int | None = None) -> Iterator[tuple[slice, np.ndarray]]:
        size = size or max(32, _BLOCK_CELLS // self.n_columns)
        for start in range(0, len(self), size):
            span = slice(start, min(start + size, len(self)))
            yield span, self[span]

    def refusal(self, span: slice, wrong: NDArray[np.bool_], reason: str) -> ValueError:
        """An error that points at the first wrong cell of a block."""
        row, column = (int(index) for index in np.argwhere(wrong)[0])
        value = self[span][row, column]
        found = "a missing value (NaN)" if np.isnan(value) else f"{value:.10g}"
        place = f"row index {span.start + row}, {self.layout.name(column)}"
        return ValueError(f"Found {found} at {place}: {reason}.")


def _numeric(column: nw.Series[Any]) -> np.ndarray:
    values = column.to_numpy()
    if values.dtype.kind in "biuf":
        return values
    missing = column.is_null().to_numpy()
    for row in np.flatnonzero(~missing):
        if not isinstance(values[row], int | float | np.bool_ | np.integer | np.floating):
            raise ValueError(
                f"Found {values[row]!r} at row index {row}, column {column.name!r}: "
                "every cell must be a number."
            )
    return np.where(missing, np.nan, values).astype(np.float64)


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
    return np.unique(labels.astype(str) if labels.dtype == object else labels, return_inverse=True)[
        1
    ]
