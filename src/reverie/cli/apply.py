"""The commands that give a result for each row of some data."""

import sys
from pathlib import Path

import numpy as np

from reverie.cli.common import DataFile, Key, ModelFile, Output, labelled, opened, prepare, read
from reverie.encoding.rows import blaming
from reverie.io import kinds
from reverie.io.writers import check_kind, write


def transform(
    model: ModelFile, data: DataFile, /, *, output: Output = None, key: Key = None
) -> None:
    """Compute each row's features."""
    estimator, table = opened(model, data, output, key)
    with blaming(data):
        features = estimator.transform(table)
    columns = dict(zip(estimator.get_feature_names_out(), features.T, strict=True))
    write(output, labelled(columns, estimator, table, output))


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
) -> None:
    """Print the mean log-likelihood of the rows in nats, and write each row's to the output.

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
    if perplexity:
        if output or ordinary:
            raise ValueError("--perplexity gives one number, and takes no --output or --ordinary.")
        with blaming(data):
            return print(f"{estimator.perplexity(table):.2f}")
    prepare(output, ordinary, suffixes=None)
    with blaming(data):
        columns = {"log_likelihood": estimator.score_samples(table)}
    if ordinary is not None:
        rows = read(ordinary)
        with blaming(ordinary):
            threshold = estimator.anomaly_threshold(rows, false_alarm_rate)
        columns["anomaly"] = estimator.anomaly_scores(table) > threshold
        print(f"{columns['anomaly'].sum():,} anomalies above {threshold:.4f}", file=sys.stderr)
    if output is not None:
        write(output, labelled(columns, estimator, table, output))
    print(f"{columns['log_likelihood'].mean():.4f}")
    log_z = "" if estimator.visible_ == "counts" else f"; log Z = {estimator.log_partition()}"
    return print(f"nats per row{log_z}", file=sys.stderr)


def impute(
    model: ModelFile,
    data: DataFile,
    /,
    *,
    output: Output = None,
    key: Key = None,
    n_draws: int | None = None,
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
    if data.is_dir():
        raise ValueError(f"{data} is a folder of images or texts, which have no missing cells.")
    check_kind(output, table)
    if n_draws is not None and output is None:
        raise ValueError("--n-draws writes several files, so it needs --output.")
    outputs = [output] if n_draws is None else [_numbered(output, n + 1) for n in range(n_draws)]
    for each in outputs:
        prepare(each, model, data, suffixes=None)
    with blaming(data):
        filled = estimator.impute(table, n_draws, random_state=np.random.RandomState(seed))
    for each, copy in zip(outputs, [filled] if n_draws is None else filled, strict=True):
        write_filled(data, each, copy, key)


def predict(
    model: ModelFile, data: DataFile, /, *, column: str, output: Output = None, key: Key = None
) -> None:
    """Predict a discrete column from the others: its likeliest value, and each one's probability.

    Parameters
    ----------
    column
        Its name, or its position from 0 if there is no header, or a site of an alignment.
    """
    estimator, table = opened(model, data, output, key)
    with blaming(data):
        shares = estimator.column_proba(table, column)
    form, encoding = estimator._form, estimator._encoding
    values = np.array(getattr(shares, "columns", encoding.outcomes(form.position(column))))
    shares = np.asarray(shares)
    columns = {f"p({value})": own for value, own in zip(values, shares.T, strict=True)}
    if not output or kinds.suffix(output) not in kinds.ARRAYS:
        columns = {column: values[shares.argmax(1)], **columns}
    write(output, labelled(columns, estimator, table, output))


def _numbered(path: Path | None, number: int) -> Path:
    assert path is not None
    end = len(kinds.suffix(path) + kinds.compression(path))
    return path.with_name(f"{path.name[:-end]}-{number}{path.name[-end:]}")
