"""The methods of an RBM that go from rows to features and back."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from jax.tree_util import Partial
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from reverie.encoding.rows import Rows
from reverie.estimators import rbm_compiled as compiled
from reverie.estimators.base import check_count
from reverie.estimators.blocks import scaled_map
from reverie.estimators.rbm_scores import RBMScores


class FittedRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, RBMScores):
    def transform(self, X: Any) -> NDArray[np.floating]:
        """The mean of each hidden unit, given the cells of each row that are present."""
        rows = self._rows(X)
        return self._features(rows, rows.float_type)

    def _features(self, rows: Rows, dtype: Any = np.float32) -> NDArray[np.floating]:
        means = self._apply(compiled.hidden_means, rows, dtype=dtype)
        for which, posterior in self._posteriors(rows):
            means[which] = posterior.hidden
        return means

    def _feature_map(self) -> Partial | None:
        """`transform` of whole rows of real numbers, for compiled code."""
        means = Partial(compiled.hidden_means, self._model())
        return scaled_map(self._encoding, means) if self.visible_ == "gaussian" else None

    def inverse_transform(self, H: Any) -> Any:
        """The mean of each number, and the likeliest of each category, given hidden values."""
        model, rows = self._model(), Rows.of(H)
        if rows.n_columns != self._n_features_out:
            raise ValueError(
                f"H has {rows.n_columns} columns, for {self._n_features_out} hidden units."
            )
        rows.refuse(lambda block: ~np.isfinite(block), "hidden values must be finite")
        chunks = (Rows(rows[chunk]) for chunk in self._chunks(np.arange(len(rows))))
        return self._expected((compiled.apply(compiled.visible_means, model, e) for e in chunks), H)

    def _expected(self, means: Iterable[np.ndarray], H: Any) -> Any:
        """The data that chunks of mean visible states stand for, with the index of ``H``."""
        numbers = np.concatenate(list(map(self._encoding.expected, means)))
        out = self._form.new(numbers, means=self._encoding.kind != "categorical")
        return out.set_axis(H.index) if hasattr(out, "set_axis") and hasattr(H, "iloc") else out

    def gibbs(self, X: Any, n_steps: int = 1) -> Any:
        """The rows after some Gibbs sweeps. Each call draws afresh."""
        if isinstance(X, np.ndarray) and X.ndim == 1:
            return self.gibbs(X[None], n_steps)[0]
        check_count(n_steps, "n_steps", 1)
        rows, seed, count = self._rows(X), self._seed(), np.array(n_steps, np.int32)
        if rows.extent.missing:
            rows.refuse(np.isnan, "gibbs needs whole rows, so impute them first")
        values = self._apply(compiled.swept, rows, count, dtype=np.float32, seed=seed)
        numbers = self._encoding.decode(values, np.random.default_rng(seed))
        return self._form.like(X, numbers)
