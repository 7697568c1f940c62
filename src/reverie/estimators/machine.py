"""What every Boltzmann machine of two blocks can do: log Z, samples and filled gaps."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from reverie.encoding.rows import Rows
from reverie.estimators import posteriors
from reverie.estimators.base import Encoded, RandomState, check_count
from reverie.estimators.learned import Learned
from reverie.estimators.rbm_compiled import Model
from reverie.likelihood.bounds import LogPartition
from reverie.likelihood.gaps import Posterior
from reverie.sampling.equilibrium import N_CHAINS, Mixing
from reverie.training.batches import Indices

MAX_CELLS = 1 << 31
_CHUNK_CELLS = 1 << 23


class Machine(Encoded):
    @abstractmethod
    def _model(self) -> Model:
        """The energy. Its visible block begins with the data's units."""

    def _model_at(self, length: int | None) -> Model:
        if length is not None:
            raise ValueError("Only a model of word counts takes a length.")
        return self._model()

    def _adopt_learned(self, learned: Learned) -> None:
        self._adopt_form(learned.form, learned.encoding)
        self.history_, self.n_iter_ = learned.history, learned.n_iter
        self._learned, self._own_seed = learned, learned.seed

    def log_partition(
        self,
        method: Literal["auto", "exact", "ais"] = "auto",
        *,
        n_chains: int | None = None,
        n_temperatures: int | None = None,
        length: int | None = None,
    ) -> LogPartition:
        """Log Z with a 95% interval. The default result is kept, for `score` and `save`,
        until a later call finds a narrower one.

        Parameters
        ----------
        method : {"auto", "exact", "ais"}
            By default exact if a layer has at most about 24 binary units.
        n_chains : int, optional
            Chains in each direction of AIS; 128 by default.
        n_temperatures : int, optional
            Steps in each direction. By default they grow until the interval is narrow.
        length : int, optional
            For word counts, the length of the documents; by default a typical one.
        """
        if method not in ("auto", "exact", "ais"):
            raise ValueError(f"method must be 'auto', 'exact' or 'ais', not {method!r}.")
        check_count(n_chains, "n_chains", 2)
        check_count(n_temperatures, "n_temperatures", 1)
        model = self._model_at(length)
        return self._learned.log_partition(model, method, n_chains, n_temperatures)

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
        encoding, form = self._encoding, self._form
        self._check_n_samples(n_samples)
        check_scalar(temperature, "temperature", Real, min_val=0.01, max_val=100)
        check_count(n_steps, "n_steps", 1)
        if temperature != 1:
            self._learned.check_normalised()
        known = form.partial_row({} if given is None else dict(given), encoding.n_columns)
        held, values = ~np.isnan(known.matrix[0]), None
        if held.any():
            encoding.check_condition(known)
            values = self._learned.values(known.matrix)[0]
        seed = self._seed(random_state)
        starts = range(0, n_samples, N_CHAINS)
        draws = self._learned.sampler(seed, model, values, temperature).draws(len(starts), n_steps)
        drawn = np.empty((n_samples, encoding.n_columns), np.float32)
        for start, states in zip(starts, draws, strict=True):
            drawn[start : start + N_CHAINS] = model.visible.values(states)[
                : n_samples - start, : encoding.n_columns
            ]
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
        rows, encoding, form = self._rows(X), self._encoding, self._form
        which = encoding.incomplete(rows)
        most = MAX_CELLS // max(len(which) * rows.n_columns, 1)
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
            drawn = posteriors.draws(seed, path, self._learned.values(rows[which]), n_draws)
            numbers[:] = [encoding.decode(values[:, : rows.n_columns], rng) for values in drawn]
        numbers[:, ~np.isnan(rows[which])] = np.nan
        copies = [form.replaced(X, which, each) for each in numbers]
        return copies[0] if n_draws is None else copies

    def column_proba(self, X: Any, column: Any) -> Any:
        """The probability of each value of a discrete column, given the rest of each row.

        The result has a column for each value, in rising order, and is a frame if ``X`` is one.
        What ``X`` holds in that column is not used, and a frame need not have it.
        """
        check_is_fitted(self)
        encoding, form = self._encoding, self._form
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

    def _check_n_samples(self, n_samples: int) -> None:
        most = MAX_CELLS // self._encoding.n_columns
        check_scalar(n_samples, "n_samples", Integral, min_val=1, max_val=most)

    def _chunks(self, which: Indices) -> list[Indices]:
        """Few enough rows at a time to hold a state for each."""
        size = max(_CHUNK_CELLS // (self._encoding.width + len(self._learned.activity)), 1)
        return [which[start : start + size] for start in range(0, len(which), size)]

    def _posteriors(
        self, rows: Rows, which: Indices | None = None, hide: int | None = None
    ) -> Iterator[tuple[Indices, Posterior]]:
        """For the given rows, or those with gaps. The column ``hide`` counts as missing."""
        encoding = self._encoding
        which = encoding.incomplete(rows) if which is None else which
        path = self._learned.located(self._model())[0] if len(which) else None
        for chunk in self._chunks(which):
            block = rows[chunk].astype(np.float64)
            if hide is not None:
                block[:, hide] = np.nan
            assert path is not None
            found = posteriors.posterior((self._own_seed, 7), path, self._learned.values(block))
            yield chunk, found._replace(visible=found.visible[:, : encoding.width])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_learned")
