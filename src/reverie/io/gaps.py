"""Writing a file again with its gaps filled, and all else as it was."""

import csv
import io
import re
from collections import defaultdict
from typing import IO, Any

import numpy as np
import pandas as pd

from reverie.io import kinds
from reverie.io.atomic import PathLike
from reverie.io.cells import TRUTH, escaped
from reverie.io.containers import read_container, replace_array
from reverie.io.dialects import find_dialect, lines_of, records
from reverie.io.haplotypes import read_alleles
from reverie.io.tables import read_columns
from reverie.io.workbooks import read_sheet
from reverie.io.writers import check_output, separator_of, write

_QUOTED = r'"(?:[^"]|"")*"'


def write_filled(
    source: PathLike, output: PathLike | None, filled: Any, key: str | None = None
) -> None:
    """Write ``filled``, which is what `read` gave for ``source`` with some gaps filled.

    If the output is the same kind of file, it is a copy in which only those cells differ.
    """
    with kinds.naming("read", source), kinds.reading(source) as (stream, suffix):
        target = kinds.suffix(output) if output else None
        text = suffix in kinds.DELIMITED and target in (*kinds.DELIMITED, None)
        text |= suffix in kinds.HAPLOTYPES and target in (suffix, None)
        arrays = isinstance(filled, np.ndarray) and (
            (suffix == target and suffix in kinds.CONTAINERS) or {suffix, target} <= {*kinds.HDF5}
        )
        sheet = suffix == target and suffix in (".xlsx", ".xlsm")
        # Held in memory, since the output may take the source's place.
        contents = stream.read() if text or arrays or sheet else None
    if contents is None:
        write(output, filled)
        return
    check_output(output, None if text else (target or "",))
    with kinds.naming("write", output), kinds.writing(output) as stream:
        if arrays:
            name, old = read_container(io.BytesIO(contents), suffix, key)
            new = np.where(pd.isna(old), filled.reshape(old.shape), old).astype(old.dtype)
            replace_array(io.BytesIO(contents), stream, suffix, name, new)
        elif sheet:
            _fill_sheet(contents, stream, filled, key)
        elif suffix in kinds.HAPLOTYPES:
            stream.write(_fill_haplotypes(contents, suffix, filled))
        else:
            stream.write(_fill_table(contents, filled, None if target == suffix else target))


def _changes(old: pd.DataFrame, filled: Any) -> dict[int, dict[int, Any]]:
    """The new values, by the labels of the rows and columns of ``old``."""
    new = pd.DataFrame(filled)
    if len(new) != len(old) or old.shape[1] - new.shape[1] not in (0, 1):
        raise ValueError(f"the filled table has shape {new.shape}, but the file's has {old.shape}")
    old = old.iloc[:, old.shape[1] - new.shape[1] :]  # without the row labels
    changed = old.isna().to_numpy() & new.notna().to_numpy()
    changes: dict[int, dict[int, Any]] = defaultdict(dict)
    for column in np.flatnonzero(changed.any(0)):
        rows = np.flatnonzero(changed[:, column])
        values = new.iloc[rows, column].to_numpy()
        if old.dtypes.iloc[column] == "boolean":
            values = values.astype(bool)
        for row, value in zip(old.index[rows].tolist(), values, strict=True):
            changes[row][int(old.columns[column])] = _plain(value)
    return changes


def _plain(value: Any) -> str | bool | float:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if not isinstance(value, int | float | np.number):
        return str(value)
    number = float(str(value))  # by way of text, so that a float32 gains no false digits
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _fill_sheet(contents: bytes, stream: IO[bytes], filled: Any, key: str | None) -> None:
    from reverie.io.workbook_edits import edit_workbook  # openpyxl is slow to import

    sheet = read_sheet(io.BytesIO(contents), key)
    edit_workbook(io.BytesIO(contents), stream, sheet.name, _changes(sheet.columns, filled))


def _fill_haplotypes(contents: bytes, suffix: str, filled: Any) -> bytes:
    alleles, _, transposed = read_alleles(contents, suffix)
    lines = list(lines_of(contents))
    for line, values in _changes(alleles, filled.T if transposed else filled).items():
        texts = {place: str(round(value)) for place, value in values.items()}
        lines[line] = _replaced(lines[line], " ", texts)
    return _encoded(lines, contents)


def _fill_table(contents: bytes, filled: Any, new_suffix: str | None) -> bytes:
    dialect = find_dialect(contents)
    separator, lines = dialect.separator, list(lines_of(contents))
    old = read_columns(contents, dialect)
    changes = _changes(old, filled)
    truths: dict[int, dict[bool, str]] = {
        place: {} for place, dtype in old.dtypes.items() if dtype == "boolean"
    }
    spans = []
    for line, end, cells in records(lines, separator, dialect.body_line):
        spans.append((line, end))
        for place, spellings in truths.items():
            if (cell := "".join(cells[place : place + 1]).strip()).lower() in TRUTH:
                spellings.setdefault(TRUTH[cell.lower()], cell)

    def spelt(place: int, value: str | bool | float) -> str:
        if isinstance(value, bool):
            return _truth(value, truths.get(place, {}))
        return (
            escaped(value) if isinstance(value, str) else str(value).replace(".", dialect.decimal)
        )

    for row, values in changes.items():
        line, end = spans[row]
        texts = {place: spelt(place, value) for place, value in values.items()}
        record = _replaced("".join(lines[line:end]), separator, texts)
        lines[line:end] = [record] + [""] * (end - line - 1)
    # A .tsv file must have tabs, and a .csv file must not.
    if new_suffix in (".csv", ".tsv") and separator not in {".csv": ",;", ".tsv": "\t"}[new_suffix]:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator_of(new_suffix), lineterminator="\n")
        writer.writerows(record.cells for record in records(lines, separator))
        lines = [text.getvalue()]
    return _encoded(lines, contents)


def _truth(value: bool, spellings: dict[bool, str]) -> str:
    other = spellings.get(not value, "True")
    case = str.upper if other.isupper() else str.lower if other.islower() else str.title
    return spellings.get(value, case(str(value)))


def _replaced(record: str, separator: str, texts: dict[int, str]) -> str:
    """One row of a text file with new cells in some places, padded and quoted as the old were."""
    row = record.rstrip("\r\n")
    if separator == " ":
        pattern = rf"(?P<cell>{_QUOTED}\S*|\S+)"
    else:
        rest = f"[^{separator}]"
        pattern = (
            rf"(?:^|(?<=[{separator}])) *(?P<cell>(?:{_QUOTED})?{rest}*?) *(?:[{separator}]|\Z)"
        )
    spans = [match.span("cell") for match in re.finditer(pattern, row)]
    pieces, done = [], 0
    for place, text in sorted(texts.items()):
        start, stop = spans[place]
        if row.startswith('"', start) or set(text) & {separator, '"', "\n", "\r"}:
            text = '"' + text.replace('"', '""') + '"'
        pieces += [record[done:start], text]
        done = stop
    return "".join(pieces) + record[done:]


def _encoded(lines: list[str], original: bytes) -> bytes:
    return "".join(lines).encode("utf-8-sig" if original.startswith(b"\xef\xbb\xbf") else "utf-8")
