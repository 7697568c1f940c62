"""The forms in which sequences come: arrays, tables and clips of motion."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from numbers import Number
from typing import Any, NamedTuple, Self

import numpy as np

from reverie.encoding.rows import Rows, blaming
from reverie.forms.base import cast, listed
from reverie.forms.motion import MotionFeatures
from reverie.io.kinds import is_frame
from reverie.io.model_file import Description
from reverie.io.motion import Motion


class Piece(NamedTuple):
    """One sequence, and where it came from."""

    numbers: np.ndarray
    name: str
    item: int
    rows: Any = None  # of its table
    style: Any = None  # from a column of that


def items_of(X: Any) -> tuple[list[Any], bool]:
    """The arrays, tables or clips in ``X``, and whether it is a collection of them."""
    if isinstance(X, str | bytes) or not (hasattr(X, "__len__") or hasattr(X, "shape")):
        raise ValueError(
            f"Expected sequences, not a {type(X).__name__}; reverie.read opens a file."
        )
    if not isinstance(X, list | tuple):
        several = np.ndim(X) == 3 if hasattr(X, "ndim") else False
        return (list(X), True) if several else ([X], False)
    if not X:
        raise ValueError("There are no sequences.")
    first = X[0][0] if isinstance(X[0], list | tuple) and X[0] else None
    one = isinstance(X[0], Number) or (isinstance(first, Number) and len(set(map(len, X))) == 1)
    return ([X], False) if one else (list(X), True)


@dataclass(frozen=True)
class SeriesForm:
    """What the training sequences were like. Its fields are JSON values."""

    channels: list[Any]
    library: str  # "numpy", "motion", or that of the tables
    dtypes: list[str]
    flat: bool = False  # arrays of one dimension
    motion: MotionFeatures | None = None

    @classmethod
    def of(cls, X: Any, frame_rate: float | None = None, style: Any = None) -> Self:
        items = items_of(X)[0]
        if all(isinstance(each, Motion) for each in items):
            motion = MotionFeatures.of(items, frame_rate)
            if not motion.names:
                raise ValueError("Nothing moves in these clips.")
            return cls(motion.names, "motion", [], motion=motion)
        if frame_rate is not None:
            raise ValueError("frame_rate is only for motion capture.")
        if is_frame(items[0]):
            dtypes: dict[Any, str] = {}
            for item in filter(is_frame, items):  # a channel may be empty in some
                with blaming(name_of(item)) if name_of(item) else nullcontext():
                    table = _table(item, None, style)
                for name in table.channels:
                    own = table.frame.dtype(table.frame.names.index(name))
                    dtypes[name] = own if dtypes.get(name, own) == own else "float64"
            return cls(list(dtypes), table.frame.library, list(dtypes.values()))
        first = _matrix(items[0])
        dtype = np.result_type(*{_matrix(each).dtype for each in items if not is_frame(each)})
        return cls(list(range(first.shape[1])), "numpy", [dtype.name], np.ndim(items[0]) == 1)

    def pieces(self, X: Any, style: Any = None) -> list[Piece]:
        """``style`` names a column of the tables."""
        (items, several), found = items_of(X), []
        for at, item in enumerate(items):
            name = name_of(item) or (f"sequence index {at}" if several else "the sequence")
            if isinstance(item, Motion):
                if self.motion is None:
                    raise ValueError("Motion capture cannot be mixed with other sequences.")
                found.append(Piece(self.motion.encode(item), name, at))
                continue
            with blaming(name) if several else nullcontext():
                if is_frame(item):
                    table = self._table(item, style)
                    numbers = self._checked(table.numbers(), table.channels)
                    styles = [None] * len(table.sequences) if style is None else table.styles()
                    for rows, own in zip(table.sequences, styles, strict=True):
                        part = (
                            f"{table.name_of(rows)} of {name}" if several else table.name_of(rows)
                        )
                        found.append(
                            Piece(numbers[rows], part.removeprefix("the table of "), at, rows, own)
                        )
                else:
                    found.append(Piece(self._checked(_matrix(item)), name, at))
        return found

    def new(self, numbers: np.ndarray, after: Any = None, means: bool = False) -> Any:
        """Frames that follow an item and take its form, or else that of the training data."""
        if self.motion is not None and (after is None or isinstance(after, Motion)):
            if after is None:
                return self.motion.decode(numbers)
            after = after.resampled(self.motion.frame_rate)
            return self.motion.decode(
                np.vstack([self.motion.encode(after)[-1], numbers]), after[-1:]
            )[1:]
        if self.library not in ("numpy", "motion") and (after is None or is_frame(after)):
            from reverie.forms.frames import build

            dtypes = ["float64" if means or _is_text(e) else e for e in self.dtypes]
            columns = zip(self.channels, numbers.T, dtypes, strict=True)
            return build(self.library, {name: (own, dtype, None) for name, own, dtype in columns})
        dtype = np.dtype(self.dtypes[0] if self.library == "numpy" else float)
        numbers = cast(numbers, float if means and dtype.kind != "f" else dtype)
        return numbers[:, 0] if (self.flat if after is None else np.ndim(after) == 1) else numbers

    def refilled(self, X: Any, pieces: list[Piece]) -> Any:
        """A copy of ``X`` whose gaps take the numbers of its pieces."""
        items, several = items_of(X)
        for at, item in enumerate(items):
            own = [piece for piece in pieces if piece.item == at]
            if is_frame(item):
                table, changes = self._table(item), {}
                old = table.numbers()
                new = np.vstack([e.numbers for e in own])[
                    np.concatenate([e.rows for e in own]).argsort()
                ]
                for column, name in enumerate(table.channels):
                    if len(rows := np.flatnonzero(np.isnan(old[:, column]))):
                        changes[table.frame.names.index(name)] = rows, new[rows, column]
                items[at] = table.frame.replaced(changes)
            elif not isinstance(item, Motion):
                old = _matrix(item)
                new = np.where(old == old, old, cast(own[0].numbers, old.dtype)).reshape(
                    np.shape(item)
                )
                items[at] = item.where(item.notna(), new) if hasattr(item, "notna") else new
        if not several:
            return items[0]
        return items if isinstance(X, list | tuple) else np.array(items)

    def facts(self) -> dict[str, str]:
        if self.motion is None:
            return {} if self.library == "numpy" else {"Columns": listed(self.channels)}
        return {"Motion": f"{len(self.motion.joints)} joints at {self.motion.frame_rate:.4g} Hz"}

    def exported(self) -> Description:
        return asdict(self)

    @classmethod
    def imported(cls, state: Description) -> Self:
        return replace(cls(**state), motion=state["motion"] and MotionFeatures(**state["motion"]))

    def _table(self, item: Any, style: Any = None) -> Any:
        unnamed = self.library == "numpy" and list(item.columns) != self.channels
        return _table(item, None if unnamed else self.channels, style)

    def _checked(self, numbers: np.ndarray, names: list[Any] | None = None) -> np.ndarray:
        if numbers.shape[1] != len(self.channels):
            raise ValueError(f"Found {numbers.shape[1]} channels, not {len(self.channels)}.")
        Rows(numbers, names=names).refuse(np.isinf, "values must be finite")
        return numbers


def name_of(item: Any) -> str:
    """Of its file, if it knows that."""
    return item.name if isinstance(item, Motion) else getattr(item, "attrs", {}).get("file", "")


def _is_text(dtype: str) -> bool:
    return dtype.lower().startswith(("str", "object", "categ", "ordered"))


def _table(item: Any, channels: list[Any] | None, style: Any) -> Any:
    from reverie.forms.series_tables import SeriesTable  # pandas is slow to import

    return SeriesTable(item, channels, style)


def _matrix(item: Any) -> np.ndarray:
    if isinstance(item, Motion):
        raise ValueError("Motion capture cannot be mixed with other sequences.")
    if np.ndim(item) not in (1, 2) and not hasattr(item, "toarray"):
        raise ValueError(f"A sequence has shape (frames, channels), not {np.shape(item)}.")
    return Rows.of(np.asanyarray(item)[:, None] if np.ndim(item) == 1 else item)[:]
