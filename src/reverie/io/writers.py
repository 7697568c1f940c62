"""Writing results by the file's kind."""

import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

from reverie.io.atomic import PathLike, check_writable, replacing

SUFFIXES = (".csv", ".tsv", ".npy", ".npz")
_FORMULA = re.compile(r"^(?=[=+\-@])")


def check_output(path: PathLike | None, suffixes: tuple[str, ...] | None = SUFFIXES) -> None:
    """Fail now, and not after long work, if the result cannot be written there."""
    if path is None:
        return
    if suffixes and Path(path).suffix.lower() not in suffixes:
        raise ValueError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    check_writable(path)


def write(path: PathLike | None, data: Any) -> None:
    """Write an array or a pandas frame, to standard output as CSV if there is no path."""
    check_output(path)
    if path is None:
        _write_text(sys.stdout, data, ",")
        return
    suffix = Path(path).suffix.lower()
    with replacing(path) as stream:
        if suffix == ".npy":
            np.save(stream, np.asarray(data), allow_pickle=False)
        elif suffix == ".npz":
            np.savez_compressed(stream, data=np.asarray(data))
        else:
            _write_text(stream, data, "\t" if suffix == ".tsv" else ",")


def _write_text(stream: Any, data: Any, separator: str) -> None:
    import pandas as pd

    named = isinstance(data, pd.DataFrame)
    frame = data if named else pd.DataFrame(data.reshape(len(data), -1))
    labelled = not frame.index.equals(pd.RangeIndex(len(frame)))
    frame = frame.rename(columns=_as_text, index=_as_text if labelled else None)
    frame.to_csv(stream, sep=separator, header=named, index=labelled, lineterminator="\n")


def _as_text(label: object) -> object:
    """A label that a spreadsheet will not take for a formula. `read_table` undoes this."""
    return _FORMULA.sub("'", label) if isinstance(label, str) else label
