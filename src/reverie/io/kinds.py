"""What a file's name says about its kind and its compression."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from reverie.io.atomic import PathLike, replacing

DELIMITED = (".csv", ".tsv", ".txt", ".tab", ".dat", ".data")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
HDF5 = (".h5", ".hdf5")
CONTAINERS = (".npz", ".mat", *HDF5)
ARRAYS = (".npy", *CONTAINERS)
FASTA = (".fasta", ".fa", ".fas", ".faa", ".fna", ".afa", ".a2m", ".a3m")
BVH = (".bvh",)
HAPLOTYPES = (".hapt", ".hap", ".haps")

_CODECS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_FAULTS = (ValueError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns")


def compression(path: PathLike) -> str:
    """The suffix that names the file's compression, if any does."""
    last = Path(path).suffix.lower()
    return last if last in (*_CODECS, ".zip") else ""


def suffix(path: PathLike) -> str:
    """The suffix that names the file's kind: ``.csv`` for ``DATA.CSV.GZ``."""
    return Path(Path(path).name.lower().removesuffix(compression(path))).suffix


@contextmanager
def reading(path: PathLike) -> Iterator[tuple[IO[bytes], str]]:
    """A file's uncompressed bytes, and the suffix of its kind."""
    if compression(path) != ".zip":
        codec = _CODECS.get(compression(path), io)
        with codec.open(path, "rb") as stream:
            yield stream, suffix(path)
        return
    with zipfile.ZipFile(path) as archive:
        files = [name for name in archive.namelist() if not name.endswith("/")]
        files = [name for name in files if not Path(name).name.startswith(".")]
        if len(files) != 1:
            raise ValueError(f"it holds {len(files)} files, not one; unpack it first")
        with archive.open(files[0]) as stream:
            yield stream, suffix(files[0]) or suffix(path)


@contextmanager
def writing(path: PathLike | None) -> Iterator[Any]:
    """A binary stream to standard output, or to a file that is compressed as its name says."""
    if path is None:
        held = io.BytesIO()
        yield held
        sys.stdout.flush()
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(held.getbuffer())
        else:  # a notebook
            sys.stdout.write(held.getvalue().decode())
        return
    with replacing(path) as stream:
        if compression(path) == ".zip":
            with (
                zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive,
                archive.open(Path(path).stem, "w", force_zip64=True) as member,
            ):
                yield member
        elif compression(path) == ".gz":  # or else the draft's name would be recorded
            with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                yield packed
        elif compression(path):
            with _CODECS[compression(path)].open(stream, "wb") as packed:
                yield packed
        else:
            yield stream


@contextmanager
def naming(action: str, path: PathLike | None) -> Iterator[None]:
    """Begin the message of each fault in the block with ``Cannot <action> <path>``."""
    start = f"Cannot {action} {path or 'the result'}"
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(f"{start}: it is not UTF-8 text; save it as such.") from None
    except _FAULTS as error:
        if str(error).startswith(f"Cannot {action} "):  # of a file in a folder
            raise
        cause = str(error).strip().rstrip(".")
        raise ValueError(f"{start}: {cause}{'' if cause.endswith('?') else '.'}") from error
    except OSError as error:
        if str(error).startswith(start):
            raise
        raise type(error)(f"{start}: {error.strerror or error}.") from error
