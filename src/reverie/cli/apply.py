"""The commands that use a saved model."""

import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

import reverie
from reverie.cli.common import DataFile, Key, ModelFile, Output, columns_for, prepare
from reverie.estimators.rows import blaming
from reverie.io.writers import SUFFIXES, write


def transform(
    model: ModelFile, data: DataFile, /, *, output: Output = None, key: Key = None
) -> None:
    """Compute each row's features."""
    estimator, table = _open(model, data, output, key)
    with blaming(data):
        features = estimator.transform(table)
    write(output, _labelled(features, table, list(estimator.get_feature_names_out())))


def score(model: ModelFile, data: DataFile, /, *, output: Output = None, key: Key = None) -> None:
    """Print the mean log-likelihood of the rows in nats, and write each row's to the output."""
    estimator, table = _open(model, data, output, key)
    with blaming(data):
        scores = estimator.score_samples(table)
    if output is not None:
        write(output, _labelled(scores, table, ["log_likelihood"], output.suffix == ".npy"))
    print(f"{scores.mean():.4f}")
    print(f"nats per row; log Z = {estimator.log_partition()}", file=sys.stderr)


def sample(
    model: ModelFile,
    /,
    *,
    n_samples: Annotated[int, Parameter(alias="-n")] = 100,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    n_steps: int | None = None,
    seed: int | None = None,
) -> None:
    """Draw new rows from a model.

    Parameters
    ----------
    n_samples
        How many rows.
    output
        A .csv, .tsv, .npy or .npz file, or a .png file for images. By default, standard output.
    n_steps
        Steps between draws from a chain. By default as many as the chains need to mix.
    seed
        The same seed gives the same rows. By default each run gives new ones.
    """
    prepare(output, model, suffixes=(*SUFFIXES, ".png"))
    estimator, random_state = reverie.load(model), np.random.RandomState(seed)
    picture = output is not None and output.suffix.lower() == ".png"
    if picture and n_samples > reverie.plot.MAX_IMAGES:
        raise ValueError(f"A picture holds at most {reverie.plot.MAX_IMAGES:,} samples.")
    rows = estimator.sample(n_samples, n_steps=n_steps, random_state=random_state)
    if output is not None and picture:
        reverie.plot.save_images(output, rows)
    else:
        write(output, rows)


def report(
    model: ModelFile,
    data: Annotated[
        Path | None, Parameter(help="Rows to score and to compare with samples.")
    ] = None,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", help="The page to write.")] = Path("report.html"),
    key: Key = None,
) -> None:
    """Write a self-contained HTML page about a model."""
    prepare(output, model, data, suffixes=(".html", ".htm"))
    estimator = reverie.load(model)
    table = None if data is None else columns_for(estimator, reverie.read(data, key=key))
    with blaming(data or model):
        reverie.plot.report(estimator, table, output, title=model.name)
    print(f"Wrote {output}", file=sys.stderr)


def _open(model: Path, data: Path, output: Path | None, key: str | None) -> tuple[Any, Any]:
    prepare(output, model, data, suffixes=SUFFIXES)
    estimator = reverie.load(model)
    return estimator, columns_for(estimator, reverie.read(data, key=key))


def _labelled(results: np.ndarray, table: Any, names: list[str], bare: bool = False) -> Any:
    """The results with a header and the table's row labels, if the table had a header."""
    if bare or not hasattr(table, "columns"):
        return results
    return type(table)(results, index=table.index, columns=names)
