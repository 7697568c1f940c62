"""What estimators of a smooth energy share: whitening, features, and their model file."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np
from jax.tree_util import Partial
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from reverie.arrays import Array
from reverie.encoding.rows import Rows
from reverie.encoding.whitened import Whitened
from reverie.estimators.base import Encoded, named, under
from reverie.estimators.blocks import map_blocks, scaled_map
from reverie.estimators.continuous_fit import Course
from reverie.estimators.rbm_parameters import Parameters
from reverie.io.model_file import Arrays, Description
from reverie.training.hamiltonian import Projection


class Continuous(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Encoded):
    _encoding: Whitened
    _model: Any

    @abstractmethod
    def _rebuilt(self, state: Description, arrays: Arrays) -> Any:
        """The model whose arrays have these paths."""

    @abstractmethod
    def _first_weights(self) -> np.ndarray:
        """Of the units that read whitened rows."""

    def transform(self, X: Any) -> NDArray[np.floating]:
        """The outputs of the hidden units; of a stack, those of its top layer."""
        return self._apply(features, rows := self._rows(X), dtype=rows.float_type)

    def _apply(self, function: Callable, rows: Rows, *more: Any, **options: Any) -> Any:
        """``function(model, whitened rows)`` for any number of rows."""
        width = rows.n_columns + max(map(len, map(np.atleast_1d, jax.tree.leaves(self._model))))
        options |= {"width": width, "encode": self._encoding.encode, "short_cut": False}
        model = self._encoding.projection, self._model
        return map_blocks(whitening, model, rows, function, *more, **options)

    def _feature_map(self) -> Callable:
        """`transform` of flat rows in float32, for compiled code."""
        inner = Partial(_whitened_features, (self._encoding.projection, self._model))
        return scaled_map(self._encoding, inner)

    def _adopt_fit(self, course: Course, model: Any) -> Self:
        """Only now, so that a fit that fails leaves the estimator as it was."""
        self._adopt_form(course.form, course.encoding)
        self._own_seed = course.seed
        self._adopt(model, course.history)
        return self

    def _adopt(self, model: Any, history: dict[str, np.ndarray]) -> None:
        self._model, self.history_, self.visible_ = model, history, "gaussian"
        self.n_iter_ = math.ceil(history["seconds"][-1, 0]) if history else 0
        self.n_axes_ = self._encoding.n_kept

    def _in_columns(self, filters: np.ndarray) -> np.ndarray:
        """Filters of whitened rows, as weights on the data's own columns."""
        return filters @ self._encoding.forward[:, : self.n_axes_].T

    def _pictured(self, filters: np.ndarray) -> np.ndarray:
        """As weights on whitened columns, in which faint detail does not drown the rest."""
        return filters @ self._encoding.axes[: self.n_axes_]

    def _ways_up(self) -> list[Parameters]:
        weights = self._pictured(self._first_weights())
        return [Parameters(weights, weights[0], weights[:, 0])]

    @property
    def components_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._in_columns(self._first_weights())

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = self._export_form()
        return state, arrays | named("model", self._model) | named("history", self.history_)

    def _import(self, state: Description, arrays: Arrays) -> None:
        self._import_form(state, arrays)
        self._adopt(self._rebuilt(state, under(arrays, "model/")), under(arrays, "history/"))

    def _summary(self) -> dict[str, Any]:
        shape = " x ".join(map(str, self.row_shape_))
        facts = {"Inputs": f"{shape}, whitened to {self.n_axes_} axes", **self._form.facts()}
        if self.history_:
            facts["Training"] = "{:.4g} epochs in {:.1f} s".format(*self.history_["seconds"][-1])
        return facts

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "history_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def features(model: Any, x: Array, *depth: int) -> Array:
    return model.features(x, *depth)


def _whitened_features(model: tuple[Projection, Any], values: Array) -> Array:
    return whitening(model, values, features)


def whitening(
    model: tuple[Projection, Any], values: Array, function: Callable, *more: Any
) -> Array:
    return function(model[1], model[0](values), *more)
