"""The model file: safetensors arrays, with a JSON description in the metadata."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from reverie import __version__
from reverie.io.atomic import PathLike, replacing

FORMAT_VERSION = 2

Description = dict[str, Any]
Arrays = dict[str, np.ndarray]


def write_model(path: PathLike, description: Description, arrays: Arrays) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    header = {"format_version": FORMAT_VERSION, "written_by": __version__, **description}
    text = json.dumps(header, default=lambda scalar: scalar.item())
    metadata = {"reverie": text, "checksum": _checksum(text, arrays)}
    with replacing(path) as stream:
        stream.write(safetensors.numpy.save(arrays, metadata))


def read_model(path: PathLike) -> tuple[Description, Arrays]:
    with Path(path).open("rb") as stream:
        looks_like_ours = b'"__metadata__"' in stream.read(64)
    foreign = ValueError(f"{path} is not a reverie model file.")
    damaged = ValueError(f"{path} is truncated or damaged; copy or save the model again.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if "reverie" not in metadata:
                raise foreign
            description = json.loads(metadata["reverie"])
            if description["format_version"] > FORMAT_VERSION:
                raise ValueError(
                    f"{path} has format version {description['format_version']}, but this release "
                    f"reads up to version {FORMAT_VERSION}. Upgrade reverie."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise (damaged if looks_like_ours else foreign) from error
    if metadata.get("checksum") != _checksum(metadata["reverie"], arrays):
        raise damaged
    return (
        _from_version_1(description, arrays) if description["format_version"] == 1 else description
    ), arrays


def _from_version_1(description: Description, arrays: Arrays) -> Description:
    """That version had one kind of unit for all columns, and one log Z."""
    state = description["state"]
    layout, known = state.pop("layout"), state.pop("log_partition")
    state["log_partitions"] = [known] if known else []
    state["encoding"] |= {"n_columns": len(arrays["scale"]), "top": float(arrays["scale"][0])}
    arrays |= {f"encoding/{name}": arrays.pop(name) for name in ("centre", "scale", "floor")}
    state["form"] = {"kind": "array", "row_shape": layout["shape"], "dtype": layout["dtypes"][0]}
    if layout["columns"] is not None:
        pairs = zip(layout["columns"], layout["dtypes"], strict=True)
        columns = [{"name": name, "type": "number", "dtype": dtype} for name, dtype in pairs]
        shared = {"library": layout["library"], "uniform": state["encoding"]["kind"]}
        state["form"] = {"kind": "table", "columns": columns, **shared}
    return description


def _checksum(text: str, arrays: Arrays) -> str:
    checksum = zlib.crc32(text.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return f"{checksum:08x}"
