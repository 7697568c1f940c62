"""Data frames of any library, seen as pandas columns."""

from collections import Counter
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from reverie.forms.base import cast
from reverie.io.kinds import is_frame
from reverie.training.batches import Indices

_DTYPES = {name.lower(): getattr(nw.dtypes, name) for name in dir(nw.dtypes)} | {"bool": nw.Boolean}
_SETTINGS = ("time_unit", "time_zone", "precision", "scale")


class Frame:
    """A frame, or an array taken as one whose columns are named by position."""

    def __init__(self, X: Any) -> None:
        self.library = "pandas" if is_frame(X) else "numpy"
        if self.library == "numpy":
            array = X.toarray() if hasattr(X, "toarray") else np.asanyarray(X)
            if array.ndim != 2:
                raise ValueError(f"Expected a table, not data of shape {array.shape}.")
            X = pd.DataFrame(array)
        self._own = X if isinstance(X, pd.DataFrame) else nw.from_native(X, eager_only=True)
        if isinstance(self._own, nw.DataFrame):
            self.library = self._own.implementation.value
        if 0 in X.shape:
            raise ValueError(f"The data are empty: {len(X)} rows of {X.shape[1]} columns.")
        self.n_rows, self.index = len(X), X.index if self.library == "pandas" else None
        self.names = [plain(name) for name in self._own.columns]
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"More than one column is named {repeated[0]!r}.")

    def column(self, at: int) -> pd.Series:
        if isinstance(self._own, pd.DataFrame):
            return self._own.iloc[:, at]
        return self._own[:, at].to_pandas()

    def matrix(self, positions: list[int]) -> np.ndarray | None:
        """Those columns, without a copy if possible, provided that all are of one numeric type."""
        own = self._own
        dtypes = list(own.dtypes if isinstance(own, pd.DataFrame) else own.schema.dtypes())
        if len({dtypes[at] for at in positions}) > 1:
            return None
        if positions != list(range(len(self.names))):
            own = own.iloc[:, positions] if isinstance(own, pd.DataFrame) else own[:, positions]
        matrix = own.to_numpy()
        return matrix if matrix.dtype.kind in "biuf" else None

    def dtype(self, at: int) -> str:
        """A name from which `build` can make the type again."""
        if isinstance(self._own, pd.DataFrame):
            dtype = self.column(at).dtype
            return "ordered" if getattr(dtype, "ordered", False) else str(dtype)
        dtype = self._own[:, at].dtype
        settings = (getattr(dtype, name, None) for name in _SETTINGS)
        return " ".join(
            [type(dtype).__name__, *(str(each) for each in settings if each is not None)]
        )

    def replaced(self, changes: dict[int, tuple[Indices, np.ndarray]]) -> Any:
        """A copy in which some rows of some columns have new values."""
        if isinstance(self._own, pd.DataFrame):
            out = self._own.copy()
            for at, (rows, values) in changes.items():
                out.isetitem(at, _put(self.column(at), rows, values))
            return out.to_numpy() if self.library == "numpy" else out
        columns = []
        for at, (rows, values) in changes.items():
            old = self._own[:, at]
            if old.dtype == nw.String and values.dtype.kind == "f":
                values = np.char.mod("%.15g", values)
            new = nw.new_series(old.name, values.tolist(), backend=self._own.implementation)
            unknown = (
                old.null_count() == len(old) and old.dtype.is_numeric() != new.dtype.is_numeric()
            )
            dtype = new.dtype if unknown or old.dtype == nw.Unknown else old.dtype
            columns.append(old.cast(dtype).scatter(rows.tolist(), new.cast(dtype)))
        return self._own.with_columns(columns).to_native()


def build(library: str, columns: dict[Any, tuple[np.ndarray, str, Any]], index: Any = None) -> Any:
    """A frame, from the values, the `Frame.dtype` and the labels of each column."""
    if library in ("pandas", "numpy"):
        frame = pd.DataFrame({name: _pandas(*column) for name, column in columns.items()})
        frame = frame if index is None else frame.set_axis(index)
        return frame if library == "pandas" else frame.to_numpy()
    backend: Any = nw.Implementation.from_string(library)
    series = []
    for name, (values, dtype, labels) in columns.items():
        kind, *settings = dtype.split()
        own, kind = nw.new_series(str(name), values.tolist(), backend=backend), kind.lower()
        if kind in ("enum", "categorical"):
            own = own.cast(nw.String).cast(
                nw.Enum(labels) if kind == "enum" and labels else nw.Categorical
            )
        elif kind not in ("unknown", "object", "list", "array", "struct"):
            rounded = own.round() if "int" in kind and own.dtype.is_float() else own
            own = rounded.cast(_DTYPES[kind](*(int(x) if x.isdecimal() else x for x in settings)))
        series.append(own)
    return series[0].to_frame().with_columns(series[1:]).to_native()


def plain(value: Any) -> Any:
    """A name or a label as a JSON value."""
    value = value.item() if isinstance(value, np.generic) else value
    value = float(value) if isinstance(value, Decimal) else value
    return value if isinstance(value, str | int | float) else str(value)


def _pandas(values: np.ndarray, dtype: str, labels: Any) -> pd.Series:
    if dtype in ("category", "ordered"):
        return pd.Series(pd.Categorical(values, labels, ordered=dtype == "ordered"))
    try:
        wanted = pd.api.types.pandas_dtype(dtype)
    except TypeError, NotImplementedError:  # pandas cannot parse the names of nested types
        return pd.Series(values)
    if values.dtype.kind == "f" and wanted.kind in "biu":
        values = cast(values, _numpy_type(wanted))
    return pd.Series(values, dtype=values.dtype).astype(wanted)


def _numpy_type(dtype: Any) -> Any:
    return getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))


def _put(cells: pd.Series, rows: Indices, values: np.ndarray) -> pd.Series:
    cells = cells.copy()
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.add_categories(pd.Index(values).difference(cells.cat.categories))
    elif values.dtype.kind == "f" and cells.dtype.kind in "biuf":
        values = cast(values, _numpy_type(cells.dtype))
    elif values.dtype.kind == "f":  # numbers held as text, decimals or Python's own
        kind = type(next(iter(cells.dropna()), "" if cells.dtype != object else 0.0))
        if kind in (str, Decimal) or (kind is int and (values % 1 == 0).all()):
            values = np.array([kind(f"{value:.15g}") for value in values], object)
    try:
        cells.iloc[rows] = values if values.dtype != object else values.tolist()
    except TypeError, ValueError:  # as when a column of words is all NaN, and so has floats
        cells = cells.astype(object)
        cells.iloc[rows] = values
    return cells
