"""Reading data files by their kind."""

import math
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from reverie.io import kinds
from reverie.io.atomic import PathLike
from reverie.io.containers import read_container
from reverie.io.fasta import read_fasta
from reverie.io.folders import files_of, gather, read_folder

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NO_KEY = "only a workbook, .npz, .mat or HDF5 file has parts to choose by key"


def read(path: PathLike, *, key: str | None = None, to_search: bool = False) -> Any:
    """Read a table, an array, an alignment, motion capture, or a folder of clips, images or texts.

    Parameters
    ----------
    path : str or path
        A folder, or a file whose suffix tells its kind: CSV or TSV, Excel, Parquet, ``.npy``,
        ``.npz``, ``.mat``, HDF5, IDX, FASTA or A2M, haplotypes, or BVH. It may be compressed.
    key : str, optional
        Which sheet of a workbook, or which array of a file that holds several.
    to_search : bool
        Read a folder as ``reverie index`` does. Images become thumbnails of 32 x 32 with ``names``,
        and a file that cannot be read is named in a warning and left out.

    Returns
    -------
    numpy.ndarray, pandas.DataFrame, sparse matrix, Alignment, Documents, Motion or list of Motion
        A table with a header or any words is a frame. A ``.npy`` file is memory-mapped.
    """
    path = Path(path)
    with kinds.naming("read", path):
        if path.is_dir():
            if key is not None:
                raise ValueError(_NO_KEY)
            if not to_search and (clips := files_of(path, kinds.BVH)):
                return [replace(read(path / name), name=name) for name in clips]
            return gather(path) if to_search else read_folder(path)
        with kinds.reading(path) as (stream, suffix):
            if key is not None and suffix not in kinds.CONTAINERS + kinds.WORKBOOKS:
                raise ValueError(_NO_KEY)
            if suffix == ".npy":
                return _read_npy(stream, None if kinds.compression(path) else path)
            if suffix in kinds.BVH:
                from reverie.io.bvh import read_bvh  # SciPy's rotations are slow to import

                return read_bvh(stream.read(), path.name)
            return _read_stream(stream, suffix, key)


def _read_stream(stream: IO[bytes], suffix: str, key: str | None) -> Any:
    if suffix in kinds.CONTAINERS:
        return read_container(stream, suffix, key)[1]
    if suffix in kinds.FASTA:
        return read_fasta(stream.read())
    # The next four need pandas, which is slow to import.
    if suffix in kinds.DELIMITED:
        from reverie.io.tables import read_table

        return read_table(stream.read())
    if suffix in kinds.WORKBOOKS:
        from reverie.io.workbooks import read_workbook

        return read_workbook(stream, key)
    if suffix in kinds.HAPLOTYPES:
        from reverie.io.haplotypes import read_haplotypes

        return read_haplotypes(stream.read(), suffix)
    if suffix in kinds.PARQUET:
        from pandas import read_parquet

        return read_parquet(stream)
    return _read_idx(stream)


def _read_npy(stream: IO[bytes], mapped: Path | None) -> np.ndarray:
    if stream.read(6) != b"\x93NUMPY":
        raise ValueError("it is not a NumPy file")
    stream.seek(0)
    return np.asarray(np.load(mapped or stream, "c" if mapped else None, allow_pickle=False))


def _read_idx(stream: IO[bytes]) -> np.ndarray:
    magic = stream.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES:
        raise ValueError(
            "it is not IDX, and its name does not end in .csv, .tsv, .txt, .xlsx, .parquet, "
            ".npy, .npz, .mat, .h5, .fasta, .a2m, .hapt or .bvh"
        )
    dtype = np.dtype(_IDX_TYPES[magic[2]])
    shape = np.frombuffer(stream.read(4 * magic[3]), ">u4").tolist()
    contents = stream.read()
    if len(shape) != magic[3] or len(contents) != math.prod(shape) * dtype.itemsize:
        raise ValueError(f"its size does not match the shape {tuple(shape)}; is it truncated?")
    return np.frombuffer(contents, dtype).reshape(shape).astype(dtype.newbyteorder("="))
