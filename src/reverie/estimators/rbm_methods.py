"""The methods of an RBM that give features, samples and filled gaps."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from reverie.encoding.rows import Rows
from reverie.estimators import rbm_compiled as compiled
from reverie.estimators import rbm_gaps
from reverie.estimators.rbm_scores import RBMScores, check_count
from reverie.sampling.equilibrium import N_CHAINS, Mixing

_MAX_CELLS = 1 << 31
RandomState = int | np.random.RandomState | None


class FittedRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, RBMScores):
    def transform(self, X: Any) -> NDArray[np.floating]:
        """The mean of each hidden unit, given the cells of each row that are present."""
        rows = self._rows(X)
        means = self._apply(compiled.hidden_means, rows, dtype=rows.float_type)
        for which, posterior in self._posteriors(rows):
            means[which] = posterior.hidden
        return means

    def inverse_transform(self, H: Any) -> Any:
        """The mean of each number, and the likeliest of each category, given hidden values."""
        model, rows = self._model(), Rows.of(H)
        if rows.n_columns != self._n_features_out:
            raise ValueError(
                f"H has {rows.n_columns} columns, for {self._n_features_out} hidden units."
            )
        rows.refuse(lambda block: ~np.isfinite(block), "hidden values must be finite")
        encoding, numbers = self._learned.encoding, []
        for chunk in self._chunks(np.arange(len(rows))):
            means = compiled.apply(compiled.visible_means, model, Rows(rows[chunk]))
            numbers.append(encoding.expected(means))
        out = self._learned.form.new(np.concatenate(numbers), means=encoding.kind != "categorical")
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
        numbers = self._learned.encoding.decode(values, np.random.default_rng(seed))
        return self._learned.form.like(X, numbers)

    def sample(
        self,
        n_samples: int = 1,
        *,
        given: Mapping[Any, Any] | None = None,
        temperature: float = 1.0,
        length: int | None = None,
        n_steps: int | None = None,
        random_state: RandomState = None,
    ) -> Any:
        """New rows from the model, of the same type, columns and dtypes as the training data.

        Parameters
        ----------
        n_samples : int
        given : dict, optional
            Values to condition on: by column name or position, or letters by residue number.
        temperature : float
            What the energy is divided by. Below one, the samples are likelier and less varied.
        length : int, optional
            For word counts, the words in each document; by default a typical number.
        n_steps : int, optional
            Steps between draws from a chain. By default as many as the chains need to mix.
        random_state : int or RandomState, optional
            By default each call draws afresh, from the estimator's own seed.
        """
        model = self._model_at(length)
        encoding, form = self._learned.encoding, self._learned.form
        most = _MAX_CELLS // encoding.n_columns
        check_scalar(n_samples, "n_samples", Integral, min_val=1, max_val=most)
        check_scalar(temperature, "temperature", Real, min_val=0.01, max_val=100)
        check_count(n_steps, "n_steps", 1)
        if temperature != 1:
            self._learned.check_normalised()
        known = form.partial_row({} if given is None else dict(given), encoding.n_columns)
        held, values = ~np.isnan(known.matrix[0]), None
        if held.any():
            encoding.check_condition(known)
            values = encoding.encode(known.matrix)[0]
        seed = self._seed(random_state)
        starts = range(0, n_samples, N_CHAINS)
        draws = self._learned.sampler(seed, model, values, temperature).draws(len(starts), n_steps)
        drawn = np.empty((n_samples, encoding.n_columns), np.float32)
        for start, states in zip(starts, draws, strict=True):
            drawn[start : start + N_CHAINS] = model.visible.values(states)[: n_samples - start]
        numbers = encoding.decode(drawn, np.random.default_rng(seed))
        return form.new(np.where(held, known.matrix, numbers) if held.any() else numbers)

    def impute(
        self, X: Any, n_draws: int | None = None, *, random_state: RandomState = None
    ) -> Any:
        """A copy of ``X`` with its missing cells filled, and all others as they were.

        Parameters
        ----------
        X : like the training data
        n_draws : int, optional
            For multiple imputation: gives a list of so many copies, each filled with a fresh draw.
            By default there is one, filled with the mean of a number and the likeliest category.
        random_state : int or RandomState, optional
            For the draws.
        """
        rows, encoding, form = self._rows(X), self._learned.encoding, self._learned.form
        which = encoding.incomplete(rows)
        most = _MAX_CELLS // max(len(which) * rows.n_columns, 1)
        check_scalar(
            1 if n_draws is None else n_draws, "n_draws", Integral, min_val=1, max_val=most
        )
        numbers = np.empty((n_draws or 1, len(which), rows.n_columns))
        if n_draws is None:
            for chunk, posterior in self._posteriors(rows, which):
                numbers[0, np.searchsorted(which, chunk)] = encoding.guess(posterior.visible)
        elif len(which):
            seed, path = self._seed(random_state), self._learned.located(self._model())[0]
            rng = np.random.default_rng(seed)
            drawn = rbm_gaps.draws(seed, path, encoding.encode(rows[which]), n_draws)
            numbers[:] = [encoding.decode(values, rng) for values in drawn]
        numbers[:, ~np.isnan(rows[which])] = np.nan
        copies = [form.replaced(X, which, each) for each in numbers]
        return copies[0] if n_draws is None else copies

    def column_proba(self, X: Any, column: Any) -> Any:
        """The probability of each value of a discrete column, given the rest of each row.

        The result has a column for each value, in rising order, and is a frame if ``X`` is one.
        What ``X`` holds in that column is not used, and a frame need not have it.
        """
        check_is_fitted(self)
        encoding, form = self._learned.encoding, self._learned.form
        position = form.position(column)
        if (outcomes := encoding.outcomes(position)) is None:
            raise ValueError(f"The column {column!r} is not discrete, or has too many values.")
        rows = self._rows(X, without=position)
        table = np.empty((len(rows), len(outcomes)))
        for chunk, posterior in self._posteriors(rows, np.arange(len(rows)), hide=position):
            table[chunk] = encoding.probabilities(posterior.visible, position).clip(0)
        return form.labelled(X, position, outcomes, table / table.sum(1, keepdims=True))

    def mixing(self) -> Mixing:
        """How fast the chains behind `sample` forget their place: ``lags`` and ``memories``."""
        model = self._model()
        return self._learned.sampler((self._learned.seed, 8), model).settle()
