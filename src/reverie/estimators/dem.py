"""The deep energy model."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import equinox as eqx
import jax
import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from reverie.estimators.base import RandomState, under
from reverie.estimators.continuous import features
from reverie.estimators.continuous_fit import Course
from reverie.estimators.dem_layers import LAYER_CONSTRAINTS, greedy, layer_sizes, rebuilt
from reverie.estimators.density import Density
from reverie.estimators.stack import checked_depth
from reverie.io.model_file import Arrays, Description
from reverie.models.deep_energy import Bowl, DeepEnergy, NetworkEnergy


class DeepEnergyModel(Density):
    """A density of real numbers, whose energy is a feed-forward network.

    Parameters
    ----------
    hidden_layer_sizes : int, sequence of int or "auto"
        Units in each layer. By default two layers, with two units for each axis and at least 64.
    energy : {"student_t", "sigmoid"} or equinox.Module
        One layer of the first is a product of Student-t experts, and several are a stack of them.
        From Python it may be a network that maps one whitened row, in its own shape, to a number.
    n_axes : int, float or "auto"
        The principal axes to model, as a number or as a share of the variance; the others are
        Gaussian. By default all of up to 64, and else those with 99% of the variance; but past 40,
        at most 256 and one for 25 rows. A network of your own gets all.
    pretrain_iter : int or "auto"
        Epochs for each of several layers, while those below it stay as they are.
    n_iter : int or "auto"
        Epochs for all layers together. By default each stage takes 1,000 to 10,000 updates, and
        fewer if held-out rows get less likely.
    learning_rate : float or "auto"
        RMSProp's rate at the start of a stage, from which it falls to zero.
    batch_size : int or "auto"
        Rows in an update, and the number of chains.
    leapfrog_steps : int or "auto"
        Steps in each trajectory of HMC. Their size tunes itself.
    weight_decay : float or "auto"
        Weight of the squared weights.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training and of sampling.
    verbose : bool or int
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    components_ : ndarray of shape (n_units, n_features)
        The first layer's weights on the data's columns.
    network_ : equinox.Module
        The trained copy of a network of your own.
    hidden_layer_sizes_ : tuple of int
    n_axes_ : int
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value, through all stages.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **LAYER_CONSTRAINTS,
        "energy": [*LAYER_CONSTRAINTS["energy"], eqx.Module],
    }

    def __init__(
        self,
        hidden_layer_sizes: int | tuple[int, ...] | Literal["auto"] = "auto",
        *,
        energy: Literal["student_t", "sigmoid"] | eqx.Module = "student_t",
        n_axes: int | float | Literal["auto"] = "auto",
        pretrain_iter: int | Literal["auto"] = "auto",
        n_iter: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        leapfrog_steps: int | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.energy = energy
        self.n_axes = n_axes
        self.pretrain_iter = pretrain_iter
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.leapfrog_steps = leapfrog_steps
        self.weight_decay = weight_decay
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def layer_features(self, X: Any, layer: int) -> NDArray[np.floating]:
        """As `transform`, for any hidden layer, counted from 0."""
        rows, depth = self._rows(X), checked_depth(layer, len(self._layers()))
        return self._apply(features, rows, depth, dtype=rows.float_type)

    @property
    def hidden_layer_sizes_(self) -> tuple[int, ...]:
        return tuple(len(each.bias) for each in self._layers())

    @property
    def network_(self) -> Any:
        check_is_fitted(self)
        return self._model.network

    def _first_weights(self) -> np.ndarray:
        return self._layers()[0].weights

    def _layers(self) -> Any:
        check_is_fitted(self)
        if isinstance(self._model, NetworkEnergy):
            raise AttributeError("The layers of your own network are in network_.")
        return self._model.layers

    def _wanted_axes(self) -> Any:
        return self.n_axes if isinstance(self.energy, str) else "all"

    def _learn(self, course: Course) -> DeepEnergy | NetworkEnergy:
        if not isinstance(self.energy, str):
            model = self._wrapped(course.bowl, course.rows.shape or (course.rows.n_columns,))
            return course.stage(replace(model, decay=course.decay), self.n_iter, 1)
        sizes = layer_sizes(course, 64, 2)
        stack = greedy(course, sizes, self.pretrain_iter if len(sizes) > 1 else 0)
        return course.stage(stack, self.n_iter, 1)

    def _wrapped(self, bowl: Bowl, shape: tuple[int, ...]) -> NetworkEnergy:
        network: Any = self.energy
        try:
            found = eqx.filter_eval_shape(network, jax.ShapeDtypeStruct(shape, np.float32))
        except (TypeError, ValueError) as error:
            raise ValueError(f"energy must take one row, of shape {shape}: {error}") from error
        if getattr(found, "size", None) != 1:
            raise ValueError(f"energy must give one number for a row, and not {found}.")
        return NetworkEnergy.of(bowl, network, shape)

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = super()._export()
        if isinstance(self._model, DeepEnergy):
            return state | {"sigmoid": self._model.layers[0].sigmoid}, arrays
        own = {f"model/arrays/{n}": np.ravel(each) for n, each in enumerate(self._model.arrays)}
        shapes = [each.shape for each in self._model.arrays]
        return state | {"shapes": shapes, "row": self._model.shape}, arrays | own

    def _rebuilt(self, state: Description, arrays: Arrays) -> DeepEnergy | NetworkEnergy:
        if "sigmoid" in state:
            return rebuilt(arrays, state["sigmoid"])
        if isinstance(self.energy, str):
            raise ValueError(
                "This model has a network of your own, and a model file holds no code. "
                "Open it from Python, by reverie.load(path, energy=a_network_of_that_shape)."
            )
        model = self._wrapped(Bowl(**under(arrays, "bowl/")), tuple(state["row"]))
        if (shapes := [list(each.shape) for each in model.arrays]) != state["shapes"]:
            raise ValueError(f"energy has arrays of shapes {shapes}, and not {state['shapes']}.")
        own = tuple(arrays[f"arrays/{n}"].reshape(shape) for n, shape in enumerate(shapes))
        return replace(model, arrays=own)

    @property
    def _n_features_out(self) -> int:
        return self.hidden_layer_sizes_[-1]

    def _summary(self) -> dict[str, Any]:
        if isinstance(self._model, NetworkEnergy):
            return super()._summary() | {"Energy": type(self.network_).__name__}
        kind = "sigmoid" if self._model.layers[0].sigmoid else "Student-t"
        units = f"{', '.join(map(str, self.hidden_layer_sizes_))} {kind}"
        return super()._summary() | {"Hidden units": units}
