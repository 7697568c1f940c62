"""What classifiers and regressors share: a pretrained stack, unfolded and trained to predict."""

import copy
import math
from abc import abstractmethod
from dataclasses import asdict, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from reverie.encoding.rows import Rows, blaming, checked_groups
from reverie.estimators.backprop import Plan, backpropagate
from reverie.estimators.base import (
    AUTO,
    Encoded,
    draw_seed,
    nested,
    under,
    unnested,
)
from reverie.estimators.blocks import map_blocks
from reverie.estimators.dbn import DBN
from reverie.estimators.layers import export_layers, import_layers, plain
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.stack import SHARED_CONSTRAINTS, Unfoldable
from reverie.estimators.stacking import Clock, Data, epochs_of
from reverie.io.model_file import Arrays, Description
from reverie.models.network import Layer, Network
from reverie.training.history import History

_DROPOUT = Interval(Real, 0, 1, closed="left")
PREDICTOR_CONSTRAINTS: dict[str, list[Any]] = {
    **{name: each for name, each in SHARED_CONSTRAINTS.items() if name != "weight_decay"},
    "dropout": [_DROPOUT, AUTO],
    "input_dropout": [_DROPOUT, AUTO],
    "semi_supervised": ["boolean"],
}
_CHUNK_CELLS = 1 << 24


class Predictor(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Encoded):
    _TARGETS: ClassVar[Any]  # `Labels` or `Numbers`

    _targets: Any
    hidden_layer_sizes: Any
    visible: Any
    pretrain_iter: Any
    semi_supervised: bool
    max_time: float | None
    random_state: Any
    verbose: Any

    @abstractmethod
    def _losses(self, outputs: np.ndarray, targets: np.ndarray, noise: Any) -> np.ndarray:
        """What each row costs, for early stopping."""

    @abstractmethod
    def _adopt_targets(self, targets: Any) -> None: ...

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        validation: tuple[Any, Any] | None = None,
        groups: ArrayLike | None = None,
        pretrained: Any = None,
    ) -> Self:
        """Pretrain on all rows, and then learn to predict from those that have a target.

        Parameters
        ----------
        X : anything that RBM takes
        y : array-like of shape (n_rows,) or (n_rows, n_targets), or a frame
        sample_weight : array-like of shape (n_rows,), optional
            Rows are visited in proportion to their weights.
        validation : pair of X and y, optional
            Rows to watch in place of a held-out part of ``X``. They are never trained on.
        groups : array-like of shape (n_rows,), optional
            Rows with the same label are held out together or not at all.
        pretrained : fitted DBN, DBM or autoencoder, optional
            A stack to start from, in place of pretraining. It is left as it is.
        """
        self._validate_params()
        clock, seed = Clock(self.max_time), draw_seed(self.random_state)
        if pretrained is None:
            data = Data.of(X, self.visible, sample_weight, groups)
        elif isinstance(pretrained, Unfoldable):
            data = Data.seen_by(pretrained, X, sample_weight, groups)
        else:
            raise ValueError(
                f"pretrained must be a fitted DBN, DBM or autoencoder, not {pretrained!r}."
            )
        targets = self._TARGETS.of(y, len(data.rows), self.semi_supervised, data.weights)
        codes = targets.encode(y, len(data.rows), self.semi_supervised)
        families = None if groups is None else checked_groups(groups, len(data.rows))
        others = None if validation is None else self._validation(data, targets, validation)

        fitted = type(self)(**self.get_params())  # a fit that fails leaves this one as it was
        fitted._adopt_form(data.form, data.outline.encoding)
        fitted._adopt_targets(targets)
        fitted._own_seed = seed
        plan = fitted._plan(data, codes, clock)
        stack = pretrained or fitted._pretrained(data, **fitted._pretraining(data, clock))
        with History("Fine-tuning", bool(self.verbose)) as history:
            fitted._learn(stack, replace(plan, families=families, others=others), history)
        fitted._adopt_history(history.arrays())
        fitted._finish(plan)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(fitted.__dict__)
        return self

    def transform(self, X: Any) -> NDArray[np.floating]:
        """The last hidden layer: the representation that all targets share."""
        return self._features(self._rows(X))

    def _features(self, rows: Rows) -> NDArray[np.floating]:
        return self._apply(Network.features, rows, rows.float_type)

    def _pretraining(self, data: Data, clock: Clock) -> dict[str, Any]:
        """Features need less care than a likelihood does: a run of fixed length, unwatched."""
        n_rows = len(data.rows)
        n_steps = np.clip(40 * n_rows**0.5, 1000, 10_000)
        return {
            **{name: getattr(self, name) for name in ("hidden_layer_sizes", "visible", "verbose")},
            "pretrain_iter": unless_auto(self.pretrain_iter, epochs_of(n_steps, n_rows)),
            "max_time": clock.seconds(0.4),
            "random_state": self._own_seed,
        }

    def _pretrained(self, data: Data, **settings: Any) -> Unfoldable:
        return DBN(method="cd", n_iter=0, **settings)._fit(data)

    def _finish(self, plan: Plan) -> None:
        """Whatever is learned from the trained model's own predictions."""

    def _validation(self, data: Data, targets: Any, pair: Any) -> tuple[Rows, np.ndarray]:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError("validation must be a pair, (X, y).")
        with blaming("validation"):
            data.outline.encoding.check(rows := data.form.rows(pair[0]))
            return rows, targets.encode(pair[1], len(rows), self.semi_supervised)

    def _plan(self, data: Data, codes: np.ndarray, clock: Clock) -> Plan:
        return Plan(self, data, codes, clock.deadline)

    def _learn(self, stack: Unfoldable, plan: Plan, history: History) -> None:
        self._stack: Any = copy.deepcopy(stack) if stack._n_beside else None
        self._adopt_layers(backpropagate(stack, plan, history))

    def _apply(self, function: Any, rows: Rows, dtype: Any = np.float64) -> Any:
        """A function of the network and its inputs, for each row."""
        network = single(Network(self._encoding.blank, self._layers))
        options = {"width": network.width, "dtype": dtype, "short_cut": False}
        if self._stack is None:
            return map_blocks(
                function, network, rows, encode=self._encoding.encode_finely, **options
            )
        parts = []
        for _, block in rows.blocks(max(_CHUNK_CELLS // network.width, 1)):
            inputs = self._encoding.encode_finely(block), self._stack._side_input(Rows(block))
            parts.append(map_blocks(function, network, Rows(np.hstack(inputs)), **options))
        return np.concatenate(parts)

    def _adopt_layers(self, layers: list[Layer]) -> None:
        self._layers = tuple(map(plain, layers))
        sizes = tuple(len(each.bias) for each in layers[:-1])
        self.hidden_layer_sizes_ = sizes or self._stack.hidden_layer_sizes_

    def _adopt_history(self, history: dict[str, np.ndarray]) -> None:
        self.history_ = history
        self.n_iter_ = math.ceil(history["seconds"][-1, 0]) if history else 0

    @property
    def _n_features_out(self) -> int:
        return self.hidden_layer_sizes_[-1]

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = self._export_form()
        arrays |= {f"history/{name}": series for name, series in self.history_.items()}
        activations, own = export_layers(self._layers)
        stacks, theirs = nested([self._stack] if self._stack else [])
        state |= {"targets": asdict(self._targets), "layers": activations, "stacks": stacks}
        return state, arrays | own | theirs

    def _import(self, state: Description, arrays: Arrays) -> None:
        self._import_form(state, arrays)
        self._adopt_targets(self._TARGETS(**state["targets"]))
        self._adopt_history(under(arrays, "history/"))
        self._stack = next(iter(unnested(state["stacks"], arrays)), None)
        activations = state.get("layers", ["sigmoid"] * state.get("n_layers", 0))
        self._adopt_layers(import_layers(activations, arrays))

    def _summary(self) -> dict[str, Any]:
        kind = "columns of a table" if self._encoding.kind == "table" else self._encoding.kind
        facts = {
            "Inputs": f"{self._encoding.n_columns} {kind}",
            **self._form.facts(),
            "Hidden units": ", ".join(map(str, self.hidden_layer_sizes_)),
            "Predicts": ", ".join(map(str, self._target_names)),
        }
        if "seconds" in self.history_:
            facts["Fine-tuning"] = "{:.4g} epochs in {:.1f} s".format(*self.history_["seconds"][-1])
        return facts

    @property
    def _target_names(self) -> list[Any]:
        return self._targets.titles

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "history_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
