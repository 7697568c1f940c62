"""Delimited text, as people and spreadsheets write it."""

import csv
import re
import statistics
import unicodedata
import warnings
from collections import Counter
from itertools import islice
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd

_HEAD_LINES = 100
_SEPARATORS = "\t;|, "
_GROUPING = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=.?\d)([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, group in _GROUPING.items()
}
_MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "")
_ESCAPED_FORMULA = re.compile(r"^'(?=[=+\-@])")


class _Layout(NamedTuple):
    separator: str
    decimal: str
    first_line: int
    width: int
    names: list[str] | None


def read_table(stream: TextIO) -> pd.DataFrame | np.ndarray:
    """A frame if the text has a header or any words in it, else an array."""
    layout = _layout(list(islice(stream, _HEAD_LINES)))
    stream.seek(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `_numbers` settles mixed columns
        warnings.simplefilter("error", pd.errors.ParserWarning)  # cells would be dropped
        try:
            frame = pd.read_csv(
                stream,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal=layout.decimal,
                skiprows=layout.first_line,
                names=range(layout.width),
                index_col=False,
                skipinitialspace=True,
                keep_default_na=False,  # a row of NA is data, but an empty row is not
                na_values=[""],
            )
        except pd.errors.ParserWarning:
            raise ValueError(f"line {layout.first_line + 1} has too many cells") from None
    frame = frame.dropna(how="all").reset_index(drop=True)
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        frame[column] = _numbers(frame[column], layout.decimal)
    names = layout.names or [""] * layout.width
    while len(names) > 1 and not names[-1] and frame[len(names) - 1].isna().all():
        del frame[len(names) - 1], names[-1]  # left by a separator at the end of each line
    if layout.names is None:
        return frame if frame.select_dtypes(exclude=["number", "bool"]).size else _array(frame)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"more than one column is named {repeated[0]!r}")
    frame.columns = names
    # pandas and R write row labels as a first column with no name.
    return frame if names[0] else frame.set_index("").rename_axis(None).rename(index=_unescaped)


def _unescaped(label: Any) -> Any:
    return _ESCAPED_FORMULA.sub("", label) if isinstance(label, str) else label


def _array(frame: pd.DataFrame) -> np.ndarray:
    return np.ascontiguousarray(frame.to_numpy(np.result_type(*frame.dtypes)))


def _layout(lines: list[str]) -> _Layout:
    separator = max(_SEPARATORS, key=lambda candidate: _plausibility(_cells(lines, candidate)))
    rows = _cells(lines, separator)
    if not rows:
        raise ValueError("the file is empty")
    width = statistics.mode(len(row) for row in reversed(rows.values()))
    line, body = _below_titles(rows, width)
    first, *below = body
    headed = _is_header(first, below)
    decimal = _decimal_mark(
        [cell for row in (below if headed else body) for cell in row], separator
    )
    if headed:
        names = _names(first, below, width, line)
        return _Layout(separator, decimal, line + 1, len(names), names)
    one_name = separator == "," and len(rows.get(line - 1, [])) == 1
    if one_name and all(_is_number(",".join(row)) for row in body):
        raise ValueError(
            f"line {line + 1} may be two numbers or one with a comma; "
            "name both columns, or save the numbers with a decimal point and no grouping"
        )
    return _Layout(separator, decimal, line, width, None)


def _below_titles(rows: dict[int, list[str]], width: int) -> tuple[int, list[list[str]]]:
    """The line on which the table begins, and its rows."""
    lines = [line for line, row in rows.items() if not _is_title(row, width)] or list(rows)
    # A short line of words above another line of words is a title too.
    while len(lines) > 2 and len(rows[lines[0]]) < max(width, 2):
        if _has_values(rows[lines[0]] + rows[lines[1]]):
            break
        del lines[0]
    return lines[0], [rows[line] for line in lines]


def _names(header: list[str], below: list[list[str]], width: int, line: int) -> list[str]:
    if not below:
        raise ValueError("there is a header but no data")
    names = list(map(_unescaped, header))
    names[0] = names[0].removeprefix("# ")  # as `numpy.savetxt` writes a header
    if names[0] == "#" and len(names) > width:
        del names[0]
    if any(any(row[len(names) : width]) for row in below):
        raise ValueError(f"line {line + 1} names {len(names)} columns, but the rows have {width}")
    return _padded(names, width)


def _padded(names: list[str], width: int) -> list[str]:
    return names + [""] * (width - len(names))


def _cells(lines: list[str], separator: str) -> dict[int, list[str]]:
    """The rows that hold anything, by line."""
    lines = [line.strip(" \r\n") for line in lines]
    rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines)
    tidy = ([cell.strip() for cell in row] for row in rows)
    return {line: row for line, row in enumerate(tidy) if any(row)}


def _plausibility(rows: dict[int, list[str]]) -> tuple[bool, float]:
    """A separator should split most rows, and leave numbers whole."""
    split = [len(row) > 1 for row in rows.values()]
    cells = [cell for row in rows.values() for cell in row[:50] if cell]
    numbers = sum(map(_is_number, cells)) / max(len(cells), 1)
    return 2 * sum(split) > len(split), round(numbers, 1)


def _is_title(row: list[str], width: int) -> bool:
    filled = [cell for cell in row if cell]
    remark = row[0].startswith("#") and len(row) not in (width, width + 1)
    return remark or (
        2 * len(filled) <= width and not any(map(_is_number, filled)) and bool(row[0])
    )


def _has_values(row: list[str]) -> bool:
    return any(_is_number(cell) or cell.lower() in ("true", "false", "na", "nan") for cell in row)


def _is_numbered(first: list[str], below: list[list[str]]) -> bool:
    """Whether the columns are named by rising whole numbers: positions, wavelengths or years."""
    names = first[1:] if not first[0] else first
    if len(names) < 2 or not all(map(str.isdecimal, names)):
        return False
    numbers, cells = list(map(int, names)), [cell for row in below for cell in row if cell]
    whole = all(cell.lstrip("-").isdecimal() for cell in cells)
    if numbers == list(range(len(names))):  # as pandas writes them, unless such codes are the data
        codes = whole and names[-1] in cells and max(map(len, cells)) == 1
        return len(names) > 4 or not codes
    dense = sum(not cell.isdecimal() for cell in cells) > 0.9 * len(cells)
    return len(names) > 2 and numbers == sorted(set(numbers)) and len(below) > 2 and dense


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    if below and _is_numbered(first, below):
        return True
    columns = zip(first, *(_padded(row, len(first)) for row in below), strict=False)
    numeric = [top for top, *rest in columns if top and any(map(_is_number, rest))]
    tops = [top for top in numeric or first if top]
    return 2 * sum(not _has_values([top]) for top in tops) > len(tops)


def _decimal_mark(cells: list[str], separator: str) -> str:
    fits = {cell: [m for m in _NUMBER if _NUMBER[m].fullmatch(_plain(cell))] for cell in set(cells)}
    certain = Counter(marks[0] for marks in fits.values() if len(marks) == 1)
    if certain:
        return certain.most_common(1)[0][0]
    marks = {",", "."} if separator == ";" else {","}  # semicolons hint at a decimal comma
    if doubtful := [cell for cell in cells if fits[cell] and marks & set(cell)]:
        raise ValueError(
            f"{doubtful[0]!r} may have a decimal mark or a thousands mark; "
            "save the file with commas between cells, decimal points and no grouping"
        )
    return "."


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip()


def _is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_plain(cell)) for pattern in _NUMBER.values())


def _numbers(column: pd.Series, decimal: str) -> pd.Series:
    """The column with each cell that spells a number turned into one."""
    grouping = str.maketrans(decimal, ".", f"{_GROUPING[decimal]} '")

    def parse(cell: object) -> object:
        if isinstance(cell, str) and _NUMBER[decimal].fullmatch(text := _plain(cell)):
            return float(text.translate(grouping))
        return np.nan if isinstance(cell, str) and cell.strip().lower() in _MISSING else cell

    return column.astype(object).map(parse).infer_objects()
