"""Delimited text, as people and spreadsheets write it."""

import io
import re
import warnings
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reverie.io.cells import IDENTIFIER, MISSING, is_number, typed
from reverie.io.dialects import Dialect, find_dialect, lines_of, records
from reverie.io.headers import ends_in_total, labelled, used_columns


def read_table(contents: bytes) -> pd.DataFrame | np.ndarray:
    """A frame if the text has a header or any words in it, else an array."""
    dialect = find_dialect(contents)
    table = labelled(read_columns(contents, dialect), dialect.heading)
    body, marks = contents[dialect.body_byte :], f'{dialect.separator}"'.strip().encode()
    end = len(body.rstrip(marks + b" \r\n"))
    found = re.compile(b"\n[%b]+\r?\n" % re.escape(marks)).search(body, 0, end)
    line = found and dialect.body_line + body.count(b"\n", 0, found.start()) + 2
    return noting_empty(table, line)


def noting_empty(table: Any, line: Any) -> Any:
    """A row of empty cells is left out. In a series it may be a missing frame, so it is noted."""
    if line and isinstance(table, pd.DataFrame):
        table.attrs["empty_line"] = int(line)
    return table


def read_columns(contents: bytes, dialect: Dialect) -> pd.DataFrame:
    """A row for each record below the header, and columns labelled by their places."""
    body = contents[dialect.body_byte :]
    try:
        frame = _parse(body, dialect)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if "EOF inside string" in str(error):
            *_, last = records(lines_of(contents), dialect.separator, dialect.body_line)
            raise ValueError(f"line {last.line + 1} has a quote that is never closed") from None
        frame = None
    if frame is None or _may_be_ragged(frame, body, dialect):
        rows = _full_rows(contents, dialect)
        if frame is None or len(rows) != len(frame):
            frame = _parse(b"".join(rows), dialect)
    if ends_in_total(frame):
        frame = _parse(b"".join(_full_rows(contents, dialect)[:-1]), dialect)
    return used_columns(frame, dialect.heading)


def _parse(body: bytes, dialect: Dialect) -> pd.DataFrame:
    """Plain numbers by pandas, for speed, and all other columns by `typed`."""
    places = range(dialect.heading.width)
    heads = zip(places, zip_longest(*dialect.head, fillvalue=""), strict=False)
    texts = {place for place, cells in heads if not all(map(_is_plain, set(cells)))}
    frame = _read_csv(
        body,
        dialect,
        dtype=dict.fromkeys(texts, object),
        na_values={place: MISSING for place in places if place not in texts} if texts else MISSING,
    )
    others = {place: dtype.kind for place, dtype in frame.dtypes.items() if place not in texts}
    # Below the first rows a column may hold words or identifiers, whose spelling is then needed.
    again = [place for place, kind in others.items() if kind not in "if"]
    if others and _has_identifier(body, dialect.separator):
        numbers = frame[[place for place, kind in others.items() if kind in "if"]].fillna(0)
        again += list(numbers.columns[(numbers == numbers.round()).all()])
    spelt = {place: frame[place].fillna("") for place in texts}
    if again:
        spelt |= _read_csv(body, dialect, dtype=object, na_filter=False, usecols=again).items()
    if not spelt:
        return frame
    columns = {place: typed(cells, dialect.decimal) for place, cells in spelt.items()}
    return pd.DataFrame(dict(frame.items()) | columns)


def _is_plain(cell: str) -> bool:
    return cell in MISSING or (is_number(cell) and not re.fullmatch(IDENTIFIER, cell))


def _has_identifier(body: bytes, separator: str) -> bool:
    edge = rf'[{separator}\s"]'
    pattern = f"(^|{edge}){IDENTIFIER}({edge}|$)"
    return pc.match_substring_regex(pa.scalar(body, pa.large_binary()), pattern).as_py()


def _read_csv(body: bytes, dialect: Dialect, **options: Any) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
        warnings.simplefilter("error", pd.errors.ParserWarning)  # cells would be dropped
        return pd.read_csv(
            io.BytesIO(body),
            sep=r"\s+" if dialect.separator == " " else dialect.separator,
            decimal=dialect.decimal,
            names=range(dialect.heading.width),
            index_col=False,
            skipinitialspace=True,
            keep_default_na=False,
            **options,
        )


def _may_be_ragged(frame: pd.DataFrame, body: bytes, dialect: Dialect) -> bool:
    """pandas pads short rows and keeps empty ones; either leaves a gap in the last column."""
    gaps = frame.iloc[:, -1].isna()
    if not gaps.any():
        return False
    if b'"' in body or dialect.separator == " " or frame[gaps].isna().all(axis=1).any():
        return True
    alike = all(len(row) == frame.shape[1] for row in dialect.head)
    return not alike or body.count(dialect.separator.encode()) != frame.size - len(frame)


def _full_rows(contents: bytes, dialect: Dialect) -> list[bytes]:
    """The rows that hold anything, without separators to spare. Refuses ragged rows."""
    lines, width = list(lines_of(contents)), dialect.heading.width
    heads = [dialect.heading.names] if dialect.heading.names else dialect.head
    least = 1 + max(place for row in heads for place, cell in enumerate(row[:width]) if cell)
    rows = []
    for line, end, cells in records(lines, dialect.separator, dialect.body_line):
        if len(cells) < least or any(map(str.strip, cells[width:])):
            count = f"{len(cells)} cell{'s' * (len(cells) > 1)}"
            raise ValueError(f"line {line + 1} has {count} where the table has {least}")
        row = "".join(lines[line:end]).rstrip("\r\n")
        row = row.rsplit(dialect.separator, max(len(cells) - width, 0))[0]
        rows.append(f"{row}\n".encode())
    return rows
