"""The attributes of a fitted RBM, and the way from users' data to its compiled functions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from reverie.encoding.rows import Rows
from reverie.estimators import rbm_compiled as compiled
from reverie.estimators import rbm_gaps
from reverie.estimators.base import Estimator, draw_seed
from reverie.estimators.rbm_learned import Learned
from reverie.estimators.rbm_parameters import Parameters
from reverie.io.model_file import Arrays, Description
from reverie.keys import Seed
from reverie.likelihood.gaps import Posterior
from reverie.training.batches import Indices

_CHUNK_CELLS = 1 << 23


class RBMState(Estimator):
    def _adopt(self, parameters: Parameters, learned: Learned) -> None:
        self.components_, self.intercept_visible_, self.intercept_hidden_ = parameters[:3]
        self.variance_, self.potential_ = parameters[3:]
        form, self.visible_, self.hidden_ = learned.form, learned.encoding.kind, learned.hidden
        if self.visible_ == "table":
            self.visible_ = {column.name: column.type for column in form.columns}  # type: ignore
        self.row_shape_, self.n_features_in_ = form.shape, int(np.prod(form.shape))
        self.__dict__.pop("feature_names_in_", None)
        if form.feature_names and all(isinstance(name, str) for name in form.feature_names):
            self.feature_names_in_ = np.array(form.feature_names, object)
        self.h_samples_ = (
            learned.atlas.chains if len(learned.atlas.chains) else learned.atlas.scouts
        )
        self.history_, self.n_iter_ = learned.history, learned.n_iter
        self._learned, self._n_features_out = learned, len(self.components_)

    def _parameters(self) -> Parameters:
        check_is_fitted(self)
        return Parameters(*(getattr(self, f"{name}_") for name in Parameters._fields))

    def _model(self) -> compiled.Model:
        """The energy, built from the public attributes so that changes to them count."""
        return self._parameters().energy(self._learned.encoding, self._learned.hidden)

    def _rows(self, X: Any, without: int | None = None) -> Rows:
        check_is_fitted(self)
        rows = self._learned.form.rows(X, without)
        self._learned.encoding.check(rows)
        return rows

    def _apply(self, function: Any, rows: Rows, *arguments: Any, **options: Any) -> Any:
        model, encode = self._model(), self._learned.encoding.encode
        return compiled.apply(function, model, rows, *arguments, encode=encode, **options)

    def _chunks(self, which: Indices) -> list[Indices]:
        """Few enough rows at a time to hold a state for each."""
        size = max(_CHUNK_CELLS // (self._learned.encoding.width + self._n_features_out), 1)
        return [which[start : start + size] for start in range(0, len(which), size)]

    def _posteriors(
        self, rows: Rows, which: Indices | None = None, hide: int | None = None
    ) -> Iterator[tuple[Indices, Posterior]]:
        """For the given rows, or those with gaps. The column ``hide`` counts as missing."""
        encoding = self._learned.encoding
        which = encoding.incomplete(rows) if which is None else which
        path = self._learned.located(self._model())[0] if len(which) else None
        for chunk in self._chunks(which):
            block = rows[chunk].astype(np.float64)
            if hide is not None:
                block[:, hide] = np.nan
            assert path is not None
            yield chunk, rbm_gaps.posterior((self._learned.seed, 7), path, encoding.encode(block))

    def _seed(self, random_state: Any = None) -> Seed:
        """From the argument, or else the next in the estimator's own series."""
        if random_state is not None:
            return (draw_seed(random_state),)
        self._learned.n_draws += 1
        return (self._learned.seed, 6, self._learned.n_draws)

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = self._learned.export()
        named = self._parameters()._asdict()
        return state, arrays | {name: part for name, part in named.items() if part is not None}

    def _import(self, state: Description, arrays: Arrays) -> None:
        named = {name: arrays[name] for name in Parameters._fields if name in arrays}
        self._adopt(Parameters(**named), Learned.imported(state, arrays))

    def _summary(self) -> dict[str, Any]:
        return self._learned.summary(self._model())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_learned")
