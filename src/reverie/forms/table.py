"""Frames, whose columns are known by name and each have a type."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from reverie.encoding.base import Encoding, is_whole
from reverie.encoding.binary import Bits, Spins
from reverie.encoding.kinds import uniform_encoding
from reverie.encoding.levels import UNSEEN, Levels
from reverie.encoding.rows import Rows, Weights
from reverie.forms.arrays import check_width
from reverie.forms.base import Form, lacking, listed
from reverie.forms.column_types import described
from reverie.forms.columns import LEFT_OUT, Column
from reverie.forms.frames import Frame, build, plain
from reverie.training.batches import Indices

_PIXELS = 64  # fewer columns than this are never taken for an image


@dataclass(frozen=True)
class Table(Form):
    kind: ClassVar[str] = "table"
    columns: list[Column]
    library: str
    uniform: str | None = None  # the one kind of unit that all columns share, if they do

    @classmethod
    def of(cls, X: Any, visible: Any) -> "Table":
        frame = Frame(X)
        bare = [Column(name, "number", frame.dtype(at)) for at, name in enumerate(frame.names)]
        mixed = isinstance(visible, Mapping)
        if not mixed and visible not in ("auto", "categorical"):
            return cls(bare, frame.library, visible)
        wanted = {plain(name): kind for name, kind in visible.items()} if mixed else {}
        if unknown := [name for name in wanted if name not in frame.names]:
            raise ValueError(f"visible names the column {unknown[0]!r}, which the data lack.")
        columns = [
            described(
                c.name, frame.column(at), c.dtype, wanted.get(c.name, "auto" if mixed else visible)
            )
            for at, c in enumerate(bare)
        ]
        table = cls(columns, frame.library)
        if not table.modelled:
            raise ValueError(f"No column can be modelled. {table.facts()['Left out']}.")
        named = set(map(str, wanted.values())) - {"ignore"}
        return table if named else table._simplified(X, frame, "auto" if mixed else visible)

    def _simplified(self, X: Any, frame: Frame, visible: str) -> "Table":
        """Bits, spins, pixels and codes are modelled as they would be in an array."""
        kept = [at for at, column in enumerate(self.columns) if column.modelled]
        if any(frame.column(at).dtype.kind not in "biuf" for at in kept):
            return self
        if (
            visible == "auto"
            and len(kept) < _PIXELS
            and {c.type for c in self.modelled} != {"binary"}
        ):
            return self
        bare = [replace(c, type="number", labels=None) if c.modelled else c for c in self.columns]
        table = replace(self, columns=bare, uniform=visible)
        rows = table.rows(X)
        if visible == "categorical":
            suits = rows.extent.low >= 0 and rows.extent.high < 256 and rows.all(is_whole)
        else:
            # Pixels are numbered and not named, and many are black; proportions seldom are zero.
            numbered = len({re.sub(r"\d+", "", str(name)) for name in self.names}) == 1
            pixels = len(kept) >= _PIXELS and numbered and Bits.suits(rows)
            pixels = pixels and (rows.extent.high > 1.5 or (rows[:1000] == 0).mean() > 0.1)
            suits = pixels or Spins.suits(rows) or rows.all(lambda x: (x == 0) | (x == 1))
        return table if suits else self

    @cached_property
    def modelled(self) -> list[Column]:
        return [column for column in self.columns if column.modelled]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.columns),)

    @property
    def names(self) -> list[Any]:
        return [column.name for column in self.modelled]

    @property
    def feature_names(self) -> list[Any]:
        return [column.name for column in self.columns]

    def rows(self, X: Any, without: int | None = None) -> Rows:
        frame = Frame(X)
        found = self._located(frame, without)
        matrix = frame.matrix(found) if self.uniform and without is None else None
        if matrix is None:
            matrix = np.full((frame.n_rows, len(found)), np.nan)
            for position, (column, at) in enumerate(zip(self.modelled, found, strict=True)):
                if position != without:
                    matrix[:, position] = column.numbers(frame.column(at))
        return Rows(matrix, names=self.names)

    def _located(self, frame: Frame, without: int | None = None) -> list[int]:
        """Where each modelled column is. Without names on either side, position is all there is."""
        exact = {name: at for at, name in enumerate(frame.names)}
        loose = {str(name).strip().casefold(): at for name, at in exact.items()}
        found = [exact.get(n, loose.get(str(n).strip().casefold(), -1)) for n in self.names]
        unnamed = frame.names == list(range(len(frame.names)))
        numbered = all(isinstance(name, int) for name in self.names)
        by_position = frame.library == "numpy" or (max(found) < 0 and (unnamed or numbered))
        if by_position or (unnamed and numbered and len(frame.names) <= len(found)):
            if len(frame.names) == len(found):
                return list(range(len(found)))
            if without is not None and len(frame.names) == len(found) - 1:
                return [at - (at > without) for at in range(len(found))]
            check_width(len(frame.names), len(self.columns))
            return [at for at, column in enumerate(self.columns) if column.modelled]
        taken = {exact.get(name) for name in self.names}
        for position, (name, at) in enumerate(zip(self.names, found, strict=True)):
            if position != without and (at < 0 or (name not in exact and at in taken)):
                raise ValueError(f"The data lack the column {name!r}, which the model needs.")
        return found

    def encoding(self, rows: Rows, visible: Any, weights: Weights) -> Encoding:
        if self.uniform:
            return uniform_encoding(rows, self.uniform, weights)
        _ = rows.extent  # which refuses infinity
        types = [column.type for column in self.modelled]
        return Levels.of(rows, types, [len(column.labels or ()) for column in self.modelled])

    def check_learnable(self, rows: Rows) -> None:
        for position, column in enumerate(self.modelled):
            unseen = (rows.matrix[:, position] == UNSEEN) & bool(
                column.labels and not column.pruned
            )
            if unseen.any():
                raise ValueError(
                    f"Cannot learn row index {unseen.argmax()}, column {column.name!r}: "
                    "it is a new category, which needs a new fit."
                )

    def new(self, numbers: np.ndarray, *, means: bool = False) -> Any:
        """Columns that are left out are blank, or numbered from 0 if their type has no blank."""
        by_column, columns = iter(numbers.T), {}
        for column in self.columns:
            dtype, whole = column.dtype, column.dtype.lower().startswith(("int", "uint", "bool"))
            if column.modelled:
                values = column.cells(next(by_column))
                dtype = "float64" if means and whole and column.labels is None else dtype
            elif whole and dtype.islower():
                values = np.arange(len(numbers), dtype=np.float64)
            else:
                values = np.full(len(numbers), None)
            columns[column.name] = values, dtype, column.categories or column.labels
        return build(self.library, columns)

    def replaced(self, X: Any, which: Indices, numbers: np.ndarray) -> Any:
        frame, changes = Frame(X), {}
        for column, at, own in zip(self.modelled, self._located(frame), numbers.T, strict=True):
            if (known := own == own).any():
                changes[at] = which[known], column.cells(own[known], frame.column(at))
        return frame.replaced(changes)

    def position(self, column: Any) -> int:
        names = self.feature_names
        if column not in names:
            column = {str(name).casefold(): name for name in names}.get(
                str(column).casefold(), column
            )
        if column not in names and isinstance(column, int) and 0 <= column < len(names):
            column = names[column]
        if column not in names:
            raise lacking(column)
        if column not in self.names:
            reason = self.columns[names.index(column)].type
            raise ValueError(f"The column {column!r} is left out of the model ({reason}).")
        return self.names.index(column)

    def number(self, position: int, value: Any) -> float:
        column = self.modelled[position]
        if column.labels is None:
            return super().number(position, value)
        if (code := column.codes([value])[0]) == UNSEEN:
            raise ValueError(f"it must be one of {listed(column.labels)}")
        return code

    def labelled(self, X: Any, position: int, outcomes: np.ndarray, table: np.ndarray) -> Any:
        frame, column = Frame(X), self.modelled[position]
        whole = column.labels is None and is_whole(outcomes).all()
        labels = column.cells(outcomes.astype(int) if whole else outcomes).tolist()
        columns = {
            label: (own, "float64", None) for label, own in zip(labels, table.T, strict=True)
        }
        return build(frame.library, columns, frame.index)

    def facts(self) -> dict[str, str]:
        names: dict[str, list[Any]] = {}
        for column in self.columns:
            names.setdefault(column.type, []).append(column.name)
        left = [f"{listed(names.pop(kind))} ({kind})" for kind in LEFT_OUT if kind in names]
        facts = {} if self.uniform else {kind.capitalize(): listed(names[kind]) for kind in names}
        return facts | ({"Left out": "; ".join(left)} if left else {})
