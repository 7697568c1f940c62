"""Finding the targets of a supervised model: in columns of the data, or in a file of their own."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from reverie.cli.common import read

LabelFile = Annotated[
    Path | None, Parameter(help="A file of targets, a row for each of the data, if they lack them.")
]


def column_named(table: Any, typed: str) -> Any:
    names = list(getattr(table, "columns", []))
    for spelled in (str, lambda name: str(name).strip().casefold()):
        if len(found := [name for name in names if spelled(name) == spelled(typed)]) == 1:
            return found[0]
    raise ValueError(f"there is no column named {typed!r}.")


def as_targets(table: Any) -> Any:
    """One column as a flat one, and whole numbers as such though some cells are blank."""
    if hasattr(table, "columns"):
        table = table.convert_dtypes(convert_string=False).astype(object)
        return table.iloc[:, 0] if table.shape[1] == 1 else table
    return table[:, 0] if getattr(table, "shape", ())[1:] == (1,) else table


def targets_for(estimator: Any, table: Any, labels: Path | None, needed: bool = True) -> Any:
    """From the file, or else from the columns that the model was trained to predict."""
    if labels is not None:
        return as_targets(read(labels))
    try:
        return as_targets(table[[column_named(table, e) for e in estimator._target_names]])
    except ValueError as error:
        if needed:
            raise ValueError(f"{str(error)[:-1]}; give the targets with --labels FILE.") from None
        return None
