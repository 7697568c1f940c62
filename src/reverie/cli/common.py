"""What the commands that run a model share."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import jax
import platformdirs
from cyclopts import Parameter

from reverie.io.writers import check_output

ModelFile = Annotated[Path, Parameter(help="A model file, written by fit.")]
DataFile = Annotated[Path, Parameter(help="A .npy, .npz, IDX or CSV file.")]
Key = Annotated[str | None, Parameter(help="Which array to read from a .npz file with several.")]
Output = Annotated[
    Path | None,
    Parameter(alias="-o", help="A .csv, .tsv, .npy or .npz file. By default, standard output."),
]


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
        if output and each and output.exists() and each.exists() and output.samefile(each):
            raise ValueError(f"Cannot write {output}: it is an input of this command.")
    cache_compiled_code()


def columns_for(estimator: Any, data: Any) -> Any:
    """The data, less any columns such as labels that the model was not trained on."""
    names = list(getattr(estimator, "feature_names_in_", []))
    return data[names] if names and set(names) <= set(getattr(data, "columns", [])) else data
