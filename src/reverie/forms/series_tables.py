"""Tables of series: which columns are channels, and which rows make up each sequence."""

import re
import warnings
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reverie.forms.column_types import described, title_of
from reverie.forms.columns import Column, answers, as_numbers, factorize
from reverie.forms.frames import Frame
from reverie.training.batches import Indices

# These read a column's name as `title_of` gives it.
_CLOCK = re.compile(
    r"(t|(time|date) ?(stamp|step|time)?|frame|step|sample|tick|seconds?|index|unnamed 0)"
    r"( (s|ms|sec|seconds|index|no|number|id))?"
)
_CALENDAR = re.compile(r"year|quarter|month|week|(week)?day|hour|minute")
_KEY = re.compile(
    r"(.* )?id|(seq|sequence|series|trial|subject|participant|patient|clip|session|run|episode"
    r"|recording|file)( ?(id|no|number|name))?"
)


class SeriesTable:
    """Rows are frames. Clocks and words are not channels, but they tell the sequences apart."""

    def __init__(self, X: Any, channels: list[Any] | None = None, style: Any = None) -> None:
        self.frame, self._style = Frame(X), style
        self._cells = {name: self.frame.column(at) for at, name in enumerate(self.frame.names)}
        for name in [*(channels or ()), *([] if style is None else [style])]:
            if name not in self._cells:
                raise ValueError(f"The table has no column {name!r}.")
        roles = {name: self._role(name) for name in self._cells if name not in (channels or ())}
        self._roles = roles | ({} if style is None else {style: "key"})
        self.channels = channels or [name for name in roles if self._roles[name] == "channel"]
        self.channels = self.channels or [name for name in roles if roles[name] == "ramp"][-1:]
        if not self.channels:
            raise ValueError("The table has no column of numbers, other than times and names.")

    def numbers(self) -> np.ndarray:
        columns = (Column(name, "real", "").numbers(self._cells[name]) for name in self.channels)
        return np.column_stack(list(columns))

    def styles(self) -> list[Any]:
        """Of each sequence."""
        return [self._cells[self._style].iloc[rows[0]] for rows in self.sequences]

    @cached_property
    def sequences(self) -> list[Indices]:
        """The rows of each, in order of time."""
        words = {name: self._codes(name) for name in self._having("words")}
        keys = [self._codes(name) for name in self._having("key")]
        keys += [codes for codes in words.values() if _in_blocks(codes)]
        clocks = self._having("clock") or self._having("ramp")
        if not clocks or clocks[0] in self.channels:
            return _grouped(keys, self.frame.n_rows)
        times = self._times(clocks)
        groups = _grouped(keys, len(times))
        if words and any(
            (np.diff(times[rows]) == 0).mean() > 0.3 for rows in groups if len(rows) > 1
        ):
            groups = _grouped([*keys, *words.values()], len(times))  # the series take turns
        return [run for rows in groups for run in _rising(rows, times, clocks[0])]

    def name_of(self, rows: Indices) -> str:
        return (
            "the table" if len(self.sequences) == 1 else f"the sequence at row index {rows.min()}"
        )

    def _having(self, role: str) -> list[Any]:
        return [name for name in self._roles if self._roles[name] == role]

    def _role(self, name: Any) -> str:
        cells, title = self._cells[name], title_of(name)
        kind = "real" if cells.dtype.kind in "biuf" else described(name, cells, "").type
        if kind == "date":
            return "clock"
        if cells.isna().all() or _CALENDAR.fullmatch(title):
            return "other"
        if _KEY.fullmatch(title) and not _CLOCK.fullmatch(title):
            return "key" if 2 * cells.nunique() <= len(cells) else "other"
        if (
            cells.dtype.kind not in "biuf"
            and np.isnan(as_numbers(factorize(cells)[1])).mean() > 0.5
        ):
            return "words" if 2 * cells.nunique() <= len(cells) else "other"
        steps = np.diff(Column(name, "real", "").numbers(cells))
        if _CLOCK.fullmatch(title) and max((steps >= 0).sum(), (steps <= 0).sum()) >= 0.7 * len(
            steps
        ):
            return "clock"
        even = len(steps) > 2 and steps[0] > 0 and np.allclose(steps, steps[0], 1e-3, 0)
        return "ramp" if even else "channel"

    def _codes(self, name: Any) -> Indices:
        """A name that stands only in its first row holds until the next."""
        codes, values = factorize(self._cells[name].ffill())
        return np.append(pd.factorize(np.array(answers(values), object))[0], -1)[codes]

    def _times(self, clocks: list[Any]) -> np.ndarray:
        """Ranks by the first clock, with its ties broken by the others."""
        columns = [_as_times(self._cells[name]) for name in clocks]
        return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()


def _as_times(cells: pd.Series) -> np.ndarray:
    """Days come before months, if that keeps better order. What cannot be read keeps its place."""
    readings = [cells] if cells.dtype.kind in "biufm" else []
    with warnings.catch_warnings(action="ignore"):
        for first in () if readings else (False, True):
            readings.append(pd.to_datetime(cells, errors="coerce", dayfirst=first, utc=True))
    ranks = [each.rank(method="dense").to_numpy(float, na_value=np.nan) for each in readings]
    best = min(ranks, key=lambda each: (np.isnan(each).sum(), np.nansum(abs(np.diff(each)))))
    if np.isnan(best).mean() > 0.5:
        return pd.factorize(cells)[0].astype(float)
    return pd.Series(best).interpolate().fillna(0).to_numpy()


def _in_blocks(codes: Indices) -> bool:
    return int(np.count_nonzero(np.diff(codes))) < len(np.unique(codes))


def _grouped(keys: list[Indices], n_rows: int) -> list[Indices]:
    table = pd.DataFrame(dict(enumerate(keys or [np.zeros(n_rows)])))
    return sorted(table.groupby(list(table)).indices.values(), key=lambda rows: rows[0])


def _rising(rows: Indices, times: np.ndarray, clock: Any) -> list[Indices]:
    """Turned round if the newest comes first, and cut wherever the clock starts again."""
    steps = np.diff(times[rows])
    if (steps < 0).sum() > (steps > 0).sum():
        rows, steps = rows[::-1], -steps[::-1]
    if len(wrong := np.flatnonzero(steps <= 0)) > max(0.3 * len(steps), 1):
        raise ValueError(
            f"Column {clock!r} does not advance at row index {rows[wrong[0] + 1]}. Sort the rows "
            "by time, and if they hold several sequences, name each in a column called 'sequence'."
        )
    return np.split(rows, np.flatnonzero(steps < 0) + 1)
