"""Tables of series: which columns are channels, and which rows make up each sequence."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reverie.forms import clocks
from reverie.forms.column_types import title_of
from reverie.forms.columns import Column, answers, as_numbers, factorize
from reverie.forms.frames import Frame
from reverie.training.batches import Indices

_KEY = re.compile(
    r"(.* )?id|(seq|sequence|series|trial|subject|participant|patient|clip|session|run|episode"
    r"|recording|sample|file)( ?(id|no|number|name))?"
)


class SeriesTable:
    """Rows are frames. Clocks and words are not channels, but they tell the sequences apart."""

    def __init__(self, X: Any, channels: list[Any] | None = None, style: Any = None) -> None:
        self.frame, self._style = Frame(X), style
        self._cells = {name: self.frame.column(at) for at, name in enumerate(self.frame.names)}
        self._empty_line = getattr(X, "attrs", {}).get("empty_line")
        for name in [*(channels or ()), *([] if style is None else [style])]:
            if name not in self._cells:
                raise ValueError(f"The table has no column {name!r}.")
        self._cells |= {n: e for n, e in _levels(self.frame.index).items() if n not in self._cells}
        roles = {name: self._role(name) for name in self._cells if name not in (channels or ())}
        self._roles = roles | ({} if style is None else {style: "key"})
        own = [name for name in self.frame.names if name in roles]
        self.channels = channels or [name for name in own if self._roles[name] == "channel"]
        self.channels = self.channels or [name for name in own if roles[name] == "ramp"][-1:]
        if not self.channels:
            raise ValueError("The table has no column of numbers, other than times and names.")

    def numbers(self) -> np.ndarray:
        return np.column_stack(list(map(self._numbers, self.channels)))

    def styles(self) -> list[Any]:
        """Of each sequence."""
        return [*self._cells[self._style].ffill().iloc[[rows[0] for rows in self.sequences]]]

    def name_of(self, rows: Indices) -> str:
        if len(self.sequences) == 1:
            return "the table"
        columns = ", ".join(map(repr, [*self._keys, *self._clocks]))
        return f"the sequence at row index {rows.min()} (as told by {columns})"

    @cached_property
    def sequences(self) -> list[Indices]:
        """The rows of each, in order of time."""
        groups = self._grouped()
        if not self._clocks:
            if self._empty_line:
                raise ValueError(
                    f"Line {self._empty_line} has only empty cells, and no column gives the time. "
                    "Write NaN in them if it is a missing frame, or else delete it."
                )
            return groups
        times = clocks.ranks([self._cells[name] for name in self._clocks])
        ties = sum(np.count_nonzero(np.diff(times[rows]) == 0) for rows in groups)
        if ties > 0.3 * len(times):  # the series take turns
            names = np.column_stack([times, *map(self._codes, self._keys + self._having("words"))])
            if len(np.unique(names, axis=0)) > 0.9 * len(times):
                self._keys += [name for name in self._having("words") if name not in self._keys]
            groups = self._grouped()
        coarse = self._clocks == [name for name in self._clocks if self._roles[name] == "calendar"]
        return [e for rows in groups for e in clocks.rising(rows, times, self._clocks[0], coarse)]

    @cached_property
    def _clocks(self) -> list[Any]:
        """From the coarsest. A column of months or hours alone would start again too often."""
        calendar = {title_of(name): name for name in self._having("calendar")}
        parts = [calendar[part] for part in clocks.CALENDAR if part in calendar]
        dates = sorted(self._having("date"), key=lambda name: -clocks.span(self._cells[name]))
        numeric = sorted(
            self._having("clock"), key=lambda name: -clocks.n_restarts(self._numbers(name))
        )
        if (
            dates
            or "year" in calendar
            or (calendar.keys() & {"day", "week"} and "month" not in calendar)
        ):
            return dates + parts + numeric
        return numeric or [name for name in self._having("ramp") if name not in self.channels][:1]

    @cached_property
    def _keys(self) -> list[Any]:
        keys = self._having("key") + [
            name for name in self._having("words") if self._in_blocks(name)
        ]
        if self._clocks or len(keys) < 2:
            return keys
        # Where each row is a trial, say, the trials only count the frames.
        return [e for e in keys if e == self._style or not _takes_turns(self._codes(e))] or keys

    def _grouped(self) -> list[Indices]:
        """A name that comes back after a block of others begins a new sequence."""
        keys = [np.zeros(self.frame.n_rows), *map(self._codes, self._keys)]
        codes = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
        rows = np.argsort(codes, kind="stable") if _takes_turns(codes) else np.arange(len(codes))
        return sorted(np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1), key=lambda e: e[0])

    def _having(self, role: str) -> list[Any]:
        return [name for name in self._roles if self._roles[name] == role]

    def _role(self, name: Any) -> str:
        cells, title = self._cells[name], title_of(name)
        numeric, recurs = cells.dtype.kind in "biuf", 2 * cells.nunique() <= len(cells)
        if cells.isna().all():
            return "other"
        if not numeric and clocks.are_dates(name, cells):
            return "date"
        if not numeric and np.isnan(as_numbers(factorize(cells)[1])).mean() > 0.5:
            words = "key" if _KEY.fullmatch(title) else "words"
            return words if recurs and title not in clocks.CALENDAR else "other"
        numbers = self._numbers(name)
        numbers = numbers[numbers == numbers]
        if title in clocks.CALENDAR:
            return "calendar"
        if clocks.is_clock(title, numbers):
            return "clock"
        if _KEY.fullmatch(title) and not (numbers % 1).any():
            return "key" if recurs else "other"
        return "ramp" if clocks.is_ramp(numbers) else "channel"

    def _numbers(self, name: Any) -> np.ndarray:
        return Column(name, "real", "").numbers(self._cells[name])

    def _codes(self, name: Any) -> Indices:
        """A name that stands only in its first row holds until the next."""
        codes, values = factorize(self._cells[name].ffill().bfill())
        return np.append(pd.factorize(np.array(answers(values), object))[0], -1)[codes]

    def _in_blocks(self, name: Any) -> bool:
        """Each word once, from the first row on; so not a column of stray remarks."""
        codes, cells = self._codes(name), self._cells[name]
        once = np.count_nonzero(np.diff(codes)) < len(np.unique(codes))
        return bool(once and cells.notna().iloc[0] and cells.notna().mean() > 0.5)


def _levels(index: Any) -> dict[Any, pd.Series]:
    """Those of an index that have a name or hold dates."""
    levels = [] if index is None else map(index.get_level_values, range(index.nlevels))
    dated = pd.DatetimeIndex | pd.PeriodIndex
    kept = (each for each in levels if each.name is not None or isinstance(each, dated))
    return {
        each.name or "the index": pd.Series(
            each.to_timestamp() if isinstance(each, pd.PeriodIndex) else each
        )
        for each in kept
    }


def _takes_turns(codes: Indices) -> bool:
    return bool(2 * np.count_nonzero(np.diff(codes)) > len(codes))
