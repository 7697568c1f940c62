"""The methods of an RBM that say how likely rows are."""

import math
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from reverie.encoding.counts import MAX_LENGTH, lengths
from reverie.encoding.rows import Rows, checked_weights
from reverie.estimators import rbm_compiled as compiled
from reverie.estimators import rbm_counts
from reverie.estimators.rbm_state import RBMState
from reverie.likelihood.bounds import LogPartition
from reverie.likelihood.exact import enumeration_cost

_CHEAP_ENUMERATION = 1 << 24


class RBMScores(RBMState):
    def free_energy(self, X: Any) -> NDArray[np.float64]:
        """Each row's ``-log p(row) - log Z``, with any missing cells summed out."""
        return self._free_energies(self._rows(X))

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Each row's normalised log-likelihood in nats; a log-density for real columns.

        It is that of the cells that are present. For grey values it is a lower bound on the
        expected log-likelihood of a binary row drawn with those probabilities.
        """
        return self._scores(self._rows(X))

    def _scores(self, rows: Rows) -> NDArray[np.float64]:
        energies = self._free_energies(rows)
        if self.visible_ == "counts":
            exact = enumeration_cost(self._model()) <= _CHEAP_ENUMERATION
            return -energies - rbm_counts.log_partitions(lengths(rows), self._log_z_at, exact)
        scores = -energies - self.log_partition().value
        for span, block in rows.blocks() if rows.extent.missing else ():
            scores[span][np.isnan(block).all(1)] = 0  # two estimates of log Z need not cancel
        return scores

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean of `score_samples`."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=checked_weights(sample_weight, len(scores))))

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

    def anomaly_scores(self, X: Any) -> NDArray[np.float64]:
        """How odd each row is: minus its log-likelihood, plus how extreme its numbers are.

        For word counts it is minus the log-likelihood for each word.
        """
        rows = self._rows(X)
        scores = -self._scores(rows)
        for span, block in rows.blocks():
            scores[span] += self._learned.encoding.extremity(block)
        return scores / lengths(rows).clip(1) if self.visible_ == "counts" else scores

    def anomaly_threshold(self, X: Any, false_alarm_rate: float = 0.01) -> float:
        """The anomaly score that a new ordinary row exceeds with at most that probability.

        ``X`` holds ordinary rows that the model was not trained on, since it flatters the others.
        """
        check_scalar(
            false_alarm_rate,
            "false_alarm_rate",
            Real,
            min_val=0,
            max_val=1,
            include_boundaries="neither",
        )
        scores = np.sort(self.anomaly_scores(X))
        n_above = math.floor((len(scores) + 1) * false_alarm_rate + 1e-9)
        if not n_above:
            raise ValueError(
                f"A false-alarm rate of {false_alarm_rate:g} needs at least "
                f"{math.ceil(1 / false_alarm_rate) - 1:,} ordinary rows, not {len(scores):,}."
            )
        return float(scores[-n_above])

    def perplexity(self, X: Any, held_out: Any = None) -> float:
        """The perplexity of word counts, by document completion.

        The words of ``held_out`` are predicted from those in the same rows of ``X``. By default,
        half of the words of ``X`` are held out, chosen at random but repeatably.
        """
        rows, model = self._rows(X), self._model()
        if self.visible_ != "counts":
            raise ValueError("Only a model of word counts has a perplexity.")
        paired = (
            rbm_counts.halves(rows)
            if held_out is None
            else rbm_counts.pair(rows, self._rows(held_out))
        )
        log_probabilities, n_words = rbm_counts.completion(model, paired)
        if not n_words.any():
            raise ValueError("There is no held-out word that the model knows.")
        return math.exp(-log_probabilities.sum() / n_words.sum())

    def _free_energies(self, rows: Rows) -> NDArray[np.float64]:
        self._learned.check_normalised()
        energies, encoding = self._apply(compiled.free_energies, rows), self._learned.encoding
        for which, posterior in self._posteriors(rows):
            energies[which] = -posterior.log_mass
        for span, block in rows.blocks() if encoding.kind == "table" or rows.extent.missing else ():
            energies[span] -= encoding.log_density(block)
        return energies

    def _model_at(self, length: int | None) -> compiled.Model:
        model = self._model()
        if length is None:
            return model
        if self.visible_ != "counts":
            raise ValueError("Only a model of word counts takes a length.")
        check_scalar(length, "length", Integral, min_val=0, max_val=4 * 4 * MAX_LENGTH)
        return rbm_counts.of_length(model, length)

    def _log_z_at(self, length: int) -> float:
        return self.log_partition(length=length).value


def check_count(value: int | None, name: str, least: int) -> None:
    if value is not None:
        check_scalar(value, name, Integral, min_val=least, max_val=(1 << 31) - 1)
