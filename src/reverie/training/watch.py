"""Watching a run on held-out rows, and stepping in when the model gets worse."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reverie.training.batches import Batches
from reverie.training.learners import LearnerState
from reverie.training.loop import Run

_CHECKS = (0.2, 0.4, 0.6)
_MOST_COLLAPSES = 2
_CARE = 8


class Score(NamedTuple):
    """How well a model does; higher is better."""

    rows: NDArray[np.float64]  # on each watched row
    weights: NDArray[np.float64]
    training: float  # on training rows, on average
    margin: float = 0.0  # how far all of these may be off together

    @property
    def value(self) -> float:
        return float(self.weights @ self.rows)

    def beats(self, other: "Score") -> bool:
        """Whether it is better by more than the errors of the two could explain."""
        gain = self.value - other.value
        error = np.linalg.norm(self.weights * (self.rows - other.rows - gain))
        return bool(gain > self.margin + other.margin + error)


@dataclass
class Watch:
    """Guards a run. When it ends, ``run.state`` is the last state or a clearly better earlier one.

    A run that does not beat the ``baseline`` ends in the ``fallback`` state. Once it has beaten
    it and passed its checks, the held-out rows rejoin it, if ``all_batches`` has them.
    """

    run: Run
    judge: Callable[[LearnerState, int], Score]  # the second argument multiplies its effort
    baseline: Score
    fallback: LearnerState
    all_batches: Batches | None = None
    checks: tuple[float, ...] = _CHECKS  # shares of the run
    patience: float = math.inf  # it stops after so many checks in a row find it overfitting
    chained: bool = True  # it learns from chains, which can collapse
    rolled_back: bool = False
    best_step: int = 0  # of the best check, if any beat the baseline

    def __iter__(self) -> Iterator[dict[str, float]]:
        run, checks, collapses, n_overfit = self.run, list(self.checks), 0, 0
        best, kept = self.baseline, self.fallback
        for measures in run:
            if checks and checks[0] <= run.progress < 1:
                checks = [check for check in checks if check > run.progress]
                score = self.judge(run.state, 1)
                measures |= self._measures(score)
                if score.value > best.value:
                    best, kept, self.best_step = score, run.state, run.step
                elif (
                    self.chained
                    and best.beats(score)
                    and 2 * score.value < best.value + self.baseline.value
                ):
                    # Smaller dips are the noise of a high rate, and pass as it decays.
                    run.state, run.rate, collapses = kept, run.rate / 3, collapses + 1
                overfits = best.beats(score) and score.training > best.training
                n_overfit = (n_overfit + 1) * overfits
                if self.all_batches and not (checks or overfits) and score.beats(self.baseline):
                    run.batches = self.all_batches
            yield measures
            if collapses > _MOST_COLLAPSES or n_overfit >= self.patience:
                break
        yield self._measures(self._conclude(best, kept))

    def _conclude(self, best: Score, kept: LearnerState) -> Score:
        score = self.judge(self.run.state, 1)
        if kept is not self.fallback and best.beats(score):
            # A quick look can miss a mode and so flatter a model. Look harder before giving one up.
            score, best = (self.judge(each, _CARE) for each in (self.run.state, kept))
        if best.value < self.baseline.value:
            best, kept = self.baseline, self.fallback
        if best.beats(score) or score.value < self.baseline.value:
            self.run.state, score, self.rolled_back = kept, best, True
        return score

    def _measures(self, score: Score) -> dict[str, float]:
        held_out = {} if self.run.batches is self.all_batches else {"validation": score.value}
        return {"training": score.training, **held_out}
