"""Where a table begins among rows of cells, and what its columns are called."""

import re
import statistics
from collections import Counter
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from reverie.io.cells import TRUTH, is_number, is_value, unescaped

HEAD_ROWS = 100
_TOTAL = re.compile(r"(grand )?(total[es]?|totaal|sum(me|a)?|somme|gesamt):?", re.IGNORECASE)
_YEARS = range(1800, 2200)

Row = list[str]


class Heading(NamedTuple):
    line: int  # the last of the header, or else the first of the data; from 0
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
    if _is_units(below[0], below[1:]):
        line = min(later for later in rows if later > line)
    return Heading(line, len(names), [name.replace("\N{NO-BREAK SPACE}", " ") for name in names])


def ends_in_total(frame: pd.DataFrame) -> bool:
    """Whether the last row says that it is the sum of the others, and is."""
    labels = frame.iloc[-1, :3]
    if len(frame) < 3 or not any(isinstance(c, str) and _TOTAL.fullmatch(c) for c in labels):
        return False
    numbers = frame.select_dtypes("number")
    sums = numbers.iloc[:-1].sum()
    return bool((np.isclose(sums, numbers.iloc[-1], rtol=1e-3) & (sums != 0)).any())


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
        if _filled(cells[later - 1]) + (not cells[later - 1][0]) >= used:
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
    if any(map(is_number, row)) or (row[0] and any(row[0] == later[0] for later in rows[2:])):
        return False  # a row of data with gaps
    labels_unnamed = not row[0] and used == 2
    if 2 * _filled(row) <= used and not labels_unnamed and not all(map(is_value, row)):
        return True
    # A short line of words above another line of words is a title too.
    worded = not any(cell and is_value(cell) for cell in row + following)
    short = len(row) < width or width == 1
    return short and worded and len(rows) > 2 and (width > 1 or is_value(rows[-1][0]))


def _is_units(row: Row, below: list[Row]) -> bool:
    """Whether the row holds only words, and only above numbers."""
    words = [cell for cell in row if not is_value(cell)]
    digits = any(cell[:1].isdecimal() or is_number(cell) for cell in row)
    above_numbers = [top for top in _tops(row, below) if not is_value(top)]
    return len(row) > 1 and bool(words) and not digits and words == above_numbers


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
