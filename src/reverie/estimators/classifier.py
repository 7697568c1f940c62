"""What the classifiers on a pretrained stack share: labels that may be wrong."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.utils import Tags

from reverie.encoding.rows import Rows
from reverie.estimators.backprop import Plan
from reverie.estimators.classes import Classes, brier
from reverie.estimators.confusions import calibrating, explaining, truths
from reverie.estimators.predictor import Predictor
from reverie.estimators.stacking import Clock, Data
from reverie.forms.base import listed
from reverie.forms.targets import Labels
from reverie.io.model_file import Arrays, Description
from reverie.models.network import Network

_MOST_NOISY_CLASSES = 1000
_EM_CELLS = 1 << 22


class Classifier(Classes, Predictor):
    _TARGETS = Labels

    noisy_labels: bool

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

    def _losses(self, outputs: np.ndarray, targets: np.ndarray, noise: Any) -> np.ndarray:
        return brier(outputs, targets, self._sizes, noise)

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
