"""What every classifier does with its logits."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from reverie.encoding.rows import Rows
from reverie.forms.targets import Labels
from reverie.training.supervised import Noise, by_target, confusion


class Classes(ClassifierMixin):
    semi_supervised: bool
    _confusions: list[np.ndarray] | None

    @abstractmethod
    def _logits(self, rows: Rows) -> NDArray[np.float64]: ...

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row; a column for each target if there are several."""
        chances = self._probabilities(self._rows(X))
        pairs = zip(self._targets.arrays, chances, strict=True)
        return self._targets.shaped([classes[own.argmax(1)] for classes, own in pairs])

    def predict_proba(self, X: Any) -> Any:
        """The probability of each of the ``classes_``; a list of such if there are several targets.

        With noisy labels, it is that of the true class, and not of the label that it would get.
        """
        return self._one_or_all(self._probabilities(self._rows(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of labelled rows for which every target is predicted rightly."""
        rows, known = self._rows(X), self._targets
        given = known.encode(y, len(rows), self.semi_supervised, strict=False)
        found = np.column_stack([own.argmax(1) for own in self._probabilities(rows)])
        labelled, right = ~np.isnan(given).all(1), ((found == given) | np.isnan(given)).all(1)
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(np.average(right[labelled], weights=weights))

    def _probabilities(self, rows: Rows) -> list[NDArray[np.float64]]:
        pairs = zip(self._sharpness, self._split(self._logits(rows)), strict=True)
        return [softmax(sharpness * own, axis=1) for sharpness, own in pairs]

    def _split(self, logits: np.ndarray) -> list[np.ndarray]:
        return np.split(logits, np.cumsum(self._sizes)[:-1], axis=1)

    def _adopt_targets(self, targets: Labels) -> None:
        self._targets, self._sizes = targets, tuple(map(len, targets.classes))
        self.classes_, self._confusions = self._one_or_all(targets.arrays), None
        self._sharpness = np.ones(len(self._sizes))

    def _one_or_all(self, each: Any) -> Any:
        return each[0] if len(each) == 1 else each


def brier(
    outputs: np.ndarray, targets: np.ndarray, sizes: tuple[int, ...], noise: Noise | None = None
) -> np.ndarray:
    """Brier's score of the labels. The log loss would stop a run while errors still fall."""
    total = np.zeros(len(outputs))
    for at, (own, label) in enumerate(zip(*by_target(outputs, targets, sizes), strict=True)):
        chances = softmax(own, axis=1)
        chances = chances if noise is None else chances @ confusion(noise.counts[at])
        total += label.sum(1) * np.square(chances - label).sum(1)
    return total / len(sizes)
