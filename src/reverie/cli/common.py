"""What the commands that run a model share."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
import platformdirs
from cyclopts import Parameter

import reverie
from reverie.encoding.rows import blaming
from reverie.io import kinds
from reverie.io.folders import files_of, gather, read_pictures
from reverie.io.images import THUMBNAIL
from reverie.io.writers import SUFFIXES, check_output

ModelFile = Annotated[Path, Parameter(help="A model file, written by fit.")]
DataFile = Annotated[
    Path,
    Parameter(
        help="A table, an array, an alignment, BVH, or a folder of images, texts or sequences."
    ),
]
Key = Annotated[str | None, Parameter(help="Which sheet or array to read, if there are several.")]
Output = Annotated[
    Path | None,
    Parameter(alias="-o", help="A file such as .csv, .xlsx or .npy. By default, standard output."),
]
Pairs = Annotated[list[str] | None, Parameter(negative="", consume_multiple=False)]

_PAPERS = ("readme", "license", "licence")


def cache_compiled_code() -> None:
    """Keep compiled code between commands, in a folder that only this user can write to."""
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    with suppress(OSError):  # a read-only home costs only time
        folder = platformdirs.user_cache_path("reverie")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def prepare(output: Path | None, *inputs: Path | None, suffixes: tuple[str, ...] | None) -> None:
    """Refuse an output that cannot be written, or would overwrite an input, before any work."""
    check_output(output, suffixes)
    for each in inputs:
        if output and each and output.exists() and each.exists() and _holds(each, output):
            raise ValueError(f"Cannot write {output}: it is an input of this command.")
    cache_compiled_code()


def _holds(source: Path, file: Path) -> bool:
    """Whether the source is that file, or a folder of files like it."""
    if not (source.is_dir() and file.resolve().is_relative_to(source.resolve())):
        return source.samefile(file)
    suffix = kinds.suffix(file)
    return suffix in (*SUFFIXES, *kinds.BVH) and bool(files_of(source, (suffix,)))


def read(path: Path, key: str | None = None) -> Any:
    """As `reverie.read`, but a table is a frame even if it has only numbers and no header."""
    data = reverie.read(path, key=key)
    if isinstance(data, np.ndarray) and kinds.suffix(path) in kinds.DELIMITED + kinds.WORKBOOKS:
        import pandas as pd

        return pd.DataFrame(data, copy=False)
    return data


def read_items(path: Path, key: str | None, estimator: Any) -> Any:
    """Data for a model. A hasher takes whatever it can of a folder."""
    if hasattr(estimator, "forecast"):
        return _read_sequences(path, key)
    if hasattr(estimator, "patch_size") and path.is_dir() and key is None:
        with kinds.naming("read", path):
            return read_pictures(path)
    hasher = getattr(estimator, "hasher_", estimator)
    if not (path.is_dir() and hasattr(hasher, "n_bits") and key is None):
        data = read(path, key)
        if hasattr(data[0] if isinstance(data, list) else data, "posed"):
            raise ValueError(f"{path} holds motion capture, which needs a crbm or factored-crbm.")
        return data
    with kinds.naming("read", path):
        return gather(path, getattr(hasher, "_image_shape", None) or THUMBNAIL)


def _read_sequences(path: Path, key: str | None) -> Any:
    """Each file of a folder is a sequence."""
    if not path.is_dir() or files_of(path, kinds.BVH):
        return read(path, key)
    import pandas as pd

    if not (
        names := files_of(path, (*kinds.DELIMITED, *kinds.WORKBOOKS, *kinds.PARQUET, *kinds.ARRAYS))
    ):
        raise ValueError(f"{path} is not a folder of BVH files, of tables or of arrays.")
    tables = []
    for name in (name for name in names if not Path(name).stem.lower().startswith(_PAPERS)):
        found = read(path / name, key)
        with blaming(path / name):
            tables.append(found if kinds.is_frame(found) else pd.DataFrame(found))
        tables[-1].attrs["file"] = name
    return tables


def opened(model: Path, data: Path, output: Path | None, key: str | None) -> tuple[Any, Any]:
    prepare(output, model, data, suffixes=SUFFIXES)
    return (estimator := reverie.load(model)), read_items(data, key, estimator)


def check_model_name(output: Path) -> None:
    if kinds.suffix(output) in SUFFIXES:
        raise ValueError(f"Cannot write a model to {output}, a data file's name; end it in .rvr.")


def method(estimator: Any, name: str, **options: Any) -> Callable[..., Any]:
    """A model's method with the options that were given, if it has that method and takes them."""
    kind, given = type(estimator).__name__, {n: v for n, v in options.items() if v is not None}
    if not hasattr(estimator, name):
        raise ValueError(f"This model, a {kind}, has no method {name}.")
    if others := given.keys() - inspect.signature(getattr(estimator, name)).parameters.keys():
        raise ValueError(f"A {kind} takes no --{min(others).replace('_', '-')}.")
    return functools.partial(getattr(estimator, name), **given)


def paired(pairs: list[str] | None, option: str) -> dict[str, str]:
    """Arguments of the form NAME=VALUE."""
    for pair in pairs or ():
        if "=" not in pair[1:]:
            raise ValueError(f"{option} takes NAME=VALUE, not {pair!r}.")
    return {pair[0] + pair[1:].split("=")[0]: pair[1:].split("=", 1)[1] for pair in pairs or ()}


def labelled(
    columns: dict[Any, Any], estimator: Any, data: Any, output: Path | None, headed: bool = False
) -> Any:
    """Results for each row, beside whatever identifies the rows, if the output can hold that."""
    named = headed or hasattr(data, "names") or getattr(data, "columns", [0])[0] != 0
    if (output and kinds.suffix(output) in kinds.ARRAYS) or not (
        named or isinstance(estimator.visible_, dict)
    ):
        array = np.column_stack(list(columns.values()))
        return array[:, 0] if list(columns) in (["log_likelihood"], ["error"]) else array
    import pandas as pd

    if not isinstance(data, pd.DataFrame):
        return pd.DataFrame(columns, getattr(data, "names", None))
    types = {column.name: column.type for column in getattr(estimator._form, "columns", [])}
    identifiers = [name for name in data if types.get(name) == "identifier" and name not in columns]
    return pd.concat([data[identifiers], pd.DataFrame(columns, data.index)], axis=1)
