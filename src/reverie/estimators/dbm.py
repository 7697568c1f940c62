"""The deep Boltzmann machine."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from reverie.arrays import Array
from reverie.encoding.kinds import Kind
from reverie.encoding.rows import Rows
from reverie.estimators import dbm_fit
from reverie.estimators.base import AUTO, COUNT, RandomState, draw_seed
from reverie.estimators.learned import Learned
from reverie.estimators.machine import Machine
from reverie.estimators.rbm_parameters import Parameters, single
from reverie.estimators.stack import SHARED_CONSTRAINTS, Stack
from reverie.estimators.stacking import Data
from reverie.io.model_file import Arrays, Description
from reverie.models.bases import SiteBases
from reverie.models.dbm import DeepMachine
from reverie.models.network import Layer
from reverie.sampling.energy import BlockEnergy, Dense
from reverie.units import Bernoulli

_LISTS = ("components", "intercepts_hidden", "activities")


class DBM(Machine, Stack):
    """Deep Boltzmann machine: undirected layers, each of which hears both of its neighbours.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int or "auto"
        Units in each hidden layer, from the data up. By default two layers that follow from the
        numbers of rows and columns.
    visible : {"auto", "bernoulli", "spin", "categorical", "gaussian"} or dict
        Kind of the visible units, as for RBM.
    pretrain_iter : int or "auto"
        Epochs for the RBM that starts the first layer; by default it is watched on held-out rows.
        The others get as many, but no more than about 4,000 updates.
    n_iter : int or "auto"
        Epochs of joint training. By default as many updates as an RBM gets, watched for collapse.
    mean_field_steps : int
        Updates of each layer given a row, in training.
    gibbs_steps : int or "auto"
        Sweeps of the persistent chains for each update, as for RBM.
    learning_rate : float or "auto"
        RMSProp's rate at the start of joint training.
    batch_size : int or "auto"
        Rows in an update, and number of chains.
    weight_decay : float or "auto"
        Coefficient of an L2 penalty. By default the prior that the first RBM ends with.
    binarize : bool
        Whether grey values are drawn afresh as 0 or 1 each time that training visits them.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training, sampling and AIS.
    verbose : bool or int
        Whether to show progress bars on standard error.

    Attributes
    ----------
    components_ : list of ndarray
        The weights of each hidden layer, as (units, units below). The first are as for RBM.
    intercept_visible_, variance_ : ndarray
        As for RBM.
    intercepts_hidden_ : list of ndarray
    activities_ : list of ndarray
        The mean of each hidden unit in training, from which mean field starts.
    hidden_layer_sizes_ : tuple of int
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value, for joint training.
    n_iter_ : int
        Epochs of joint training begun.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SHARED_CONSTRAINTS,
        "mean_field_steps": [COUNT],
        "gibbs_steps": [COUNT, AUTO],
        "binarize": ["boolean"],
    }

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] | Literal["auto"] = "auto",
        *,
        visible: Literal["auto", Kind] | Mapping[Any, Any] = "auto",
        pretrain_iter: int | Literal["auto"] = "auto",
        n_iter: int | Literal["auto"] = "auto",
        mean_field_steps: int = 2,
        gibbs_steps: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        binarize: bool = False,
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.visible = visible
        self.pretrain_iter = pretrain_iter
        self.n_iter = n_iter
        self.mean_field_steps = mean_field_steps
        self.gibbs_steps = gibbs_steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.weight_decay = weight_decay
        self.binarize = binarize
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from the rows of ``X``. The arguments are as for `RBM.fit`."""
        self._validate_params()
        return self._fit(Data.of(X, self.visible, sample_weight, groups))

    def _fit(self, data: Data) -> Self:
        if data.outline.encoding.kind == "counts":
            raise ValueError(
                "A DBM cannot take word counts, whose Z differs by length; "
                "use a DBN or a DBNClassifier."
            )
        sizes, data = data.sizes(self.hidden_layer_sizes, (1, 1)), data.reweighted()
        machine, learned = dbm_fit.fit(self, data, sizes, draw_seed(self.random_state))
        (visible, *hidden), (first, *weights) = machine.plain(), machine.coupling.weights
        energy = BlockEnergy(visible, hidden[0], Dense(first))
        bottom = Parameters.of(energy, learned.encoding, np.float32)
        self.components_ = [bottom.components, *map(np.array, weights)]
        self.intercepts_hidden_ = [bottom.intercept_hidden, *(each.bias for each in hidden[1:])]
        self.activities_ = [np.array(each.offset) for each in machine.layers[1:]]
        self._adopt(bottom.intercept_visible, bottom.variance, learned)
        return self

    def _adopt(self, intercept: np.ndarray, variance: np.ndarray | None, learned: Learned) -> None:
        self.intercept_visible_, self.variance_ = intercept, variance
        self.hidden_layer_sizes_ = tuple(map(len, self.components_))
        self._adopt_learned(learned)
        learned.activity = np.concatenate(self.activities_[::2])
        self._n_rows_seen = learned.seen.n_rows * bool(self.pretrain_iter or self.n_iter)
        self._n_beside = sum(self.hidden_layer_sizes_[1:2])
        learned.beside = self._machine().bases()

    def _ways_up(self) -> list[Parameters]:
        check_is_fitted(self)
        biases = [self.intercept_visible_, *self.intercepts_hidden_]
        first, *rest = map(Parameters, self.components_, biases, biases[1:])
        return [first._replace(variance=self.variance_), *rest]

    def _machine(self) -> DeepMachine:
        """Built from the public attributes, so that changes to them count."""
        bottom: Any = self._ways_up()[0].energy(self._encoding, "bernoulli")
        units = bottom.visible, bottom.hidden, *map(Bernoulli, self.intercepts_hidden_[1:])
        weights = bottom.coupling.weights, *self.components_[1:]
        offsets = self._learned.seen.mean, *self.activities_
        return single(DeepMachine.centred(units, weights, offsets))

    def _model(self) -> BlockEnergy:
        machine = self._machine()
        return machine.path(machine.layers[0].units).model

    def _means(self, rows: Rows, depth: int, dtype: Any = np.float32) -> NDArray[np.floating]:
        options = {"dtype": dtype, "encode": self._encoding.encode}
        gaps = bool(self._encoding.missing(rows))
        return dbm_fit.apply(_means, self._machine(), rows, depth, gaps, **options)

    def _log_weights(self, rows: Rows) -> NDArray[np.float64]:
        seed, gaps = (self._own_seed, 7), bool(self._encoding.missing(rows))
        return dbm_fit.log_weights(seed, self._machine(), rows, gaps, encode=self._encoding.encode)

    def _side_input(self, rows: Rows) -> np.ndarray:
        """The second layer's mean field, which the first hears from above."""
        return self._means(rows, 1) if self._n_beside else super()._side_input(rows)

    def _unfolded(self) -> tuple[list[Layer], np.ndarray]:
        machine: Any = self._machine()
        parts = zip(machine.coupling.weights, machine.layers, machine.layers[1:], strict=False)
        first, *rest = (Layer(w, above.units.bias, below.offset) for w, below, above in parts)
        basis: Any = self._encoding.basis(self._learned.seen)
        weights, offset = (
            first.weights if basis is None else basis.weights(first.weights),
            first.offset,
        )
        if rest:
            weights = np.hstack([weights, rest[0].weights.T])
            offset = np.append(offset, self.activities_[1])
            basis = basis and SiteBases((*basis.blocks, None), (*basis.widths, len(rest[0].bias)))
        return [Layer(weights, first.bias, offset, basis), *rest], self.activities_[-1]

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = self._learned.export(*self._export_form())
        for name in _LISTS:
            arrays |= {f"{name}/{n}": part for n, part in enumerate(getattr(self, f"{name}_"))}
        arrays |= {} if self.variance_ is None else {"variance": self.variance_}
        arrays["intercept_visible"] = self.intercept_visible_
        return state | {"depth": len(self.components_)}, arrays

    def _import(self, state: Description, arrays: Arrays) -> None:
        for name in _LISTS:
            setattr(self, f"{name}_", [arrays[f"{name}/{n}"] for n in range(state["depth"])])
        learned = Learned.imported(state, arrays)
        self._adopt(arrays["intercept_visible"], arrays.get("variance"), learned)
        self._n_draws = state["n_draws"]

    def _summary(self) -> dict[str, Any]:
        sizes = ", ".join(map(str, self.hidden_layer_sizes_))
        return self._learned.summary(self._model()) | {"Hidden units": sizes}


def _means(machine: DeepMachine, values: Array, depth: int, gaps: bool) -> Array:
    return machine.mean_field(values, dbm_fit.SETTLING_STEPS, gaps)[0][depth + 1]
