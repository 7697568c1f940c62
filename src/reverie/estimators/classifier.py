"""What the classifiers share: classes of any type, and labels that may be wrong."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from reverie.encoding.rows import Rows
from reverie.estimators.backprop import Plan
from reverie.estimators.confusions import calibrating, explaining, truths
from reverie.estimators.predictor import Predictor
from reverie.estimators.stacking import Clock, Data
from reverie.forms.base import listed
from reverie.forms.targets import Labels
from reverie.io.model_file import Arrays, Description
from reverie.models.network import Network
from reverie.training.supervised import Noise, by_target, confusion

_MOST_NOISY_CLASSES = 1000
_EM_CELLS = 1 << 22


class Classifier(ClassifierMixin, Predictor):
    _TARGETS = Labels

    noisy_labels: bool
    _confusions: list[np.ndarray] | None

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

    def suspect_labels(self, X: Any, y: Any, threshold: float = 0.5) -> pd.DataFrame:
        """The rows whose labels are more likely than ``threshold`` to be wrong, likeliest first.

        The frame has the "row" by position, its "label", the "likely" class in its place and the
        "probability" that the label is wrong; and the "target", if there are several.
        """
        rows = self._rows(X)
        if self._confusions is None:
            raise ValueError("Only a classifier fitted with noisy_labels can doubt a label.")
        codes = self._targets.encode(y, len(rows), self.semi_supervised)
        parts, chances = [], self._probabilities(rows)
        for at, (classes, matrix) in enumerate(
            zip(self._targets.arrays, self._confusions, strict=True)
        ):
            which = np.flatnonzero(codes[:, at] == codes[:, at])
            labels = codes[which, at].astype(int)
            others = truths(chances[at][which], labels, matrix)
            others[np.arange(len(which)), labels] = 0
            part = {"row": which, "label": classes[labels], "likely": classes[others.argmax(1)]}
            part |= {"target": self._target_names[at]} if len(chances) > 1 else {}
            parts.append(pd.DataFrame(part | {"probability": others.sum(1)}))
        found = pd.concat(parts).query("probability > @threshold")
        return found.sort_values("probability", ascending=False, kind="stable", ignore_index=True)

    @property
    def confusion_(self) -> Any:
        """``p(label | true class)`` with a row for each true class, if the labels were noisy."""
        if getattr(self, "_confusions", None) is None:
            raise AttributeError("Only a classifier fitted with noisy_labels has a confusion_.")
        return self._one_or_all(self._confusions)

    def _logits(self, rows: Rows) -> NDArray[np.float64]:
        return self._apply(Network.outputs, rows)

    def _probabilities(self, rows: Rows) -> list[NDArray[np.float64]]:
        pairs = zip(self._sharpness, self._split(self._logits(rows)), strict=True)
        return [softmax(sharpness * own, axis=1) for sharpness, own in pairs]

    def _split(self, logits: np.ndarray) -> list[np.ndarray]:
        return np.split(logits, np.cumsum(self._sizes)[:-1], axis=1)

    def _plan(self, data: Data, codes: np.ndarray, clock: Clock) -> Plan:
        if self.noisy_labels and max(self._sizes) > _MOST_NOISY_CLASSES:
            raise ValueError(f"noisy_labels takes at most {_MOST_NOISY_CLASSES:,} classes.")
        plan = super()._plan(data, codes, clock)
        return replace(plan, sizes=self._sizes, noisy=bool(self.noisy_labels))

    def _finish(self, plan: Plan) -> None:
        """The confusion that best explains the labels, and then the sharpness that does."""
        if not plan.noisy:
            return
        most = min(_EM_CELLS // max(self._sizes), 16 * _EM_CELLS // plan.data.rows.n_columns)
        which = np.sort(np.random.default_rng(0).permutation(plan.labelled)[:most])
        weights = np.ones(len(which)) if plan.data.weights is None else plan.data.weights[which]
        logits = self._split(self._logits(Rows(plan.data.rows.matrix[which])))
        self._confusions = []
        for at, (own, codes) in enumerate(zip(logits, plan.codes[which].T, strict=True)):
            known = codes == codes
            seen = codes[known].astype(int), weights[known]
            self._confusions.append(matrix := explaining(softmax(own[known], axis=1), *seen))
            self._sharpness[at] = calibrating(own[known], matrix, *seen)

    def _losses(self, outputs: np.ndarray, targets: np.ndarray, noise: Noise | None) -> np.ndarray:
        """Brier's score of the labels. The log loss would stop a run while errors still fall."""
        total = np.zeros(len(outputs))
        for at, (own, label) in enumerate(
            zip(*by_target(outputs, targets, self._sizes), strict=True)
        ):
            chances = softmax(own, axis=1)
            chances = chances if noise is None else chances @ confusion(noise.counts[at])
            total += label.sum(1) * np.square(chances - label).sum(1)
        return total / len(self._sizes)

    def _adopt_targets(self, targets: Labels) -> None:
        self._targets, self._sizes = targets, tuple(map(len, targets.classes))
        self.classes_, self._confusions = self._one_or_all(targets.arrays), None
        self._sharpness = np.ones(len(self._sizes))

    def _one_or_all(self, each: Any) -> Any:
        return each[0] if len(each) == 1 else each

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = super()._export()
        arrays["sharpness"] = self._sharpness
        return state, arrays | {f"confusion/{n}": e for n, e in enumerate(self._confusions or ())}

    def _import(self, state: Description, arrays: Arrays) -> None:
        super()._import(state, arrays)
        self._sharpness = arrays.get("sharpness", self._sharpness)
        if "confusion/0" in arrays:
            self._confusions = [arrays[f"confusion/{n}"] for n in range(len(self._sizes))]

    def _summary(self) -> dict[str, Any]:
        facts = super()._summary() | {"Classes": "; ".join(map(listed, self._targets.classes))}
        if self._confusions is not None:
            wrong = (f"{1 - each.diagonal().mean():.1%}" for each in self._confusions)
            facts["Wrong labels"] = f"about {', '.join(wrong)} in the average class"
        return facts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = False
        return tags
