"""Reading and writing spreadsheets."""

import datetime
import math
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from reverie.io.cells import decimal_mark, typed
from reverie.io.headers import (
    HEAD_ROWS,
    Heading,
    ends_in_total,
    find_heading,
    labelled,
    used_columns,
)
from reverie.io.tables import noting_empty

_LONGEST_TEXT = 32_767


class Sheet(NamedTuple):
    name: str
    heading: Heading
    columns: pd.DataFrame  # rows and columns are labelled by their places in the sheet, from 0


def read_workbook(stream: IO[bytes], key: str | None) -> pd.DataFrame | np.ndarray:
    """The table in the sheet named ``key``, or else in the first that has one."""
    sheet = read_sheet(stream, key)
    table, lines = (
        labelled(sheet.columns.reset_index(drop=True), sheet.heading),
        sheet.columns.index,
    )
    return noting_empty(table, next(iter(lines[:-1][np.diff(lines) > 1] + 2), None))


def read_sheet(stream: IO[bytes], key: str | None) -> Sheet:
    try:
        name, grid = _choose(CalamineWorkbook.from_filelike(stream), key)
    except CalamineError as error:
        raise ValueError(f"it does not open as a workbook ({error})") from error
    rows = {line: row for line, row in enumerate(grid) if any(map(_text, row))}
    head = {line: list(map(_text, row)) for line, row in islice(rows.items(), HEAD_ROWS)}
    heading = find_heading(head)
    first, *below = (rows[line] for line in head if line >= heading.line)
    # Unlike text, a sheet tells the name "2019" from the number.
    if _share_of_text([first]) == 1 and below and _share_of_text(below) < 0.5:
        heading = find_heading(head, headed=True)
    start = heading.line + bool(heading.names)
    body = {line: row for line, row in rows.items() if line >= start}
    texts = (cell for row in islice(body.values(), HEAD_ROWS) for cell in row)
    decimal = decimal_mark(cell.strip() for cell in texts if isinstance(cell, str))
    frame = _columns(body, heading, decimal)
    if ends_in_total(frame):
        body.popitem()
        frame = _columns(body, heading, decimal)
    return Sheet(name, heading, used_columns(frame, heading))


def _columns(body: dict[int, list[Any]], heading: Heading, decimal: str) -> pd.DataFrame:
    columns = {
        place: typed([_text(cell, decimal) for cell in cells], decimal)
        for place, cells in enumerate(zip(*body.values(), strict=True))
        if heading.names or any(cell != "" for cell in cells)
    }
    return pd.DataFrame(columns).set_axis(list(body))


def write_workbook(stream: IO[bytes], frame: pd.DataFrame, *, header: bool) -> None:
    """One sheet, in which no text becomes a formula."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    rows = [list(map(str, frame.columns))] * header + rows
    for number, row in enumerate(rows, 1):
        for text in (cell for cell in row if isinstance(cell, str)):
            if len(text) > _LONGEST_TEXT or ILLEGAL_CHARACTERS_RE.search(text):
                raise ValueError(f"Excel cannot hold the text {text[:20]!r} in row {number}")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("data")

    def cell(value: Any) -> Any:
        if isinstance(value, int | float) and (math.isinf(value) or _is_long(value)):
            value = str(value)
        if not (isinstance(value, str) and value.startswith(tuple("=+-@#"))):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type, text.quotePrefix = "s", True
        return text

    for row in rows:
        # An empty row would be no row at all when read.
        sheet.append(list(map(cell, row if any(v is not None for v in row) else ["NaN"])))
    book.save(stream)


def _is_long(number: float) -> bool:
    return isinstance(number, int) and abs(number) >= 10**15


def _choose(book: CalamineWorkbook, key: str | None) -> tuple[str, list[list[Any]]]:
    if key is None:
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        # A sheet of one row or column before a wider one holds notes.
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown]
        sheet = max(sheets, key=lambda s: (min(s.height, s.width, 2), s.width == 1 and s.height))
    elif key in book.sheet_names:
        sheet = book.get_sheet_by_name(key, load_merged_cells=False)
    else:
        raise ValueError(f"choose one of its sheets by key (--key): {', '.join(book.sheet_names)}")
    return sheet.name, sheet.to_python(skip_empty_area=False)


def _share_of_text(rows: list[list[Any]]) -> float:
    cells = [cell for row in rows for cell in row if cell != ""]
    return sum(isinstance(cell, str) for cell in cells) / len(cells)


def _text(cell: Any, decimal: str = ".") -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        cell = cell.date()
    return str(cell).strip()
