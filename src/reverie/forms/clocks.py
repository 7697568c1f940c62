"""The columns of a table that tell the time."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from reverie.forms.column_types import described
from reverie.training.batches import Indices

CALENDAR = ("year", "quarter", "month", "week", "day", "weekday", "hour", "minute")
# These read a column's name as `title_of` gives it.
_TIME = re.compile(r"(time(stamp|step|point)?|date(time)?|elapsed|seconds?)( .*)?")
_COUNTER = re.compile(r"(t|frame|step|sample|tick|index|unnamed 0)( \w{1,7})?")


def is_clock(title: str, numbers: np.ndarray) -> bool:
    """By its name, unless its numbers wander as those of a measurement do."""
    timed = _TIME.fullmatch(title)
    if not (timed or _COUNTER.fullmatch(title)):
        return False
    steps = _steps(numbers)
    forward, back = steps[steps > 0], -steps[steps < 0]
    if not len(forward):
        return bool(timed)
    restarts = len(back) < len(forward) / 2 and (back > 2 * np.quantile(forward, 0.9)).all()
    if not timed:
        return bool(restarts and steps.all())
    return bool(
        restarts or (is_ramp(np.unique(numbers)) and 2 * len(np.unique(numbers)) > len(numbers))
    )


def are_dates(name: Any, cells: pd.Series) -> bool:
    """Or times of day."""
    timed = cells.dropna().head(100).astype(str).str.match(r"\d\d?:\d\d").all()
    return bool(timed or described(name, cells, "").type == "date")


def is_ramp(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers)
    return bool(len(steps) > 2 and steps[0] > 0 and np.allclose(steps, steps[0], 1e-3, 0))


def n_restarts(numbers: np.ndarray) -> int:
    return int(np.count_nonzero(_steps(numbers) < 0))


def span(cells: pd.Series) -> float:
    """In seconds, which tells dates from times of day."""
    dates = _readings(cells)[0]
    return 0.0 if dates.isna().all() else (dates.max() - dates.min()).total_seconds()


def ranks(columns: list[pd.Series]) -> np.ndarray:
    """By the first clock, with its ties broken by the others."""
    table = np.column_stack(list(map(_ranked, columns)))
    return np.unique(table, axis=0, return_inverse=True)[1].ravel()


def rising(rows: Indices, times: np.ndarray, clock: Any, coarse: bool) -> list[Indices]:
    """Turned round if the newest comes first, and cut wherever the clock starts again."""
    steps = np.diff(times[rows])
    if (steps < 0).sum() > (steps > 0).sum():
        rows, steps = rows[::-1], -steps[::-1]
    if len(wrong := np.flatnonzero(steps < 0 if coarse else steps <= 0)) > max(0.3 * len(steps), 1):
        raise ValueError(
            f"Column {clock!r} does not advance at row index {rows[wrong[0] + 1]}. Sort the rows "
            "by time, and if they hold several sequences, name each in a column called 'sequence'."
        )
    return np.split(rows, np.flatnonzero(steps < 0) + 1)


def _steps(numbers: np.ndarray) -> np.ndarray:
    """In the direction that most of them take."""
    steps = np.diff(numbers)
    return -steps if (steps < 0).sum() > (steps > 0).sum() else steps


def _readings(cells: pd.Series) -> list[pd.Series]:
    """With months first, and with days first."""
    if cells.dtype.kind in "biufmM":
        return [cells]
    with warnings.catch_warnings(action="ignore"):
        return [pd.to_datetime(cells, errors="coerce", dayfirst=e, utc=True) for e in (False, True)]


def _ranked(cells: pd.Series) -> np.ndarray:
    """By the reading that keeps the best order. What cannot be read keeps its place."""
    found = [e.rank(method="dense").to_numpy(float, na_value=np.nan) for e in _readings(cells)]
    best = min(found, key=lambda each: (np.isnan(each).sum(), np.nansum(abs(np.diff(each)))))
    if np.isnan(best).mean() > 0.5:
        return pd.factorize(cells)[0].astype(float)
    return pd.Series(best).interpolate().fillna(0).to_numpy()
