"""The methods of an RBM that say how likely rows are."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from reverie.encoding.counts import MAX_LENGTH, lengths
from reverie.encoding.rows import Rows
from reverie.estimators import rbm_compiled as compiled
from reverie.estimators import rbm_counts
from reverie.estimators.rbm_state import RBMState
from reverie.estimators.scored import Scored
from reverie.likelihood.exact import enumeration_cost

_CHEAP_ENUMERATION = 1 << 24


class RBMScores(RBMState, Scored):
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
        energies, encoding = self._apply(compiled.free_energies, rows), self._encoding
        for which, posterior in self._posteriors(rows):
            energies[which] = -posterior.log_mass
        for span, block in rows.blocks() if encoding.kind == "table" or rows.extent.missing else ():
            energies[span] -= encoding.log_density(block)
        return energies

    def _model_at(self, length: int | None) -> compiled.Model:
        model = self._model()
        if length is None or self.visible_ != "counts":
            return super()._model_at(length)
        check_scalar(length, "length", Integral, min_val=0, max_val=4 * 4 * MAX_LENGTH)
        return rbm_counts.of_length(model, length)

    def _log_z_at(self, length: int) -> float:
        return self.log_partition(length=length).value
