"""The `fit` command, whose options are its estimator's parameters."""

import functools
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from reverie.cli.common import DataFile, Key, Pairs, check_model_name, paired, prepare, read_items
from reverie.cli.labels import LabelFile, column_named, targets_of
from reverie.cli.options import estimator_named, options_of, usual_model
from reverie.cli.pairs import After, second_images
from reverie.cli.series import styles_for
from reverie.encoding.rows import blaming


def fit(
    data: DataFile,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    model: str | None = None,
    label: Pairs = None,
    labels: LabelFile = None,
    after: After = None,
    column_type: Pairs = None,
    key: Key = None,
    seed: int | None = None,
    quiet: Annotated[bool, Parameter(negative="")] = False,
    **options: Any,
) -> None:
    """Train a model on a data file.

    Parameters
    ----------
    output
        The model file to write, such as model.rvr.
    model
        rbm, dbn, dbn-classifier, dbn-regressor, dbm, dbm-classifier, boltzmann, hopfield,
        deep-autoencoder, denoising-autoencoder, sparse-autoencoder, psd, hasher, gated-rbm,
        motion-perceiver, crbm, factored-crbm, mcrbm, deep-energy, deep-energy-classifier,
        convolutional-dbn or patches. By default rbm, or for BVH factored-crbm.
        With --help, it shows that model's options.
    label
        A column for a classifier or regressor to predict, one of styles for a factored-crbm, or
        one for another model to leave out. With --labels, one of that file. May be repeated.
    column_type
        COLUMN=TYPE, where TYPE is binary, categorical, ordinal, count, real or ignore, or labels
        in rising order such as "S<M<L". May be repeated. Other columns are told from their cells.
    seed
        The same seed gives the same model.
    quiet
        Show no progress.
    """
    check_model_name(output)
    prepare(output, data, labels, suffixes=None)
    model = model or usual_model(data)
    estimator = estimator_named(model)(random_state=seed, verbose=not quiet, **options)
    estimator._validate_params()
    seconds = second_images(estimator, data, after, output)
    if seconds or hasattr(estimator, "forecast"):
        styled = hasattr(estimator, "likeliest_styles")
        if column_type or ((label or labels) and not styled):
            raise ValueError(
                f"--model {model} takes no {'--column-type' if column_type else 'labels'}."
            )
        items = read_items(data, key, estimator)
        with blaming(data):
            estimator.fit(items, *seconds or [styles_for(items, label, labels)])
        facts = estimator._summary()
    else:
        facts = _fit_rows(estimator, model, data, key, label, labels, column_type)
    estimator.set_params(verbose=0).save(output)
    if not quiet:
        for topic, fact in facts.items():
            print(f"{topic}: {fact}", file=sys.stderr)
        print(f"Wrote {output}", file=sys.stderr)


def _fit_rows(
    estimator: Any,
    model: str,
    data: Path,
    key: str | None,
    label: Pairs,
    labels: Path | None,
    column_type: Pairs,
) -> dict[str, str]:
    """Fit a model of independent rows, and return what a user should know of how they were read."""
    supervised = hasattr(estimator, "predict")
    if supervised and not (label or labels):
        raise ValueError(f"--model {model} needs either --label COLUMN or --labels FILE.")
    if labels and not supervised:
        raise ValueError(f"--model {model} learns without labels, so it takes no --labels.")
    if column_type and not hasattr(estimator, "visible"):
        raise ValueError(f"--model {model} takes no --column-type; its columns are of one kind.")
    table, types = read_items(data, key, estimator), paired(column_type, "--column-type")
    with blaming(data):
        if types:
            if estimator.visible != "auto":
                raise ValueError("--column-type and --visible cannot both be given.")
            kinds_of = {
                n: kind.split("<") if "<" in kind else kind.lower() for n, kind in types.items()
            }
            estimator.visible = {column_named(table, name): kind for name, kind in kinds_of.items()}
        targets = targets_of(table, label or [], labels) if supervised else None
        if label and not labels:
            table = table.drop(columns=[column_named(table, name) for name in label])
        estimator.fit(table, targets)
    return estimator._form.facts()


def fit_command(model: str) -> Callable[..., None]:
    """`fit`, with the options of one kind of model."""
    command: Any = functools.wraps(fit)(lambda *arguments, **options: fit(*arguments, **options))
    parameters = [*inspect.signature(fit).parameters.values()][:-1]
    parameters += options_of(estimator_named(model))
    del command.__wrapped__
    command.__signature__ = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
