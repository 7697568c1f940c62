"""The commands about classes and other targets."""

import sys
from typing import Any

import numpy as np

from reverie.cli.common import DataFile, Key, ModelFile, Output, labelled, method, opened, prepare
from reverie.cli.labels import LabelFile, targets_for
from reverie.encoding.rows import blaming
from reverie.io import kinds
from reverie.io.writers import write


def predict(
    model: ModelFile,
    data: DataFile,
    /,
    *,
    column: str | None = None,
    output: Output = None,
    key: Key = None,
) -> None:
    """Predict a model's targets, or a discrete column, with the probability of each class.

    A file of arrays gets only the predictions, or with --column only the probabilities.

    Parameters
    ----------
    column
        For a model without targets: a name, or a position from 0 if there is no header, or a site
        of an alignment.
    """
    estimator, table = opened(model, data, output, key)
    bare = output is not None and kinds.suffix(output) in kinds.ARRAYS
    if hasattr(estimator, "predict"):
        if column is not None and [column] != list(map(str, estimator._target_names)):
            raise ValueError("This model predicts its own targets, so it takes no --column.")
        with blaming(data):
            found: Any = estimator.predict(table) if bare else _targets(estimator, table)
        if bare:
            return write(output, found.astype(str) if found.dtype == object else found)
        return write(output, labelled(found, estimator, table, output, headed=True))
    if column is None or not hasattr(estimator, "column_proba"):
        other = ", or give --column" if hasattr(estimator, "column_proba") else ""
        raise ValueError(f"{model} has no targets. Fit a dbn-classifier or dbn-regressor{other}.")
    with blaming(data):
        shares = estimator.column_proba(table, column)
    outcomes = estimator._encoding.outcomes(estimator._form.position(column))
    columns = _classes(column, np.array(getattr(shares, "columns", outcomes)), np.asarray(shares))
    if bare:
        del columns[column]
    return write(output, labelled(columns, estimator, table, output))


def suspects(
    model: ModelFile,
    data: DataFile,
    /,
    *,
    output: Output = None,
    key: Key = None,
    labels: LabelFile = None,
    threshold: float = 0.5,
) -> None:
    """List the rows whose labels are probably wrong, by their positions from 0, likeliest first.

    Parameters
    ----------
    threshold
        The chance of being wrong above which a label is listed.
    """
    estimator, table = opened(model, data, output, key)
    prepare(output, labels, suffixes=None)
    doubt = method(estimator, "suspect_labels")
    with blaming(data):
        found = doubt(table, targets_for(estimator, table, labels), threshold)
    write(output, found)
    print(f"{len(found):,} suspect labels", file=sys.stderr)


def _targets(estimator: Any, table: Any) -> dict[Any, np.ndarray]:
    names = estimator._target_names
    if not hasattr(estimator, "classes_"):
        return dict(zip(names, estimator.predict(table).reshape(-1, len(names)).T, strict=True))
    columns: dict[Any, np.ndarray] = {}
    chances = estimator._probabilities(estimator._rows(table))
    for name, classes, shares in zip(names, estimator._targets.arrays, chances, strict=True):
        columns |= _classes(name, classes, shares, f"{name}=" if len(names) > 1 else "")
    return columns


def _classes(name: Any, values: np.ndarray, shares: np.ndarray, prefix: str = "") -> dict:
    chances = {f"p({prefix}{value})": own for value, own in zip(values, shares.T, strict=True)}
    return {name: values[shares.argmax(1)], **chances}
