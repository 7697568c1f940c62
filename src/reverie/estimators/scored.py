"""What follows from a log-likelihood for each row."""

import math
from abc import abstractmethod
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from reverie.encoding.counts import lengths
from reverie.encoding.rows import Rows, checked_weights
from reverie.estimators.base import Encoded


class Scored(Encoded):
    @abstractmethod
    def _scores(self, rows: Rows) -> NDArray[np.float64]: ...

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean of `score_samples`."""
        scores = self._scores(self._rows(X))
        return float(np.average(scores, weights=checked_weights(sample_weight, len(scores))))

    def anomaly_scores(self, X: Any) -> NDArray[np.float64]:
        """How odd each row is: minus its log-likelihood, plus how extreme its numbers are.

        For word counts it is minus the log-likelihood for each word.
        """
        rows = self._rows(X)
        scores = -self._scores(rows)
        for span, block in rows.blocks():
            scores[span] += self._encoding.extremity(block)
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
