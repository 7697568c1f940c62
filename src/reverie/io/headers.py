"""Where a table begins among rows of cells, and what its columns are called."""

import statistics
from collections import Counter
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from reverie.io.cells import TRUTH, is_number, is_value, unescaped

HEAD_ROWS = 100
_YEARS = range(1800, 2200)

Row = list[str]


class Heading(NamedTuple):
    line: int  # of the header, or else of the first row; from 0
    width: int
    names: list[str] | None


def find_heading(rows: dict[int, Row], *, headed: bool = False) -> Heading:
    """The heading, from the first rows that hold anything, by line."""
    if not rows:
        raise ValueError("it is empty")
    width = statistics.mode(len(row) for row in reversed(rows.values()))
    line, (first, *below) = _below_titles(rows, width)
    if not (headed or _is_header(first, below)):
        return Heading(line, width, None)
    if not below:
        raise ValueError("there is a header but no data")
    names = list(map(unescaped, first))
    names[0] = names[0].removeprefix("# ")  # as `numpy.savetxt` writes a header
    if names[0] == "#" and len(names) > width:
        del names[0]
    if 2 * sum(any(row[len(names) :]) for row in below) > len(below):
        raise ValueError(f"line {line + 1} names {len(names)} columns, but the rows have {width}")
    return Heading(line, len(names), names)


def used_columns(frame: pd.DataFrame, heading: Heading) -> pd.DataFrame:
    """The columns that count, still labelled by their places in the file."""
    empty = frame.isna().all().to_numpy()
    if heading.names:  # spacers have neither a name nor cells
        kept = ~empty | np.array(heading.names, object).astype(bool)
    else:  # a separator at the end of each line leaves a column
        kept = np.arange(len(empty)) <= np.flatnonzero(~empty).max(initial=0)
    return frame if kept.all() else frame.loc[:, kept]


def labelled(frame: pd.DataFrame, heading: Heading) -> pd.DataFrame | np.ndarray:
    """The used columns under their names; an array if they have none and hold only numbers."""
    if heading.names is None:
        if all(isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in frame.dtypes):
            return np.ascontiguousarray(frame.to_numpy(np.result_type(*set(frame.dtypes))))
        return frame.set_axis(range(frame.shape[1]), axis=1)
    if not heading.names[frame.columns[0]] and frame.shape[1] > 1:
        # pandas and R write row labels as a first column with no name.
        frame = frame.set_index(frame.columns[0]).rename_axis(None)
    names = [heading.names[place] or f"column {place + 1}" for place in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"more than one column is named {repeated[0]!r}")
    return frame.set_axis(names, axis=1)


def _below_titles(rows: dict[int, Row], width: int) -> tuple[int, list[Row]]:
    """The line on which the table begins, and its rows."""
    lines, cells = list(rows), list(rows.values())
    columns = zip_longest(*(row for row in cells if len(row) == width))
    used = sum(map(any, columns))
    start = 0
    while start < len(cells) - 1 and _is_title(cells[start:], width, used):
        start += 1
    # Notes with numbers in them, such as "Year, 2026", are told by the header that follows.
    for later in range(start + 1, len(cells) - 1):
        if _filled(cells[later - 1]) >= used:
            break
        if _filled(cells[later]) >= used and _words_above_values(cells[later], cells[later + 1 :]):
            if not _words_above_values(cells[start], cells[start + 1 :]) or later == start + 1:
                start = later
            break
    return lines[start], cells[start:]


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_title(rows: list[Row], width: int, used: int) -> bool:
    row, following = rows[:2]
    if row[0].startswith("#") and (len(row) not in (width, width + 1) or following[0][:1] == "#"):
        return True
    if any(map(is_number, row)):
        return False
    labels_unnamed = not row[0] and used == 2
    if 2 * _filled(row) <= used and not labels_unnamed and not all(map(is_value, row)):
        return True
    # A short line of words above another line of words is a title too.
    worded = not any(cell and is_value(cell) for cell in row + following)
    short = len(row) < width or width == 1
    return short and worded and len(rows) > 2 and (width > 1 or is_value(rows[-1][0]))


def _tops(first: Row, below: list[Row]) -> Row:
    """The cells of the first row that stand above numbers or truth values."""
    tops = []
    for top, *rest in zip_longest(first, *below, fillvalue=""):
        values = sum(is_number(cell) or cell.lower() in TRUTH for cell in rest)
        if top and values and values >= sum(not is_value(cell) for cell in rest):
            tops.append(top)
    return tops


def _words_above_values(first: Row, below: list[Row]) -> bool:
    tops = _tops(first, below)
    return 2 * sum(not is_value(top) for top in tops) > len(tops)


def _is_header(first: Row, below: list[Row]) -> bool:
    if below and _is_numbered(first, below):
        return True
    if tops := _tops(first, below):
        return 2 * sum(not is_value(top) for top in tops) > len(tops)
    # Among words alone, categories come again further down and names do not.
    columns = zip_longest(first, *(row for row in below if row != first), fillvalue="")
    again = [top in rest for top, *rest in columns if top and len({top, *rest}) <= len(rest)]
    names = [top for top in first if top]
    worded = 2 * sum(not is_value(name) for name in names) > len(names)
    return worded and not (again and 2 * sum(again) >= len(again))


def _is_numbered(first: Row, below: list[Row]) -> bool:
    """Whether the columns are named by rising whole numbers: positions, wavelengths or years."""
    start = next((place for place, cell in enumerate(first) if cell.isdecimal()), 0)
    names, named = first[start:], any(first[:start])
    if len(names) < 2 or not all(map(str.isdecimal, names)) or any(map(is_number, first[:start])):
        return False
    numbers, cells = list(map(int, names)), [cell for row in below for cell in row[start:] if cell]
    steps = set(np.diff(numbers).tolist())
    if steps == {1} and numbers[0] == 0 and not named:
        # As pandas writes them, unless such codes are the data.
        codes = names[-1] in cells and all(len(cell) == 1 for cell in cells)
        return len(names) > 4 or not codes
    if steps == {1} and numbers[0] < 2 and start and (len(names) > 4 or not named):
        return True
    if min(steps) < 1:
        return False
    if numbers[0] in _YEARS and numbers[-1] in _YEARS and len(steps) == 1 and len(below) > 1:
        return 2 * sum(cell.isdecimal() and int(cell) in _YEARS for cell in cells) < len(cells)
    dense = sum(not cell.isdecimal() for cell in cells) > 0.9 * len(cells)
    return len(names) > 2 and len(below) > 2 and dense
