"""Fitting to targets: the labelled rows as batches, and a run that is stopped in time."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reverie.encoding.rows import Weights
from reverie.training.batches import Batches, Indices
from reverie.training.history import History
from reverie.training.learners import LearnerState
from reverie.training.loop import Run
from reverie.training.split import split
from reverie.training.watch import Score, Watch

_CHECKS = (0.01, 0.02, 0.035, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6)
_PATIENCE = 5
_N_SCORED = 1000
_N_VALIDATED = 10_000
_FEWEST_JUDGED = 25  # fewer would stop a run by chance
_MOST_RECORDS = 20

Losses = Callable[[LearnerState, NDArray[np.float32]], NDArray[np.float64]]
"""Of each row of a batch."""


def beside(batches: Batches, *columns: np.ndarray, only: Indices | None = None) -> Batches:
    """Batches of those rows ``only``, with further columns."""
    chosen = np.arange(batches.n_rows) if only is None else only
    ends = np.cumsum([batches.n_columns, *(each.shape[1] for each in columns)])

    def take(which: Indices, out: NDArray[np.float32]) -> None:
        own, *rest = np.split(out, ends[:-1], axis=1)
        batches.take(chosen[which], own)
        for part, each in zip(rest, columns, strict=True):
            part[...] = each[chosen[which]]

    weights: Weights = None if batches.weights is None else batches.weights[chosen]
    return replace(batches, take=take, n_rows=len(chosen), n_columns=int(ends[-1]), weights=weights)


@dataclass
class Lesson:
    """Rows to learn from, and rows to judge by."""

    batches: Batches
    losses: Losses
    watched: NDArray[np.float32] | None = None
    weights: Any = None  # of the watched rows
    all_batches: Batches | None = None  # with the held-out rows
    checks: tuple[float, ...] = _CHECKS  # shares of the run

    def validate(self, others: Batches) -> None:
        self.watched = others.rows(others.sample(_N_VALIDATED))
        self.weights = np.full(len(self.watched), 1 / len(self.watched))

    def hold_out(self, targets: np.ndarray, groups: Indices | None, spared: Indices) -> None:
        """Set some rows aside, if there are enough, but none of the ``spared`` ones."""
        held_out, which, shares = split((*self.batches.seed, 1), self.batches, groups)
        held_out = np.setdiff1d(held_out, spared)
        judged = ~np.isin(which, spared) & ~np.isnan(targets[which]).all(1)
        if len(held_out) and judged.sum() >= _FEWEST_JUDGED:
            self.watched, self.weights = self.batches.rows(which[judged]), shares[judged]
            self.weights /= self.weights.sum()
            self.all_batches, self.batches = self.batches, replace(self.batches, excluded=held_out)

    def score(self, state: LearnerState, _care: int = 1) -> Score:
        seen = -float(self.losses(state, self._scored).mean())
        if self.watched is None:
            return Score(np.zeros(0), np.zeros(0), seen)
        return Score(-self.losses(state, self.watched), self.weights, seen)

    def teach(self, run: Run, history: History, stop_early: bool) -> None:
        """Train, and record the mean losses on training and watched rows along the way."""
        if not stop_early or self.watched is None:
            return self._follow(run, self._measured(run), history)
        again, run.chunk_steps = replace(run), max(int(self.checks[0] * run.n_steps), 1)
        settings = self.all_batches, self.checks, _PATIENCE, False
        watch = Watch(run, self.score, self.score(run.state), run.state, *settings)
        self._follow(run, watch, history)
        if watch.rolled_back and watch.best_step and self.all_batches and run.deadline == math.inf:
            # The best state missed some rows, and its rate had not fallen. This run goes as far.
            again.batches, again.n_rows = (
                self.all_batches,
                min(2 * watch.best_step * run.rows_per_step, run.n_rows),
            )
            for _ in again:
                pass
            if not self.score(run.state).beats(self.score(again.state)):  # chains can collapse
                run.state = again.state
        return None

    @cached_property
    def _scored(self) -> NDArray[np.float32]:
        return self.batches.rows(self.batches.sample(_N_SCORED))

    def _measured(self, run: Run) -> Iterator[dict[str, float]]:
        due = gap = min(max(1 / _MOST_RECORDS, run.batches.n_rows / max(run.n_rows, 1)), 1)
        for measures in run:
            if run.progress >= min(due, 1):
                found, due = self.score(run.state), (math.floor(run.progress / gap) + 1) * gap
                measures["training"] = found.training
                measures |= {} if self.watched is None else {"validation": found.value}
            yield measures

    def _follow(self, run: Run, chunks: Iterable[dict[str, float]], history: History) -> None:
        for measures in chunks:
            losses = {n: -measures.pop(n) for n in ("training", "validation") if n in measures}
            history.record(run.n_epochs, measures | {f"{n}_loss": losses[n] for n in losses})
            history.show(run.progress, f"epoch {run.n_epochs:.1f}")
