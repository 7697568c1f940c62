"""Files of named arrays: ``.npz``, HDF5 and MATLAB's ``.mat``."""

import io
import math
import shutil
import zipfile
from typing import IO, Any

import numpy as np

from reverie.io.extras import require

_MAT_HEADER = 128


def read_container(stream: IO[bytes], suffix: str, key: str | None) -> tuple[str, Any]:
    """The name and contents of the array that ``key`` names, or of the only one."""
    if suffix == ".npz":
        return _read_npz(stream, key)
    name, array = _read_hdf5(stream, key) if _is_hdf5(stream, suffix) else _read_mat(stream, key)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name!r} is not an array of real numbers")
    return name, array.astype(array.dtype.newbyteorder("="), copy=False)


def write_container(stream: IO[bytes], suffix: str, array: Any, name: str = "data") -> None:
    """A file of one array. HDF5 has no sparse ones."""
    dense = isinstance(array, np.ndarray)
    if suffix == ".npz" and dense:
        np.savez_compressed(stream, **{name: array})
    elif suffix == ".npz":
        from scipy.sparse import save_npz

        save_npz(stream, array.tocsr())
    elif suffix == ".mat":
        from scipy.io import savemat

        savemat(stream, {name: array}, do_compression=True, oned_as="column")
    else:
        with require("h5py", "hdf5").File(stream, "w") as file:
            file[name] = array if dense else array.toarray()


def replace_array(
    source: IO[bytes], output: IO[bytes], suffix: str, name: str, array: np.ndarray
) -> None:
    """Copy a file, with new values in one of its arrays."""
    if suffix == ".npz":
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(output, "w") as new:
            for member in old.infolist():
                contents = io.BytesIO()
                if member.filename == f"{name}.npy":
                    np.save(contents, array, allow_pickle=False)
                new.writestr(member, contents.getvalue() or old.read(member))
    elif _is_hdf5(source, suffix):
        shutil.copyfileobj(source, output)
        with require("h5py", "hdf5").File(output, "r+") as file:
            file[name][...] = array.T if "MATLAB_class" in file[name].attrs else array
    else:
        from scipy.io.matlab import varmats_from_mat

        contents = io.BytesIO()
        write_container(contents, suffix, array, name)
        output.write(contents.getvalue()[:_MAT_HEADER])
        for other, variable in varmats_from_mat(source):
            output.write((contents if other == name else variable).getvalue()[_MAT_HEADER:])


def _choose(shapes: dict[str, tuple[int, ...]], key: str | None) -> str:
    # Single numbers beside an array are its settings.
    arrays = [name for name, shape in shapes.items() if math.prod(shape) > 1] or list(shapes)
    if not arrays:
        raise ValueError("it holds no array")
    name = arrays[0] if key is None and len(arrays) == 1 else (key or "").lstrip("/")
    if name not in shapes:
        raise ValueError(f"choose one of its arrays by key (--key): {', '.join(arrays)}")
    return name


def _is_hdf5(stream: IO[bytes], suffix: str) -> bool:
    stream.seek(0)
    start = stream.read(10)
    stream.seek(0)
    return suffix != ".mat" or start == b"MATLAB 7.3"


def _read_npz(stream: IO[bytes], key: str | None) -> tuple[str, Any]:
    if not zipfile.is_zipfile(stream):
        raise ValueError("it is not a NumPy file")
    stream.seek(0)
    with np.load(stream, allow_pickle=False) as file:
        if key is not None or not {"format", "shape", "data"} < set(file.files):
            name = _choose(dict.fromkeys(file.files, ()), key)
            return name, file[name]
    from scipy.sparse import load_npz

    stream.seek(0)
    matrix = load_npz(stream).tocsr()
    matrix.check_format()  # SciPy trusts the indices, and would crash on a damaged one
    return "", matrix


def _read_mat(stream: IO[bytes], key: str | None) -> tuple[str, Any]:
    from scipy.io.matlab import MatReadError, loadmat, whosmat

    try:
        variables = whosmat(stream)
    except MatReadError, ValueError, IndexError, TypeError:
        raise ValueError("it is not a MATLAB file") from None
    name = _choose({name: shape for name, shape, _ in variables}, key)
    array = loadmat(stream, variable_names=[name], spmatrix=False)[name]
    return name, array if isinstance(array, np.ndarray) else array.tocsr()


def _read_hdf5(stream: IO[bytes], key: str | None) -> tuple[str, Any]:
    h5py = require("h5py", "hdf5")
    shapes = {}

    def note(name: str, node: Any) -> None:
        if name.startswith("#") or "MATLAB_sparse" in node.parent.attrs:
            return  # MATLAB's own bookkeeping
        if isinstance(node, h5py.Dataset):
            shapes[name] = node.shape or ()
        elif "MATLAB_sparse" in node.attrs:
            shapes[name] = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)

    with h5py.File(stream, "r") as file:
        file.visititems(note)
        node = file[name := _choose(shapes, key)]
        if isinstance(node, h5py.Dataset):
            array = np.asarray(node[()])
            return name, array.T if "MATLAB_class" in node.attrs else array
        from scipy.sparse import csc_array

        parts: Any = tuple(node[part][()] if part in node else [] for part in ("data", "ir", "jc"))
        matrix = csc_array(parts, shapes[name])
        matrix.check_format()
        return name, matrix.tocsr()
