"""Reading data files by their kind."""

import csv
import gzip
import math
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np

from reverie.io.atomic import PathLike

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_TABLES = (".csv", ".tsv", ".txt")


def read(path: PathLike, *, key: str | None = None) -> Any:
    """Read a data file: ``.npy``, ``.npz``, IDX, or delimited text. The last two may be gzipped.

    Parameters
    ----------
    path : str or path
        The file.
    key : str, optional
        Which array to take from a ``.npz`` file that holds several.

    Returns
    -------
    numpy.ndarray or pandas.DataFrame
        A frame for text with a header, else an array. A ``.npy`` file is memory-mapped.
    """
    path = Path(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if key is not None and suffix != ".npz":
            raise ValueError("only a .npz file has arrays to choose by key")
        if suffix in (".npy", ".npz"):
            return _read_numpy(path, key)
        if suffix in _TABLES:
            from reverie.io.tables import read_table  # pandas is slow to import

            with _open(path, "rt", encoding="utf-8-sig") as text:
                return read_table(text)
        with _open(path, "rb") as stream:
            return _read_idx(stream)
    except UnicodeDecodeError:
        raise ValueError(f"Cannot read {path}: it is not UTF-8 text; save it as such.") from None
    except (ValueError, EOFError, csv.Error, zlib.error, zipfile.BadZipFile) as error:
        raise ValueError(f"Cannot read {path}: {str(error).strip().rstrip('.')}.") from error
    except OSError as error:
        raise type(error)(f"Cannot read {path}: {error.strerror or error}.") from error


def _open(path: Path, mode: str, **options: Any) -> Any:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, mode, **options)


def _read_numpy(path: Path, key: str | None) -> np.ndarray:
    with path.open("rb") as stream:
        if not stream.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise ValueError("it is not a NumPy file")
    contents = np.load(path, mmap_mode="c", allow_pickle=False)
    if isinstance(contents, np.ndarray):
        return np.asarray(contents)
    with contents:
        if key is None and len(contents.files) == 1:
            key = contents.files[0]
        if key not in contents.files:
            raise ValueError(
                f"choose one of its arrays by key (--key): {', '.join(contents.files)}"
            )
        return contents[key]


def _read_idx(stream: IO[bytes]) -> np.ndarray:
    magic = stream.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES:
        raise ValueError(f"it is not .npy, .npz, IDX or delimited text ({', '.join(_TABLES)})")
    dtype = np.dtype(_IDX_TYPES[magic[2]])
    shape = np.frombuffer(stream.read(4 * magic[3]), ">u4").tolist()
    contents = stream.read()
    if len(shape) != magic[3] or len(contents) != math.prod(shape) * dtype.itemsize:
        raise ValueError(f"its size does not match the shape {tuple(shape)}; is it truncated?")
    return np.frombuffer(contents, dtype).reshape(shape).astype(dtype.newbyteorder("="))
