"""The deep belief net."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from reverie.arrays import Array
from reverie.encoding.kinds import Kind
from reverie.encoding.rows import Rows
from reverie.estimators.base import (
    COUNT,
    EPOCHS,
    RandomState,
    draw_seed,
    under,
)
from reverie.estimators.belief import Belief
from reverie.estimators.blocks import map_blocks
from reverie.estimators.dbn_tuning import tuned
from reverie.estimators.rbm import RBM
from reverie.estimators.rbm_parameters import Parameters
from reverie.estimators.stack import SHARED_CONSTRAINTS, Stack, repeated
from reverie.estimators.stacking import Clock, Data, greedy
from reverie.io.model_file import Arrays, Description
from reverie.keys import Key, key_from
from reverie.likelihood.bounds import LogPartition
from reverie.models.dbn import BeliefNet
from reverie.models.network import Layer
from reverie.sampling.equilibrium import Mixing


class DBN(Stack):
    """Deep belief net: a stack of RBMs that gives features, samples and a bound on the likelihood.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int or "auto"
        Units in each hidden layer, from the data up. By default two layers that follow from the
        numbers of rows and columns.
    visible : {"auto", "bernoulli", "spin", "categorical", "gaussian", "counts"} or dict
        Kind of the visible units, as for RBM.
    method : {"auto", "cd", "pcd", "jumps", "pt"}
        Where the samples for training come from, as for RBM.
    pretrain_iter : int or "auto"
        Epochs for each RBM. By default each is watched on held-out rows.
    n_iter : int
        Epochs of up-down fine-tuning, which no held-out rows watch. By default there is none.
    gibbs_steps : int
        Sweeps in the top RBM for each update of fine-tuning.
    learning_rate : float or "auto"
        RMSProp's rate at the start of fine-tuning.
    batch_size : int or "auto"
        Rows in an update.
    weight_decay : float or "auto"
        Coefficient of an L2 penalty. By default each RBM has a prior that follows from the data.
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
    rbms_ : list of RBM
        The last is the net's top. The others are as greedy training left them.
    recognition_, generation_ : list of named tuples
        The ways up and down of each layer below the top, with the fields ``components``,
        ``intercept_visible``, ``intercept_hidden`` and ``variance`` as in RBM.
    hidden_layer_sizes_ : tuple of int
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value, for fine-tuning.
    n_iter_ : int
        Epochs of fine-tuning begun.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SHARED_CONSTRAINTS,
        "method": [StrOptions({"auto", "cd", "pcd", "jumps", "pt"})],
        "n_iter": [EPOCHS],
        "gibbs_steps": [COUNT],
        "binarize": ["boolean"],
    }

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] | Literal["auto"] = "auto",
        *,
        visible: Literal["auto", Kind] | Mapping[Any, Any] = "auto",
        method: Literal["auto", "cd", "pcd", "jumps", "pt"] = "auto",
        pretrain_iter: int | Literal["auto"] = "auto",
        n_iter: int = 0,
        gibbs_steps: int = 1,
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
        self.method = method
        self.pretrain_iter = pretrain_iter
        self.n_iter = n_iter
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
        clock, seed = Clock(self.max_time), draw_seed(self.random_state)
        sizes, data = data.sizes(self.hidden_layer_sizes, (1, 1)), data.reweighted()
        if (tuning := self.n_iter > 0) and len(sizes) == 1:
            raise ValueError("Up-down needs two hidden layers; with one, leave n_iter at 0.")
        names = ("visible", "method", "batch_size", "weight_decay", "binarize", "verbose")
        template = RBM(n_iter=self.pretrain_iter, **{name: getattr(self, name) for name in names})
        belief = Belief(greedy(data, template, sizes, seed, clock.seconds(0.7 if tuning else 1)))
        return self._adopt(*tuned(self, belief, data, seed, clock) if tuning else (belief, {}))

    def inverse_transform(self, H: Any) -> Any:
        """The rows that values of the top layer stand for, after one pass of means down."""
        check_is_fitted(self)
        below = self.rbms_[-1].inverse_transform(H)
        if len(self.rbms_) == 1:
            return below
        net, width = self._belief.net(gaps=False), self._belief.width
        means = map_blocks(BeliefNet.reconstruction, net, Rows(np.asarray(below)), width=width)
        return self.rbms_[0]._expected([means], H)

    def sample(
        self,
        n_samples: int = 1,
        *,
        length: int | None = None,
        n_steps: int | None = None,
        random_state: RandomState = None,
    ) -> Any:
        """New rows: a sample of the top RBM at equilibrium, and one pass down from it.

        The arguments are as for `RBM.sample`.
        """
        check_is_fitted(self)
        if len(self.rbms_) == 1:
            options: Any = {"length": length, "n_steps": n_steps, "random_state": random_state}
            return self.rbms_[0].sample(n_samples, **options)
        return self._belief.sample(n_samples, self._seed(random_state), length, n_steps=n_steps)

    def impute(
        self, X: Any, n_draws: int | None = None, *, random_state: RandomState = None
    ) -> Any:
        """`RBM.impute` by the first RBM, since a directed net cannot infer its gaps exactly."""
        check_is_fitted(self)
        return self.rbms_[0].impute(X, n_draws, random_state=random_state)

    def log_partition(self, *arguments: Any, **options: Any) -> LogPartition:
        """`RBM.log_partition` of the top RBM, which is the net's."""
        check_is_fitted(self)
        return self.rbms_[-1].log_partition(*arguments, **options)

    def mixing(self) -> Mixing:
        """`RBM.mixing` of the top RBM."""
        check_is_fitted(self)
        return self.rbms_[-1].mixing()

    def _means(self, rows: Rows, depth: int, dtype: Any = np.float32) -> NDArray[np.floating]:
        if len(self.rbms_) == 1:
            return self.rbms_[0]._features(rows, dtype)
        return self._belief.apply(_means, rows, depth, dtype=dtype)

    def _ways_up(self) -> list[Parameters]:
        return [*self.recognition_, self.rbms_[-1]._parameters()]

    def _bounds(self, rows: Rows, reduce: Any) -> NDArray[np.float64]:
        if len(self.rbms_) == 1:
            return self.rbms_[0]._scores(rows)
        bounds = super()._bounds(rows, reduce)
        for span, block in rows.blocks() if self._encoding.log_volume else ():
            bounds[span] -= self._encoding.log_volume * ~np.isnan(block).all(1)
        return bounds

    def _log_weights(self, rows: Rows) -> NDArray[np.float64]:
        return self._belief.apply(_log_weights, rows, key_from((self._own_seed, 7)))

    def _unfolded(self) -> tuple[list[Layer], np.ndarray]:
        ways_up = zip(self.rbms_, self._ways_up(), strict=True)
        centred = (rbm._centred(each.energy(rbm._encoding, "bernoulli")) for rbm, each in ways_up)
        return list(map(Layer.of, centred)), self.rbms_[-1]._learned.activity

    def _adopt(self, belief: Belief, history: dict[str, np.ndarray]) -> Self:
        first, tied = belief.rbms[0], [each._parameters() for each in belief.rbms[:-1]]
        self._adopt_form(first._form, first._encoding)
        self._belief, self._own_seed, self.rbms_ = belief, first._own_seed, belief.rbms
        self.recognition_, self.generation_ = belief.recognition or tied, belief.generation or tied
        self.hidden_layer_sizes_ = tuple(len(each.components_) for each in belief.rbms)
        self.history_ = history
        self.n_iter_ = math.ceil(history["seconds"][-1, 0]) if history else 0
        self._n_rows_seen = first._learned.seen.n_rows * bool(first.n_iter_ or self.n_iter_)
        return self

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = self._belief.export()
        arrays |= {f"history/{name}": series for name, series in self.history_.items()}
        return state | {"n_draws": self._n_draws}, arrays

    def _import(self, state: Description, arrays: Arrays) -> None:
        self._adopt(Belief.imported(state, arrays), under(arrays, "history/"))
        self._n_draws = state["n_draws"]

    def _summary(self) -> dict[str, Any]:
        facts = self.rbms_[0]._summary()
        facts = {label: facts[label] for label in facts if label not in ("Training", "Log Z")}
        facts["Hidden units"] = ", ".join(map(str, self.hidden_layer_sizes_))
        return facts | {"Fine-tuning": f"{self.n_iter_} epochs of up-down"}


def _means(net: BeliefNet, values: Array, depth: int) -> Array:
    below = replace(net, recognition=(*net.recognition, net.top)[: depth + 1])
    return below.features(net.embed(values))


def _log_weights(net: BeliefNet, values: Array, key: Key) -> Array:
    return repeated(net.log_weight, key, values, net.embed(values), values == values)
