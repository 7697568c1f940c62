"""The kinds of model that can be fitted, and their parameters as options."""

import inspect
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import docstring_parser
from cyclopts import Parameter

import reverie
from reverie.io import kinds
from reverie.io.folders import files_of

MODELS = {
    "rbm": "RBM",
    "dbn": "DBN",
    "dbn-classifier": "DBNClassifier",
    "dbn-regressor": "DBNRegressor",
    "dbm": "DBM",
    "dbm-classifier": "DBMClassifier",
    "boltzmann": "BoltzmannMachine",
    "hopfield": "HopfieldNetwork",
    "deep-autoencoder": "DeepAutoencoder",
    "denoising-autoencoder": "DenoisingAutoencoder",
    "sparse-autoencoder": "SparseAutoencoder",
    "psd": "PredictiveSparseDecomposition",
    "hasher": "SemanticHasher",
    "mcrbm": "MeanCovarianceRBM",
    "deep-energy": "DeepEnergyModel",
    "deep-energy-classifier": "DeepEnergyClassifier",
    "patches": "PatchFeatures",
    "convolutional-dbn": "ConvolutionalDBN",
    "gated-rbm": "GatedRBM",
    "motion-perceiver": "MotionPerceiver",
    "crbm": "ConditionalRBM",
    "factored-crbm": "FactoredConditionalRBM",
}
_OWN_OPTIONS = ("random_state", "verbose")


def usual_model(*paths: str | Path) -> str:
    """For data in any of these places, if the user names none."""
    for path in map(Path, paths):
        with suppress(OSError), warnings.catch_warnings(action="ignore"):
            if kinds.suffix(path) in kinds.BVH or (path.is_dir() and files_of(path, kinds.BVH)):
                return "factored-crbm"
    return "rbm"


def estimator_named(typed: str) -> Any:
    """By either of its names, in any letter case."""
    for name, public in MODELS.items():
        if re.sub("[-_]", "", typed.lower()) in (name.replace("-", ""), public.lower()):
            return getattr(reverie, public)
    raise ValueError(f"--model must be one of {', '.join(MODELS)}, not {typed!r}.")


def options_of(estimator: type) -> list[inspect.Parameter]:
    """The parameters of an estimator, with the types that can be typed and the help that it has."""
    documented = docstring_parser.parse(estimator.__doc__ or "", docstring_parser.Style.NUMPYDOC)
    helps = {
        each.arg_name: " ".join((each.description or "").split()) for each in documented.params
    }
    options = []
    for name, parameter in inspect.signature(estimator).parameters.items():
        types, group = parameter.annotation, f"Options of {estimator.__name__}"
        shown: Any = {"help": helps[name], "group": group, "show_default": False, "negative": ""}
        if tuple[int, ...] in get_args(types):
            types = str
            shown |= {"converter": _sizes, "help": f"{helps[name]} Write them as 500,250."}
        elif get_origin(types) is Union:
            plain = (int, float, str, type(None))
            types = Union[*(k for k in get_args(types) if k in plain or get_origin(k) is Literal)]
        if name not in _OWN_OPTIONS:
            annotation = Annotated[types, Parameter(**shown)]  # type: ignore[valid-type]
            options.append(parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation))
    return options


def _sizes(_: Any, tokens: Sequence[Any]) -> Any:
    typed = tokens[0].value.strip("()[], ")
    if typed != "auto" and not re.fullmatch(r"\d+([-x, ]+\d+)*", typed):
        raise ValueError("sizes are whole numbers with commas between them, such as 500,250.")
    return tuple(map(int, re.findall(r"\d+", typed))) or typed
