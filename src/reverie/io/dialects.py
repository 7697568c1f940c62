"""How a text file divides into rows and cells."""

import csv
import io
import re
import statistics
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from reverie.io.cells import decimal_mark, is_number
from reverie.io.headers import HEAD_ROWS, Heading, Row, find_heading

_SEPARATORS = "\t;|, "
_HEAD_BYTES = 200_000
_MARK = re.compile(rb"[.,]\d")
_UNSPLIT = re.compile(r"[\t;|,]")


class Record(NamedTuple):
    line: int  # from 0
    end: int  # a quoted cell may run over several lines
    cells: Row


class Dialect(NamedTuple):
    separator: str
    decimal: str
    heading: Heading
    body_line: int
    body_byte: int
    head: list[Row]  # the first rows of data


def lines_of(contents: bytes) -> Iterator[str]:
    """The lines, with their ends as they are."""
    return io.TextIOWrapper(io.BytesIO(contents), "utf-8-sig", newline="")


def records(lines: Iterable[str], separator: str, start: int = 0) -> Iterator[Record]:
    """The rows that hold anything, from line ``start`` on."""
    lines = islice(lines, start, None)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = start
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Record(line, start + reader.line_num, cells)
            line = start + reader.line_num
    except csv.Error:
        raise ValueError(f"line {line + 1} has a quote that is never closed") from None


def find_dialect(contents: bytes) -> Dialect:
    """The dialect that the first lines show."""
    lines: list[str] = []
    size = 0
    for line in islice(lines_of(contents), HEAD_ROWS):
        if size > _HEAD_BYTES and len(lines) >= 10:
            break
        lines.append(line)
        size += len(line)
    if any("\0" in line for line in lines):
        raise ValueError("it is not UTF-8 text; save it as such")
    separator = max(_SEPARATORS, key=lambda candidate: _plausibility(lines, candidate))
    found = {record.line: record for record in records(lines, separator)}
    rows = {line: [cell.strip() for cell in record.cells] for line, record in found.items()}
    heading = find_heading(rows)
    start = found[heading.line].end if heading.names else heading.line
    head = [row for line, row in rows.items() if line >= start]
    one_name = separator == "," and not heading.names and len(rows.get(start - 1, [])) == 1
    if one_name and all(is_number(",".join(row)) for row in head):
        raise ValueError(
            f"line {start + 1} may be two numbers or one with a comma; "
            "name both columns, or save the numbers with a decimal point and no grouping"
        )
    cells = [cell for row in head for cell in row]
    if separator != "," and not any(is_number(c) and _MARK.search(c.encode()) for c in cells):
        cells += _marked_cells(contents[size:], separator)
    decimal = decimal_mark(cells, comma_likely=separator == ";")
    offset = len("".join(lines[:start]).encode()) + 3 * contents.startswith("\ufeff".encode())
    return Dialect(separator, decimal, heading, start, offset, head)


def _marked_cells(contents: bytes, separator: str) -> Iterator[str]:
    """Some cells that may show a decimal mark, for a file whose first rows have none."""
    if b"." not in contents and b"," not in contents:  # far quicker than the search
        return
    edges = re.compile(rf'[{separator}\t\r\n"]')
    for mark in islice(_MARK.finditer(contents), 10 * HEAD_ROWS):
        before = contents[max(mark.start() - 30, 0) : mark.start()].decode(errors="replace")
        after = contents[mark.start() : mark.start() + 30].decode(errors="replace")
        yield (edges.split(before)[-1] + edges.split(after)[0]).strip()


def _plausibility(lines: list[str], separator: str) -> tuple[bool, float]:
    """A separator should split most rows, and alike; leave numbers whole; and leave no other."""
    try:
        rows = [record.cells for record in records(lines, separator)]
    except ValueError:
        return False, -1
    cells = [cell.strip() for row in rows for cell in row[:50] if cell.strip()]
    if not cells:
        return separator != " ", 3  # nothing but this separator: an empty table
    widths = list(map(len, rows))
    alike = widths.count(statistics.mode(widths)) / len(rows)
    numbers = statistics.fmean(map(is_number, cells))
    clean = statistics.fmean(is_number(cell) or not _UNSPLIT.search(cell) for cell in cells)
    if separator == " ":  # it also stands between the words of one cell
        if numbers < 0.3 and not (alike == 1 and widths[0] > 2):
            return False, -1
        clean -= 0.25
    splits = 2 * sum(width > 1 for width in widths) >= len(rows) or min(widths[-2:]) > 1
    return splits, round(alike + numbers + clean, 2)
