"""The commands that draw from a model: samples and the report."""

import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

import reverie
from reverie.cli.common import Key, ModelFile, Pairs, method, paired, prepare, read_items
from reverie.cli.labels import LabelFile, targets_for, targets_of
from reverie.cli.pairs import After, second_images, takes_pairs
from reverie.cli.series import generated, is_series, styles_for
from reverie.encoding.rows import blaming
from reverie.io import kinds
from reverie.io.writers import SUFFIXES, check_output, write


def sample(
    model: ModelFile,
    /,
    *,
    n_samples: Annotated[int | None, Parameter(alias="-n")] = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    given: Pairs = None,
    label: str | None = None,
    style: Pairs = None,
    initial: Path | None = None,
    temperature: float | None = None,
    length: int | None = None,
    n_steps: int | None = None,
    seed: int | None = None,
) -> None:
    """Draw new rows, or a new sequence, from a model.

    Parameters
    ----------
    n_samples
        How many rows, by default 100; or frames, by default 300.
    output
        A file such as .csv, .xlsx, .npy or .fasta, or .png for images, or .bvh or .gif for motion.
        By default, standard output.
    given
        COLUMN=VALUE to condition on, such as sex=F, or 24=H for a site. May be repeated.
    label
        The class to draw, from a generative classifier.
    style
        Of a sequence: a name, or a blend such as elderly=0.7+active=0.3. If it is repeated, the
        styles take equal turns.
    initial
        A sequence to continue. For a gated RBM, the images to be followed.
    temperature
        Below one, the samples are likelier and less varied.
    length
        For word counts, the words in each document.
    n_steps
        Steps between draws from a chain. By default as many as the chains need to mix.
    seed
        The same seed gives the same rows. By default each run gives new ones.
    """
    prepare(output, model, initial, suffixes=(*SUFFIXES, ".png", ".bvh", ".gif"))
    estimator, random_state = reverie.load(model), np.random.RandomState(seed)
    options: Any = {
        "label": label,
        "temperature": temperature,
        "length": length,
        "n_steps": n_steps,
    }
    options |= {"given": paired(given, "--given") or None, "random_state": random_state}
    if is_series(estimator, style):
        n_frames = 300 if n_samples is None else n_samples
        return generated(estimator, n_frames, style, initial, output, **options)
    check_output(output, (*SUFFIXES, ".png"))
    if takes_pairs(estimator) != (initial is not None) or (initial and n_samples):
        need = (
            "draws an image for each of --initial FILE"
            if takes_pairs(estimator)
            else "takes no --initial"
        )
        raise ValueError(f"A {type(estimator).__name__} {need}.")
    n_samples = 100 if n_samples is None else n_samples
    picture = output is not None and kinds.suffix(output) == ".png"
    if picture and n_samples > reverie.plot.MAX_IMAGES:
        raise ValueError(f"A picture holds at most {reverie.plot.MAX_IMAGES:,} samples.")
    rows = method(estimator, "sample", **options)(reverie.read(initial) if initial else n_samples)
    return reverie.plot.save_images(output, rows) if output and picture else write(output, rows)


def report(
    model: ModelFile,
    data: Annotated[
        Path | None, Parameter(help="Rows to score and to compare with samples.")
    ] = None,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", help="The page to write.")] = Path("report.html"),
    key: Key = None,
    label: Annotated[
        str | None, Parameter(help="A column of styles, or to colour a map of codes by.")
    ] = None,
    labels: LabelFile = None,
    after: After = None,
) -> None:
    """Write a self-contained HTML page about a model."""
    prepare(output, model, data, labels, suffixes=(".html", ".htm"))
    estimator, y = reverie.load(model), None
    table = None if data is None else read_items(data, key, estimator)
    with blaming(data or model):
        if after or (data and takes_pairs(estimator)):
            (y,) = second_images(estimator, data, after, output)
        elif data and is_series(estimator, None):
            y = styles_for(table, [label] if label else None, labels)
        elif data and (label or (labels and not hasattr(estimator, "predict"))):
            y = targets_of(table, [label] if label else [], labels)
        elif data and hasattr(estimator, "predict"):
            y = targets_for(estimator, table, labels, needed=False)
        reverie.plot.report(estimator, table, output, y=y, title=model.name)
    print(f"Wrote {output}", file=sys.stderr)
