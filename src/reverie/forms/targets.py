"""What a supervised model predicts, as columns of float32 in which NaN marks an unlabelled cell."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray

from reverie.encoding.levels import UNSEEN
from reverie.encoding.rows import Weights
from reverie.forms.base import listed
from reverie.forms.columns import Column, factorize
from reverie.io.kinds import is_frame

MAX_CLASSES = 10_000
_MOST_SINGLES = 100
_UNLABELLED = (-1, "-1")


class _Column(NamedTuple):
    place: str  # how an error names it
    cells: np.ndarray
    missing: NDArray[np.bool_]


@dataclass(frozen=True)
class Targets:
    """The fields of this and its subclasses are JSON values, and go into the model file."""

    names: list[Any]  # None for a column that has no name
    flat: bool  # whether y had one dimension

    @property
    def titles(self) -> list[Any]:
        """The names, with one made up for each that is missing."""
        return [
            ("y" if self.flat else f"y{at}") if n is None else n for at, n in enumerate(self.names)
        ]

    def shaped(self, columns: list[np.ndarray]) -> np.ndarray:
        if self.flat:
            return columns[0]
        mixed = len({each.dtype.kind for each in columns}) > 1
        return np.column_stack([each.astype(object) if mixed else each for each in columns])


@dataclass(frozen=True)
class Labels(Targets):
    """Classes of any type, as their indices in sorted order."""

    classes: list[list[Any]]
    dtypes: list[str]

    @classmethod
    def of(cls, y: Any, n_rows: int, partial: bool, weights: Weights) -> "Labels":
        """``partial`` allows unlabelled cells: those that are missing or -1."""
        names, flat, columns = _columns(y, n_rows, partial)
        found = [_classes(column, partial) for column in columns]
        return cls(names, flat, [each.tolist() for each in found], [_dtype(e) for e in found])

    @property
    def arrays(self) -> list[np.ndarray]:
        return list(map(np.array, self.classes, self.dtypes))

    def code(self, label: Any) -> int:
        """The index of a class of the first target."""
        if (code := _codes(self.classes[0], [label])[0]) == UNSEEN:
            raise ValueError(f"There is no class {label!r}; there are {listed(self.classes[0])}.")
        return int(code)

    def encode(self, y: Any, n_rows: int, partial: bool, strict: bool = True) -> np.ndarray:
        """Unless it is ``strict``, some labels may be no class of the model's, and are `UNSEEN`."""
        columns = _columns(y, n_rows, partial, self.names)[2]
        out = np.empty((n_rows, len(columns)), np.float32)
        for at, (column, classes) in enumerate(zip(columns, self.classes, strict=True)):
            labelled, (which, distinct) = (
                _labelled(column, partial),
                factorize(pd.Series(column.cells)),
            )
            out[:, at] = np.where(labelled, np.append(_codes(classes, distinct), 0)[which], np.nan)
            if (new := out[:, at] == UNSEEN).any() and (strict or new[labelled].all()):
                raise ValueError(
                    f"{column.place} has {column.cells[new].tolist()[0]!r} at row index "
                    f"{new.argmax()}, but the model's classes are {listed(classes)}."
                )
        return out


@dataclass(frozen=True)
class Numbers(Targets):
    """Real targets at any scale, as deviations from their mean."""

    centre: list[float]
    scale: list[float]  # 0 for a constant

    @classmethod
    def of(cls, y: Any, n_rows: int, partial: bool, weights: Weights) -> "Numbers":
        """``partial`` allows cells that are missing."""
        names, flat, columns = _columns(y, n_rows, partial)
        centre, scale, weights = [], [], np.ones(n_rows) if weights is None else weights
        for column in columns:
            if not (used := ~column.missing & (weights > 0)).any():
                raise ValueError(f"{column.place} is missing wherever sample_weight is not zero.")
            numbers, shares = _numbers(column)[used], weights[used] / weights[used].sum()
            size = float(abs(numbers).max()) or 1.0  # squares of the rest cannot overflow
            departures = (numbers - numbers[0]) / size  # a constant's are exactly zero
            centre.append(float(numbers[0] + size * (mean := shares @ departures)))
            scale.append(size * math.sqrt(shares @ np.square(departures - mean)))
        return cls(names, flat, centre, scale)

    def encode(self, y: Any, n_rows: int, partial: bool) -> NDArray[np.float32]:
        columns = _columns(y, n_rows, partial, self.names)[2]
        departures = np.column_stack([_numbers(column) for column in columns]) - self.centre
        return (departures / [each or 1.0 for each in self.scale]).astype(np.float32)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return self.shaped(list((self.centre + outputs * self.scale).T))


def _columns(
    y: Any, n_rows: int, partial: bool, expected: list[Any] | None = None
) -> tuple[list[Any], bool, list[_Column]]:
    """The names, whether ``y`` is flat, and the columns, each of its own type."""
    if y is None:  # in the words that scikit-learn's checks look for
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if is_frame(y):
        frame = y if isinstance(y, pd.DataFrame) else nw.from_native(y).to_pandas()
        frame = frame[expected] if expected and set(expected) <= set(frame.columns) else frame
        names, flat = list(frame.columns), False
        cells = [_cells(frame.iloc[:, at]) for at in range(len(names))]
    elif isinstance(y, pd.Series):
        names, flat, cells = [y.name], True, [_cells(y)]
    else:
        array = y.toarray() if scipy.sparse.issparse(y) else np.asarray(y)
        if np.ma.is_masked(y):
            array = np.array(y.tolist(), object)
        elif array.dtype.kind == "U" and not isinstance(y, np.ndarray):
            array = np.array(y, object)  # or else a NaN among strings would become "nan"
        if array.ndim not in (1, 2):
            raise ValueError(f"y must have one or two dimensions, not shape {array.shape}.")
        flat = array.ndim == 1
        cells = [array] if flat else list(array.T)
        names = [getattr(y, "name", None) if flat else None] * len(cells)
    n_columns = len(expected or ())
    if len(cells) != (n_columns or max(len(cells), 1)):
        raise ValueError(f"y has {len(cells)} columns, where {n_columns or 'some'} are expected.")
    if len(cells[0]) != n_rows:
        raise ValueError(
            f"X has {n_rows:,} rows but y has {len(cells[0]):,}: inconsistent numbers of samples."
        )
    names = [name if isinstance(name, str | int | None) else str(name) for name in names]
    columns = []
    for at, (name, own) in enumerate(zip(names, cells, strict=True)):
        place = f"The target {name!r}" if name is not None else "y" if flat else f"y[:, {at}]"
        missing = factorize(pd.Series(own))[0] < 0 if own.dtype.kind in "OUT" else pd.isna(own)
        if missing.any() and not partial:
            raise ValueError(
                f"{place} has a missing value (NaN) at row index {missing.argmax()}. "
                "To learn from rows without a target too, set semi_supervised."
            )
        if missing.all():
            raise ValueError(f"{place} is missing in every row.")
        columns.append(_Column(place, own, missing))
    return names, flat, columns


def _cells(column: pd.Series) -> np.ndarray:
    """Whole numbers stay whole beside gaps, and ranges become their text."""
    if isinstance(getattr(column.dtype, "categories", None), pd.IntervalIndex):
        column = column.cat.rename_categories(str)
    nullable = not isinstance(column.dtype, np.dtype) and column.hasnans
    return (column.astype(object) if nullable else column).to_numpy()


def _codes(classes: list[Any], labels: Any) -> np.ndarray:
    """A label that is not exactly a class is matched as a table's cells are, by its text."""
    exact = {each: code for code, each in enumerate(classes)}
    loose = Column(None, "categorical", "object", classes).codes(labels)
    return np.array([exact.get(*pair) for pair in zip(labels, loose, strict=True)], float)


def _labelled(column: _Column, partial: bool) -> NDArray[np.bool_]:
    marked = pd.Index(column.cells, object).isin(_UNLABELLED if partial else ())
    return ~(column.missing | marked)


def _classes(column: _Column, partial: bool) -> np.ndarray:
    cells = column.cells[_labelled(column, partial)]
    if cells.dtype == object:
        kinds = {str if isinstance(cell, str) else float for cell in cells}
        if len(kinds) > 1:
            raise ValueError(f"{column.place} mixes words with other labels; make them one type.")
        cells = cells if str in kinds else np.array(cells.tolist())
    if cells.dtype.kind not in "biufUT" and not (len(cells) and isinstance(cells[0], str)):
        raise ValueError(f"Unknown label type: {column.place} must hold words or whole numbers.")
    classes = np.unique(cells)
    if classes.dtype.kind == "f" and len(odd := [c for c in classes if math.isinf(c) or c % 1]):
        raise ValueError(
            f"Unknown label type: continuous. {column.place} has {odd[0]:g}, but classes are words "
            "or whole numbers. To predict numbers, use DBNRegressor."
        )
    if len(classes) < 2:
        found = f"only one class, {classes.tolist()[0]!r}" if len(classes) else "no label"
        note = "; with semi_supervised, -1 marks an unlabelled row" if partial else ""
        raise ValueError(f"{column.place} has {found}, and a classifier needs two{note}.")
    if len(classes) == len(column.cells) > _MOST_SINGLES:
        raise ValueError(
            f"{column.place} differs in every row, so it is an identifier and no class."
        )
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"{column.place} has {len(classes):,} classes; the limit is {MAX_CLASSES:,}."
        )
    return classes


def _dtype(classes: np.ndarray) -> str:
    return "O" if classes.dtype.kind == "T" else classes.dtype.str


def _numbers(column: _Column) -> NDArray[np.float64]:
    if column.cells.dtype.kind in "mMc":
        raise ValueError(f"{column.place} must hold real numbers, not {column.cells.dtype}.")
    numbers = pd.to_numeric(pd.Series(column.cells), "coerce").to_numpy(np.float64, na_value=np.nan)
    if (wrong := ~np.isfinite(numbers) & ~column.missing).any():
        raise ValueError(
            f"{column.place} has {column.cells[wrong].tolist()[0]!r} at row index "
            f"{wrong.argmax()}, but targets must be finite numbers, with no infinity. "
            "To predict classes, use DBNClassifier."
        )
    return numbers
