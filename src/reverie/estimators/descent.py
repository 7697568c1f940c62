"""A run of training, under an estimator's settings."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from sklearn.utils._param_validation import StrOptions

from reverie.estimators.base import AUTO, COUNT
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.stack import SHARED_CONSTRAINTS
from reverie.estimators.stacking import Clock
from reverie.estimators.supervision import Lesson, Losses
from reverie.keys import Seed
from reverie.training.batches import Batches
from reverie.training.descent import AbstractLoss
from reverie.training.history import History
from reverie.training.learners import OPTIMIZERS, GradientLearner, LearnerState
from reverie.training.loop import Run

CONDITIONAL_CONSTRAINTS: dict[str, list[Any]] = {
    **{
        n: e
        for n, e in SHARED_CONSTRAINTS.items()
        if n not in ("hidden_layer_sizes", "pretrain_iter")
    },
    "n_components": [COUNT, AUTO],
    "visible": [StrOptions({"auto", "bernoulli", "gaussian"})],
    "gibbs_steps": [COUNT, AUTO],
}


class Descent(NamedTuple):
    estimator: Any
    clock: Clock
    seed: Seed
    rate: float  # unless the estimator has its own
    n_rows: int
    stop_early: bool
    share: float = 1.0  # of the time that is left

    def run(self, model: Any, loss: AbstractLoss, lesson: Lesson) -> tuple[Any, dict]:
        """The trained model, and the history of its training."""
        state, history = self.follow(GradientLearner(loss, OPTIMIZERS["adam"]), model, None, lesson)
        return state.model, history

    def follow(
        self, learner: GradientLearner, model: Any, carry: Any, lesson: Lesson
    ) -> tuple[LearnerState, dict]:
        """As `run`, for any learner."""
        rate = unless_auto(self.estimator.learning_rate, self.rate)
        run = Run(learner, learner.init(model, carry), lesson.batches, self.seed, self.n_rows, rate)
        run.deadline = time.monotonic() + (self.clock.seconds(self.share) or math.inf)
        run.least_seconds = (self.estimator.max_time or 0) * self.share / 3
        with History("Training", bool(self.estimator.verbose)) as history:
            lesson.teach(run, history, self.stop_early)
        return jax.device_get(run.state._replace(optimizer=())), history.arrays()


def by_batch(function: Callable[[Any, np.ndarray], Any], batches: Batches) -> Losses:
    """The losses of any number of rows, from a compiled function of a model and one batch."""

    def losses(state: LearnerState, values: np.ndarray) -> np.ndarray:
        shape = (-(-len(values) // batches.batch_size), batches.batch_size, values.shape[1])
        parts = [function(state.model, each) for each in np.resize(values, shape)]
        return np.concatenate(parts, dtype=np.float64)[: len(values)]

    return losses
