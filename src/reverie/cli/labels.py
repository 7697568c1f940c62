"""Finding the targets of a supervised model: in columns of the data, or in a file of their own."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from reverie.cli.common import read
from reverie.encoding.rows import blaming

LabelFile = Annotated[
    Path | None, Parameter(help="A file of targets, a row for each of the data, if they lack them.")
]


def column_named(table: Any, typed: str) -> Any:
    names = list(getattr(table, "columns", []))
    for spelled in (str, lambda name: str(name).strip().casefold()):
        if len(found := [name for name in names if spelled(name) == spelled(typed)]) == 1:
            return found[0]
    raise ValueError(f"there is no column named {typed!r}.")


def targets_of(table: Any, names: list[Any], labels: Path | None) -> Any:
    """The named columns of the data or of a file; with no name, all that only the file has."""
    if labels is None:
        return _tidy(table[list(dict.fromkeys(column_named(table, name) for name in names))])
    found = read(labels)
    if not hasattr(found, "columns"):
        return found[:, 0] if getattr(found, "shape", ())[1:] == (1,) else found
    with blaming(labels):
        found = _aligned(found, table)
        if names:
            return targets_of(found, names, None)
        own = [
            name
            for name in found
            if isinstance(name, int) or name not in getattr(table, "columns", ())
        ]
        if not own:
            raise ValueError("the data have all of its columns; name the target with --label.")
        return _tidy(found[own])


def targets_for(estimator: Any, table: Any, labels: Path | None, needed: bool = True) -> Any:
    """From the file, or else from the columns that the model was trained to predict."""
    names = estimator._target_names
    if labels is not None:
        named = set(names) <= set(getattr(read(labels), "columns", ())) - set(range(len(names) + 1))
        return targets_of(table, names if named else [], labels)
    n_columns = len(getattr(table, "columns", ()))
    if n_columns >= estimator.n_features_in_ + len(names) or not isinstance(names[0], int):
        with suppress(ValueError):
            if (found := targets_of(table, names, None)).notna().to_numpy().any():
                return found
    if needed:
        raise ValueError(f"there are no targets in a column {names[0]!r}; give --labels FILE.")
    return None


def _aligned(found: Any, table: Any) -> Any:
    """With a row for each of the data: by a shared column of identifiers, or else in order."""
    import pandas as pd

    for name in found:
        shared = isinstance(name, str) and name in getattr(table, "columns", ())
        if shared and found[name].is_unique and table[name].is_unique:
            return found.set_index(name, drop=False).reindex(table[name]).reset_index(drop=True)
    first, n_rows = found.columns[0], table.shape[0] if hasattr(table, "shape") else len(table)
    if found.shape == (n_rows - 1, 1):  # a bare list of words, whose first was taken for a header
        if not (found[first] == first).any():
            raise ValueError(f"it has one label too few, if {first!r} is its header.")
        return pd.DataFrame([first, *found[first]])
    return found


def _tidy(table: Any) -> Any:
    """Each answer in its commonest spelling, and as text if any is. One column comes flat."""
    from reverie.forms.columns import answers, key

    table = table.convert_dtypes(convert_string=False)
    for name in table.select_dtypes(exclude=["number", "bool", "datetime"]):
        counted = table[name].value_counts().index
        if any(isinstance(value, str) for value in counted):
            keys = answers(counted)
            spelt = dict(
                zip(
                    keys[::-1],
                    (str(e).strip() if isinstance(e, str) else key(e) for e in counted[::-1]),
                    strict=True,
                )
            )
            table[name] = table[name].map(dict(zip(counted, map(spelt.get, keys), strict=True)))
    return table.iloc[:, 0] if table.shape[1] == 1 else table
