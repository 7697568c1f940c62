"""The commands that draw from a model: samples and the report."""

import sys
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter

import reverie
from reverie.cli.common import Key, ModelFile, Pairs, method, paired, prepare, read_items
from reverie.cli.labels import LabelFile, targets_for, targets_of
from reverie.encoding.rows import blaming
from reverie.io import kinds
from reverie.io.writers import SUFFIXES, write


def sample(
    model: ModelFile,
    /,
    *,
    n_samples: Annotated[int, Parameter(alias="-n")] = 100,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    given: Pairs = None,
    label: str | None = None,
    temperature: float | None = None,
    length: int | None = None,
    n_steps: int | None = None,
    seed: int | None = None,
) -> None:
    """Draw new rows from a model.

    Parameters
    ----------
    n_samples
        How many rows.
    output
        A file such as .csv, .xlsx, .npy or .fasta, or .png for images. By default, standard output.
    given
        COLUMN=VALUE to condition on, such as sex=F, or 24=H for a site. May be repeated.
    label
        The class to draw, from a generative classifier.
    temperature
        Below one, the samples are likelier and less varied.
    length
        For word counts, the words in each document.
    n_steps
        Steps between draws from a chain. By default as many as the chains need to mix.
    seed
        The same seed gives the same rows. By default each run gives new ones.
    """
    prepare(output, model, suffixes=(*SUFFIXES, ".png"))
    estimator, random_state = reverie.load(model), np.random.RandomState(seed)
    picture = output is not None and kinds.suffix(output) == ".png"
    if picture and n_samples > reverie.plot.MAX_IMAGES:
        raise ValueError(f"A picture holds at most {reverie.plot.MAX_IMAGES:,} samples.")
    options = {"label": label, "temperature": temperature, "length": length, "n_steps": n_steps}
    draw = method(estimator, "sample", given=paired(given, "--given") or None, **options)
    rows = draw(n_samples, random_state=random_state)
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
    label: Annotated[str | None, Parameter(help="A column to colour a map of codes by.")] = None,
    labels: LabelFile = None,
) -> None:
    """Write a self-contained HTML page about a model."""
    prepare(output, model, data, labels, suffixes=(".html", ".htm"))
    estimator, y = reverie.load(model), None
    table = None if data is None else read_items(data, key, estimator)
    with blaming(data or model):
        if data and (label or (labels and not hasattr(estimator, "predict"))):
            y = targets_of(table, [label] if label else [], labels)
        elif data and hasattr(estimator, "predict"):
            y = targets_for(estimator, table, labels, needed=False)
        reverie.plot.report(estimator, table, output, y=y, title=model.name)
    print(f"Wrote {output}", file=sys.stderr)
