"""What all estimators share: seeds, saving and loading."""

from abc import ABCMeta, abstractmethod
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

import reverie
from reverie.io.atomic import PathLike
from reverie.io.model_file import Arrays, Description, read_model, write_model


class Estimator(BaseEstimator, metaclass=ABCMeta):
    """An estimator that fits in one model file."""

    @abstractmethod
    def _export(self) -> tuple[Description, Arrays]:
        """All that was learned, as JSON values and arrays."""

    @abstractmethod
    def _import(self, state: Description, arrays: Arrays) -> None:
        """The inverse of `_export`."""

    @abstractmethod
    def _summary(self) -> dict[str, Any]:
        """Facts for people, by label. They are stored, so that `reverie info` needs no model."""

    def save(self, path: PathLike) -> None:
        """Write the model to one file, atomically. `reverie.load` opens it.

        Parameters that are code or objects, such as an Optax optimiser or a ``RandomState``, are
        not stored: the loaded model has their defaults.
        """
        check_is_fitted(self)
        state, arrays = self._export()
        parameters = {
            name: value
            for name, value in self.get_params(deep=False).items()
            if value is None or isinstance(value, Real | str | np.bool_ | Mapping)
        }
        # JSON would turn a mapping's keys into strings.
        parameters |= {n: [*v.items()] for n, v in parameters.items() if isinstance(v, Mapping)}
        description = {"parameters": parameters, "state": state, "summary": self._summary()}
        write_model(path, {"estimator": type(self).__name__, **description}, arrays)


def load(path: PathLike) -> Any:
    """Open a model that was written by ``save``. No code in the file is run."""
    description, arrays = read_model(path)
    name = description["estimator"]
    kind = getattr(reverie, name) if name in reverie.__all__ else None
    if not (isinstance(kind, type) and issubclass(kind, Estimator)):
        raise ValueError(f"{path} holds a {name}, which this release lacks. Upgrade reverie.")
    parameters = description["parameters"].items()
    estimator = kind(
        **{n: _mapping(value) if isinstance(value, list) else value for n, value in parameters}
    )
    estimator._import(description["state"], arrays)
    return estimator


def _mapping(pairs: list[list[Any]]) -> dict[Any, Any]:
    return {tuple(key) if isinstance(key, list) else key: value for key, value in pairs}


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(1 << 31))
