"""Writing results by the file's kind."""

import math
from typing import IO, Any

import numpy as np

from reverie.io import kinds
from reverie.io.alignment import Alignment
from reverie.io.atomic import PathLike, check_writable
from reverie.io.containers import write_container
from reverie.io.documents import Documents
from reverie.io.extras import require
from reverie.io.fasta import write_fasta

_TEXT = (*kinds.DELIMITED, *kinds.FASTA, ".hapt")
_NUMBERS_ONLY = (*kinds.ARRAYS, ".hapt")
SUFFIXES = (*_TEXT, ".xlsx", *kinds.PARQUET, *kinds.ARRAYS)
_CHIEF = (".csv", ".tsv", ".xlsx", ".parquet", ".npy", ".npz", ".mat", ".h5", ".fasta", ".hapt")
_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_575, 16_384  # one more row is the header's


def check_output(path: PathLike | None, suffixes: tuple[str, ...] | None = SUFFIXES) -> None:
    """Fail now, and not after long work, if the result cannot be written there."""
    if path is None:
        return
    suffix = kinds.suffix(path)
    with kinds.naming("write", path):
        if suffixes and suffix not in suffixes:
            shown = [known for known in suffixes if known in _CHIEF or known not in SUFFIXES]
            raise ValueError(f"its name must end in {' or '.join(shown or suffixes)}")
        if suffixes and kinds.compression(path) and suffix not in _TEXT + kinds.BVH:
            raise ValueError(f"only text is compressed; leave out {kinds.compression(path)}")
    if suffixes and suffix in kinds.HDF5:
        require("h5py", "hdf5")
    check_writable(path)


def check_kind(path: PathLike | None, data: Any, n_rows: int | None = None) -> None:
    """Fail now if data like these, or ``n_rows`` rows of them, cannot go in this kind of file."""
    suffix = kinds.suffix(path) if path else ""
    with kinds.naming("write", path):
        if suffix in kinds.FASTA and not isinstance(data, Alignment):
            raise ValueError("only sequences go in such a file; write to .csv")
        if suffix == ".hapt" and isinstance(data, Alignment):
            raise ValueError("sequences are not haplotypes; write to .fasta")
        if suffix in _NUMBERS_ONLY and (text := _text_in(data)):
            raise ValueError(f"it holds only numbers, but {text} is text; write to .csv")
        if suffix == ".xlsx":
            rows = data.shape[0] if n_rows is None else n_rows
            columns = 2 if isinstance(data, Alignment) else math.prod(data.shape[1:])
            if rows > _EXCEL_ROWS or columns + _has_labels(data) > _EXCEL_COLUMNS:
                raise ValueError(
                    f"Excel holds {_EXCEL_ROWS:,} rows of {_EXCEL_COLUMNS:,} columns, "
                    f"not {rows:,} of {columns:,}; write to .csv or .parquet"
                )


def write(path: PathLike | None, data: Any) -> None:
    """Write an array, a sparse matrix, a frame, an alignment, texts or motion, atomically.

    With no path it goes to standard output, as CSV unless it is an alignment or motion.
    """
    if hasattr(data, "joints") and not kinds.is_frame(data):
        from reverie.io.bvh import write_bvh

        check_output(path, kinds.BVH)
        with kinds.naming("write", path), kinds.writing(path) as stream:
            return write_bvh(stream, data)
    check_output(path)
    data = _familiar(data)
    check_kind(path, data)
    suffix = kinds.suffix(path) if path else ".fasta" if isinstance(data, Alignment) else ".csv"
    with kinds.naming("write", path), kinds.writing(path) as stream:
        if suffix in kinds.FASTA:
            write_fasta(stream, data)
        elif suffix == ".npy":
            np.save(stream, _array(data), allow_pickle=False)
        elif suffix in kinds.CONTAINERS:
            write_container(stream, suffix, data if _is_sparse(data) else _array(data))
        else:
            _write_table(stream, suffix, _frame(data))
    return None


def _familiar(data: Any) -> Any:
    """Texts and other libraries' frames as pandas frames."""
    if isinstance(data, Documents):
        import pandas as pd

        return pd.DataFrame({"name": data.names, "text": data})
    return data.to_pandas() if hasattr(data, "to_pandas") else data


def separator_of(suffix: str) -> str:
    return "\t" if suffix in (".tsv", ".tab") else ","


def _is_sparse(data: Any) -> bool:
    return hasattr(data, "toarray")


def _has_labels(data: Any) -> bool:
    return kinds.is_frame(data) and not np.array_equal(data.index, np.arange(len(data)))


def _text_in(data: Any) -> str | None:
    if not kinds.is_frame(data):
        return None if isinstance(data, Alignment) or data.dtype.kind in "biuf" else "the array"
    for name, column in data.select_dtypes(exclude=["number", "bool"]).items():
        if np.asarray(column.dropna().tolist()).dtype.kind not in "biuf":
            return f"column {name!r}"
    return None


def _array(data: Any) -> np.ndarray:
    if isinstance(data, Alignment):
        return data.codes
    if not kinds.is_frame(data):
        return data.toarray() if _is_sparse(data) else np.asarray(data)
    array = data.to_numpy()
    return data.astype(float).to_numpy() if array.dtype.kind == "O" else array


def _frame(data: Any) -> Any:
    import pandas as pd

    if isinstance(data, Alignment):
        return pd.DataFrame(data.records(), columns=["name", "sequence"])
    if kinds.is_frame(data):
        return data
    return pd.DataFrame(_array(data).reshape(data.shape[0], math.prod(data.shape[1:])))


def _write_table(stream: IO[bytes], suffix: str, frame: Any) -> None:
    if suffix == ".hapt":
        from reverie.io.haplotypes import write_haplotypes

        return write_haplotypes(stream, frame)
    if suffix in kinds.PARQUET:  # a column there has one type
        mixed = [name for name, column in frame.items() if _is_mixed(column)]
        return frame.astype(dict.fromkeys(mixed, "str")).to_parquet(stream)
    header = list(frame.columns) != list(range(frame.shape[1]))
    if _has_labels(frame):
        # With no header to mark them, row labels would be read back as data.
        names = [name or "" for name in frame.index.names]
        frame, header = frame.reset_index(names=names, allow_duplicates=True), True
    if suffix == ".xlsx":
        from reverie.io.workbooks import write_workbook

        return write_workbook(stream, frame, header=header)
    return _write_delimited(stream, frame, separator_of(suffix), header=header)


def _is_mixed(column: Any) -> bool:
    return column.dtype == object and 0 < column.dropna().map(type).eq(str).mean() < 1


def _write_delimited(stream: IO[bytes], frame: Any, separator: str, *, header: bool) -> None:
    from reverie.io.cells import escaped

    frame = frame.rename(columns=escaped)
    for place in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]):
        column = frame.iloc[:, place]
        if any(escaped(cell) is not cell for cell in column.unique()):
            frame.isetitem(place, column.astype(object).map(escaped))
    gap = "NaN" if frame.isna().all(axis=1).any() else ""  # an empty line is no row when read
    frame.to_csv(
        stream,
        sep=separator,
        na_rep=gap,
        header=header,
        index=False,
        lineterminator="\n",
        mode="wb",
    )
