"""What all estimators share: seeds, the way in for data, saving and loading."""

from abc import ABCMeta, abstractmethod
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import jax
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

import reverie
from reverie.encoding.base import Encoding
from reverie.encoding.kinds import export_encoding, import_encoding
from reverie.encoding.rows import Rows
from reverie.forms.base import Form
from reverie.forms.kinds import export_form, import_form
from reverie.io.atomic import PathLike
from reverie.io.model_file import Arrays, Description, read_model, write_model
from reverie.keys import Seed

RandomState = int | np.random.RandomState | None

AUTO = StrOptions({"auto"})
COUNT = Interval(Integral, 1, 1 << 31, closed="left")
EPOCHS = Interval(Integral, 0, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
PENALTY = Interval(Real, 0, None, closed="left")


class Estimator(BaseEstimator, metaclass=ABCMeta):
    """An estimator that fits in one model file."""

    _own_seed: int
    _n_draws: int

    @abstractmethod
    def _export(self) -> tuple[Description, Arrays]:
        """All that was learned, as JSON values and arrays."""

    @abstractmethod
    def _import(self, state: Description, arrays: Arrays) -> None:
        """The inverse of `_export`."""

    @abstractmethod
    def _summary(self) -> dict[str, Any]:
        """Facts for people, by label. They are stored, so that `reverie info` needs no model."""

    def _seed(self, random_state: Any = None) -> Seed:
        """From the argument, or else the next in the estimator's own series."""
        if random_state is not None:
            return (draw_seed(random_state),)
        self._n_draws += 1
        return (self._own_seed, 6, self._n_draws)

    def save(self, path: PathLike) -> None:
        """Write the model to one file, atomically. `reverie.load` opens it.

        Parameters that are code or objects, such as an Optax optimiser or a ``RandomState``, are
        not stored: the loaded model has their defaults.
        """
        check_is_fitted(self)
        write_model(path, *described(self))


class Encoded(Estimator):
    """An estimator that takes its data through a form and an encoding."""

    def _adopt_form(self, form: Form, encoding: Encoding) -> None:
        self._form, self._encoding, self._n_draws = form, encoding, 0
        self.visible_: Any = encoding.kind
        if encoding.kind == "table":
            self.visible_ = {column.name: column.type for column in form.columns}  # type: ignore
        self.row_shape_, self.n_features_in_ = form.shape, int(np.prod(form.shape))
        self.__dict__.pop("feature_names_in_", None)
        if form.feature_names and all(isinstance(name, str) for name in form.feature_names):
            self.feature_names_in_ = np.array(form.feature_names, object)

    def _rows(self, X: Any, without: int | None = None) -> Rows:
        check_is_fitted(self)
        rows = self._form.rows(X, without)
        self._encoding.check(rows)
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _export_form(self) -> tuple[Description, Arrays]:
        encoding, arrays = export_encoding(self._encoding)
        state = {"encoding": encoding, "form": export_form(self._form)}
        return state | {"seed": self._own_seed, "n_draws": self._n_draws}, arrays

    def _import_form(self, state: Description, arrays: Arrays) -> None:
        self._adopt_form(import_form(state["form"]), import_encoding(state["encoding"], arrays))
        self._own_seed, self._n_draws = state["seed"], state["n_draws"]


def described(estimator: Estimator) -> tuple[Description, Arrays]:
    """The contents of its model file."""
    state, arrays = estimator._export()
    parameters: Description = {}
    for name, value in estimator.get_params(deep=False).items():
        if isinstance(value, Mapping):  # JSON would turn its keys into strings
            parameters[name] = [*value.items()]
        elif isinstance(value, list | range | np.ndarray) or type(value) is tuple:
            parameters[name] = list(value)
        elif value is None or isinstance(value, Real | str | np.bool_):
            parameters[name] = value
    description = {"parameters": parameters, "state": state, "summary": estimator._summary()}
    return {"estimator": type(estimator).__name__, **description}, arrays


def load(path: PathLike, *, energy: Any = None) -> Any:
    """Open a model that was written by ``save``. No code in the file is run.

    A `DeepEnergyModel` with a network of your own needs one of the same shape, as ``energy``.
    """
    description, arrays = read_model(path)
    if energy is not None:
        if description["estimator"] != "DeepEnergyModel" or "energy" in description["parameters"]:
            raise ValueError(f"{path} has no network of your own, so it takes no energy.")
        description["parameters"]["energy"] = energy
    return restored(description, arrays, path)


def restored(description: Description, arrays: Arrays, source: object = "The file") -> Any:
    """The inverse of `described`."""
    name = description["estimator"]
    kind = getattr(reverie, name) if name in reverie.__all__ else None
    if not (isinstance(kind, type) and issubclass(kind, Estimator)):
        raise ValueError(f"{source} holds a {name}, which this release lacks. Upgrade reverie.")
    parameters = description["parameters"].items()
    estimator = kind(**{name: _parameter(value) for name, value in parameters})
    estimator._import(description["state"], arrays)
    return estimator


def nested(estimators: list[Any]) -> tuple[list[Description], Arrays]:
    """Estimators as parts of another's model file."""
    parts = list(map(described, estimators))
    arrays = {f"part {n}/{name}": own[name] for n, (_, own) in enumerate(parts) for name in own}
    return [description for description, _ in parts], arrays


def unnested(descriptions: list[Description], arrays: Arrays) -> list[Any]:
    """The inverse of `nested`."""
    return [restored(each, under(arrays, f"part {n}/")) for n, each in enumerate(descriptions)]


def under(arrays: Arrays, prefix: str) -> Arrays:
    """The arrays whose names begin so, by the rest of their names."""
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def named(prefix: str, tree: Any) -> Arrays:
    """The arrays of a module, by their paths within it."""
    leaves = jax.tree.leaves_with_path(tree)
    return {
        f"{prefix}/{jax.tree_util.keystr(path, simple=True, separator='/')}": np.asarray(leaf)
        for path, leaf in leaves
        if np.ndim(leaf)
    }


def _parameter(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    if not all(isinstance(each, list) for each in value):
        return tuple(value)
    return {tuple(key) if isinstance(key, list) else key: each for key, each in value}


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(1 << 31))


def check_count(value: int | None, name: str, least: int) -> None:
    if value is not None:
        check_scalar(value, name, Integral, min_val=least, max_val=(1 << 31) - 1)
