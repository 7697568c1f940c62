"""The `fit` command, whose options are its estimator's parameters."""

import inspect
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import docstring_parser
from cyclopts import Parameter

import reverie
from reverie.cli.common import DataFile, Key, Pairs, paired, prepare, read
from reverie.encoding.rows import blaming
from reverie.io import kinds
from reverie.io.writers import SUFFIXES

_MODELS = {"rbm": reverie.RBM}
_OWN_OPTIONS = ("random_state", "verbose")


def fit(
    data: DataFile,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    model: Literal["rbm"] = "rbm",
    label: str | None = None,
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
        The kind of model.
    label
        A column of labels, to leave out of training.
    column_type
        COLUMN=TYPE, where TYPE is binary, categorical, ordinal, count, real or ignore, or labels
        in rising order such as "S<M<L". May be repeated. Other columns are told from their cells.
    seed
        The same seed gives the same model.
    quiet
        Show no progress.
    """
    if kinds.suffix(output) in SUFFIXES:
        raise ValueError(f"Cannot write a model to {output}, a data file's name; end it in .rvr.")
    prepare(output, data, suffixes=None)
    estimator = _MODELS[model](random_state=seed, verbose=not quiet, **options)
    estimator._validate_params()
    table, types = read(data, key), paired(column_type, "--column-type")
    with blaming(data):
        if types:
            if options.get("visible", "auto") != "auto":
                raise ValueError("--column-type and --visible cannot both be given.")
            kinds_of = {
                n: kind.split("<") if "<" in kind else kind.lower() for n, kind in types.items()
            }
            estimator.visible = {_column(table, name): kind for name, kind in kinds_of.items()}
        if label is not None:
            name = _column(table, label)
            table = table.drop(columns=name)
        estimator.fit(table)
    estimator.set_params(verbose=0).save(output)
    if not quiet:
        for topic, fact in estimator._form.facts().items():
            print(f"{topic}: {fact}", file=sys.stderr)
        print(f"Wrote {output}", file=sys.stderr)


def _column(table: Any, typed: str) -> Any:
    names = {str(name): name for name in getattr(table, "columns", [])}
    if typed not in names:
        raise ValueError(f"there is no column named {typed!r}.")
    return names[typed]


def _options(estimator: type) -> list[inspect.Parameter]:
    """The parameters of an estimator, with the types that can be typed and the help that it has."""
    documented = docstring_parser.parse(estimator.__doc__ or "", docstring_parser.Style.NUMPYDOC)
    helps = {
        each.arg_name: " ".join((each.description or "").split()) for each in documented.params
    }
    options = []
    for name, parameter in inspect.signature(estimator).parameters.items():
        kinds = parameter.annotation
        if get_origin(kinds) is Union:
            plain = (int, float, str, type(None))
            kinds = Union[*(k for k in get_args(kinds) if k in plain or get_origin(k) is Literal)]
        shown = Parameter(help=helps[name], group="Model options", show_default=False)
        if name not in _OWN_OPTIONS:
            options.append(
                parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=Annotated[kinds, shown])
            )
    return options


_PARAMETERS = [*inspect.signature(fit).parameters.values()][:-1] + _options(_MODELS["rbm"])
fit.__signature__ = inspect.Signature(_PARAMETERS)  # type: ignore[attr-defined]
fit.__annotations__ = {parameter.name: parameter.annotation for parameter in _PARAMETERS}
