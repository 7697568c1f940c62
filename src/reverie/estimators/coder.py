"""What all estimators with an encoder and a decoder share."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from reverie.encoding.counts import Counts, Shares
from reverie.encoding.rows import Rows, blaming, checked_groups, checked_weights
from reverie.estimators.base import Encoded, draw_seed, under
from reverie.estimators.blocks import map_blocks
from reverie.estimators.coder_fit import Job
from reverie.estimators.layers import export_layers, import_layers, plain
from reverie.estimators.rbm_parameters import Parameters, single
from reverie.estimators.stack import SHARED_CONSTRAINTS, Unfoldable
from reverie.estimators.stacking import Clock, Data
from reverie.io.model_file import Arrays, Description
from reverie.models.autoencoder import Autoencoder
from reverie.models.network import Layer

CODER_CONSTRAINTS = {name: e for name, e in SHARED_CONSTRAINTS.items() if name != "weight_decay"}
_CHUNK_CELLS = 1 << 24


class Coder(Encoded):
    visible: Any
    max_time: float | None
    random_state: Any

    @abstractmethod
    def _learn(self, job: Job) -> Autoencoder: ...

    @abstractmethod
    def _code_values(self, rows: Rows) -> np.ndarray: ...

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        validation: Any = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from the rows of ``X``. The arguments are as for `RBM.fit`."""
        self._validate_params()
        clock, data = Clock(self.max_time), self._data(X, sample_weight, groups).reweighted()
        if isinstance(encoding := data.outline.encoding, Counts):
            encoding = Shares(encoding.n_columns, encoding.length)
            data = data._replace(outline=data.outline._replace(encoding=encoding))
        fitted = type(self)(**self.get_params())  # a fit that fails leaves this one as it was
        fitted._adopt_form(data.form, encoding)
        fitted._own_seed = draw_seed(self.random_state)
        job = Job(fitted, data, fitted._own_seed, clock)
        job.families = None if groups is None else checked_groups(groups, len(data.rows))
        if validation is not None:
            with blaming("validation"):
                encoding.check(others := data.form.rows(validation))
            job.others = others
        fitted._adopt(fitted._learn(job), job.history)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(fitted.__dict__)
        return self

    def inverse_transform(self, codes: Any) -> Any:
        """The mean of each number, and the likeliest of each category, given codes.

        For words it gives the counts to expect in a document of typical length.
        """
        check_is_fitted(self)
        rows, model = Rows.of(codes), self._model
        if rows.n_columns != (size := len(model.decoder[0].offset)):
            raise ValueError(f"The codes have {rows.n_columns} columns, and the model's {size}.")
        rows.refuse(lambda block: ~np.isfinite(block), "codes must be finite")
        out = self._form.new(self._decoded(rows), means=self._encoding.kind != "categorical")
        indexed = hasattr(out, "set_axis") and hasattr(codes, "iloc")
        return out.set_axis(codes.index) if indexed else out

    def reconstruct(self, X: Any) -> Any:
        """The rows after a pass through their codes. A table keeps the columns left out."""
        out = self.inverse_transform(np.asarray(self.transform(X)))
        if not (hasattr(out, "set_axis") and hasattr(X, "iloc")):
            return out
        out = out.set_axis(X.index)
        for name in set(out) & set(X) - set(self._form.names or out):
            out[name] = X[name]
        return out

    def _data(self, X: Any, sample_weight: ArrayLike | None, groups: Any) -> Data:
        return Data.of(X, self.visible, sample_weight, groups)

    def _decoded(self, codes: Rows) -> np.ndarray:
        numbers = []
        for _, block in codes.blocks(max(_CHUNK_CELLS // self._encoding.width, 1)):
            options: Any = {"width": self._model.width, "dtype": np.float32, "short_cut": False}
            means = map_blocks(Autoencoder.decoded, self._model, Rows(block), **options)
            numbers.append(self._encoding.expected(self._within_bounds(means)))
        return np.concatenate(numbers)

    def _within_bounds(self, means: np.ndarray) -> np.ndarray:
        """A linear decoder knows nothing of the values that units can take."""
        kind = self._encoding.kind
        if not self._model.direct or kind == "gaussian":
            return means
        return np.clip(means, -1 if kind == "spin" else 1e-9, None if kind == "shares" else 1)

    def _apply(self, function: Callable, rows: Rows, *arguments: Any, **options: Any) -> Any:
        options |= {"width": self._model.width, "encode": self._encoding.encode_finely}
        return map_blocks(function, self._model, rows, *arguments, **options)

    def _adopt(self, model: Autoencoder, history: dict[str, np.ndarray]) -> None:
        encoder, decoder = (tuple(map(plain, half)) for half in (model.encoder, model.decoder))
        self._model = single(replace(model, encoder=encoder, decoder=decoder, decay=None))
        self.history_ = history
        self.n_iter_ = math.ceil(history["seconds"][-1, 0]) if history else 0
        self.visible_ = "counts" if self.visible_ == "shares" else self.visible_

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = self._export_form()
        arrays |= {f"history/{name}": series for name, series in self.history_.items()}
        for half in ("encoder", "decoder"):
            state[half], own = export_layers(getattr(self._model, half), half)
            arrays |= own
        return state | {"direct": self._model.direct}, arrays

    def _import(self, state: Description, arrays: Arrays) -> None:
        self._import_form(state, arrays)
        encoder, decoder = (
            tuple(import_layers(state[e], arrays, e)) for e in ("encoder", "decoder")
        )
        model = Autoencoder(self._encoding.blank, encoder, decoder, None, state["direct"])
        self._adopt(model, under(arrays, "history/"))

    def _summary(self) -> dict[str, Any]:
        kind = "columns of a table" if self._encoding.kind == "table" else self.visible_
        facts = {"Inputs": f"{self._encoding.n_columns} {kind}", **self._form.facts()}
        if "seconds" in self.history_:
            facts["Last run"] = "{:.4g} epochs in {:.1f} s".format(*self.history_["seconds"][-1])
        return facts

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "history_")


class StackedCoder(Unfoldable, Coder):
    """An autoencoder whose layers are features in their own right."""

    def reconstruction_error(self, X: Any) -> NDArray[np.float64]:
        """Each row's squared error, summed over the cells that are present.

        Grey levels run from 0 to 1, real columns are standardised, and a table's cells are
        one-hot. For words it is the cross-entropy for each word, in nats.
        """
        rows = self._rows(X)
        return self._apply(Autoencoder.errors, rows)

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the mean of `reconstruction_error`, so that higher is better."""
        errors = self.reconstruction_error(X)
        return -float(np.average(errors, weights=checked_weights(sample_weight, len(errors))))

    @property
    def components_(self) -> np.ndarray:
        """The first layer's weights on the data's own columns, shaped as an RBM's."""
        check_is_fitted(self)
        weights, *_, variance, _ = self._ways_up()[0]
        return weights if variance is None else weights / variance

    def _learn_sizes(self, job: Job, default: tuple[int, ...]) -> tuple[int, ...]:
        wanted = self.hidden_layer_sizes
        self._n_rows_seen = len(job.data.rows)
        return job.data.sizes(default if isinstance(wanted, str) else wanted, ())

    def _means(self, rows: Rows, depth: int, dtype: Any = np.float32) -> NDArray[np.floating]:
        return self._apply(Autoencoder.features, rows, depth, dtype=dtype)

    def _code_values(self, rows: Rows) -> np.ndarray:
        return self._means(rows, len(self.hidden_layer_sizes_) - 1)

    def _ways_up(self) -> list[Parameters]:
        first, *above = (
            each.weights
            if each.activation != "signed"
            else np.subtract(*np.split(each.weights, 2)) / 2
            for each in self._model.encoder
        )
        published = self._encoding.published(first, self._encoding.blank, first[:, 0])
        return [Parameters(*published), *(Parameters(each, each[0], each[:, 0]) for each in above)]

    def _unfolded(self) -> tuple[list[Layer], np.ndarray]:
        *lower, top = self._model.encoder
        if top.activation == "signed":  # the two signs apart are more use than their difference
            return [*lower, replace(top, activation="relu")], np.zeros(len(top.bias))
        return [*lower, top], self._model.decoder[0].offset

    def _adopt(self, model: Autoencoder, history: dict[str, np.ndarray]) -> None:
        super()._adopt(model, history)
        self.hidden_layer_sizes_ = tuple(each.n_units for each in model.encoder)

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = super()._export()
        return state | {"n_rows": self._n_rows_seen}, arrays

    def _import(self, state: Description, arrays: Arrays) -> None:
        super()._import(state, arrays)
        self._n_rows_seen = state["n_rows"]

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {"Hidden units": ", ".join(map(str, self.hidden_layer_sizes_))}
