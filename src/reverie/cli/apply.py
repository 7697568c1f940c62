"""The commands that give a result for each row of some data."""

import sys
from pathlib import Path

import numpy as np

from reverie.cli import pairs, series
from reverie.cli.common import (
    DataFile,
    Key,
    ModelFile,
    Output,
    labelled,
    method,
    opened,
    prepare,
    read,
)
from reverie.cli.labels import LabelFile, targets_for
from reverie.cli.pairs import After, second_images
from reverie.cli.series import Style, is_series
from reverie.encoding.rows import blaming
from reverie.io import kinds
from reverie.io.writers import check_kind, write


def transform(
    model: ModelFile,
    data: DataFile,
    /,
    *,
    output: Output = None,
    key: Key = None,
    layer: int | None = None,
    after: After = None,
    style: Style = None,
) -> None:
    """Compute each row's features.

    Parameters
    ----------
    layer
        Which hidden layer of a stack, from 0. By default the top.
    """
    estimator, table = opened(model, data, output, key)
    seconds = second_images(estimator, data, after, output)
    compute = method(estimator, "transform" if layer is None else "layer_features", layer=layer)
    with blaming(data):
        if is_series(estimator, style):
            return series.transform(estimator, table, style, output)
        features = compute(table, *seconds)
    if hasattr(estimator, "recall") or seconds:
        return write(output, features)
    names = (f"{type(estimator).__name__.lower()}{at}" for at in range(features.shape[1]))
    columns = dict(zip(names, features.T, strict=True))
    return write(output, labelled(columns, estimator, table, output))


def score(
    model: ModelFile,
    data: DataFile,
    /,
    *,
    output: Output = None,
    key: Key = None,
    ordinary: Path | None = None,
    false_alarm_rate: float = 0.01,
    perplexity: bool = False,
    labels: LabelFile = None,
    after: After = None,
    style: Style = None,
) -> None:
    """Print the mean log-likelihood of the rows in nats, and write each row's to the output.

    For a classifier it prints the accuracy, and for a regressor the coefficient of determination.
    For an autoencoder it gives the error of reconstruction.

    Parameters
    ----------
    ordinary
        Ordinary rows that the model was not trained on. They set a threshold, by which the output
        marks anomalies.
    false_alarm_rate
        The share of ordinary rows that may be marked.
    perplexity
        For word counts, print only the perplexity by document completion, which is much quicker.
    """
    estimator, table = opened(model, data, output, key)
    seconds = second_images(estimator, data, after, output)
    if is_series(estimator, style) or seconds:
        if ordinary or perplexity or labels:
            raise ValueError("This model takes no --ordinary, --perplexity or --labels.")
        with blaming(data):
            if seconds:
                return pairs.score(estimator, table, *seconds, output=output)
            return series.score(estimator, table, style, output)
    if hasattr(estimator, "predict"):
        if output or ordinary or perplexity:
            raise ValueError("The score of predictions is one number; `predict` gives each row's.")
        with blaming(data):
            print(f"{estimator.score(table, targets_for(estimator, table, labels)):.4f}")
        return print("accuracy" if hasattr(estimator, "classes_") else "R2", file=sys.stderr)
    if labels:
        raise ValueError("Only a classifier or a regressor takes --labels.")
    if hasattr(estimator, "reconstruction_error") and not (ordinary or perplexity):
        with blaming(data):
            columns = {"error": estimator.reconstruction_error(table)}
        if output is not None:
            write(output, labelled(columns, estimator, table, output))
        print(f"{columns['error'].mean():.4f}")
        return print("reconstruction error per row", file=sys.stderr)
    scores = method(estimator, "perplexity" if perplexity else "score_samples")
    if perplexity:
        if output or ordinary:
            raise ValueError("--perplexity gives one number, and takes no --output or --ordinary.")
        with blaming(data):
            return print(f"{scores(table):.2f}")
    prepare(output, ordinary, suffixes=None)
    with blaming(data):
        columns = {"log_likelihood": scores(table)}
    if ordinary is not None:
        rows = read(ordinary)
        with blaming(ordinary):
            threshold = estimator.anomaly_threshold(rows, false_alarm_rate)
        columns["anomaly"] = estimator.anomaly_scores(table) > threshold
        print(f"{columns['anomaly'].sum():,} anomalies above {threshold:.4f}", file=sys.stderr)
    if output is not None:
        write(output, labelled(columns, estimator, table, output))
    print(f"{columns['log_likelihood'].mean():.4f}")
    bound = ", as a lower bound" if hasattr(estimator, "variational_bound") else ""
    log_z = "" if estimator.visible_ == "counts" else f"; log Z = {estimator.log_partition()}"
    return print(f"nats per row{bound}{log_z}", file=sys.stderr)


def impute(
    model: ModelFile,
    data: DataFile,
    /,
    *,
    output: Output = None,
    key: Key = None,
    n_draws: int | None = None,
    style: Style = None,
    seed: int | None = None,
) -> None:
    """Fill the missing cells, and leave all others as they are.

    Parameters
    ----------
    n_draws
        For multiple imputation, write so many files of random draws, numbered as in filled-1.csv.
        By default there is one file, of best guesses.
    seed
        The same seed gives the same draws.
    """
    from reverie.io.gaps import write_filled

    estimator, table = opened(model, data, output, key)
    if is_series(estimator, style) and (data.is_dir() or kinds.suffix(data) in kinds.BVH):
        raise ValueError(f"Give one table or array to fill, and not {data}.")
    if data.is_dir():
        raise ValueError(f"{data} is a folder of images or texts, which have no missing cells.")
    check_kind(output, table)
    if n_draws is not None and output is None:
        raise ValueError("--n-draws writes several files, so it needs --output.")
    outputs = [output] if n_draws is None else [_numbered(output, n + 1) for n in range(n_draws)]
    for each in outputs:
        prepare(each, model, data, suffixes=None)
    random_state = None if n_draws is None else np.random.RandomState(seed)
    styles = style and series.style_named(estimator, style)
    fill = method(estimator, "impute", n_draws=n_draws, random_state=random_state, styles=styles)
    with blaming(data):
        filled = fill(table)
    for each, copy in zip(outputs, [filled] if n_draws is None else filled, strict=True):
        write_filled(data, each, copy, key)


def recall(model: ModelFile, data: DataFile, /, *, output: Output = None, key: Key = None) -> None:
    """Recall a Hopfield network's patterns from probes, in which a missing cell is unknown."""
    estimator, table = opened(model, data, output, key)
    with blaming(data):
        recalled = method(estimator, "recall")(table)
    write(output, recalled)


def reconstruct(
    model: ModelFile, data: DataFile, /, *, output: Output = None, key: Key = None
) -> None:
    """Pass the rows through an autoencoder's codes."""
    estimator, table = opened(model, data, output, key)
    with blaming(data):
        rebuilt = method(estimator, "reconstruct")(table)
    write(output, rebuilt)


def _numbered(path: Path | None, number: int) -> Path:
    assert path is not None
    end = len(kinds.suffix(path) + kinds.compression(path))
    return path.with_name(f"{path.name[:-end]}-{number}{path.name[-end:]}")
