"""How a pretrained stack is trained to predict: every "auto" decided from the data's shape."""

import math
import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from reverie.encoding.rows import Rows
from reverie.estimators.blocks import map_blocks
from reverie.estimators.layers import glorot
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.self_teaching import self_taught
from reverie.estimators.stack import Unfoldable
from reverie.estimators.stacking import Data
from reverie.estimators.supervision import Lesson, beside
from reverie.models.network import Layer, Network
from reverie.training.batches import Batches, Indices
from reverie.training.history import History
from reverie.training.learners import OPTIMIZERS, GradientLearner, LearnerState
from reverie.training.loop import Run
from reverie.training.supervised import Noise, Supervised

_WORK = 1.5e12  # the most rows in a run of automatic length, times the number of weights
_NOISE_MEMORY = 1 / 8  # of a run
_WARM_UP_STEPS = 400
_SHARPER = 4.0
_IDLE = 0.15
_DECAY = 0.5


@dataclass(frozen=True)
class Plan:
    """An estimator's settings, and its data with their targets."""

    estimator: Any
    data: Data
    codes: np.ndarray
    deadline: float
    sizes: tuple[int, ...] | None = None  # of each target's classes
    noisy: bool = False
    families: Indices | None = None
    others: tuple[Rows, np.ndarray] | None = None  # for validation
    usual_batch_size: int | None = None

    @cached_property
    def labelled(self) -> Indices:
        known, weights = ~np.isnan(self.codes).all(1), self.data.weights
        if not (known := known if weights is None else known & (weights > 0)).any():
            raise ValueError("sample_weight is zero for every row that has a target.")
        return np.flatnonzero(known)

    @property
    def batch_size(self) -> int:
        usual = self.usual_batch_size or (200 if len(self.labelled) > 5000 else 50)
        return unless_auto(self.estimator.batch_size, usual)

    @property
    def wide(self) -> float:
        """From 0 for 16 columns to 1 for 512. Many columns repeat each other, so that some can be
        dropped and pretraining has much to find; a few each say something of their own."""
        return float(np.clip(math.log(self.data.rows.n_columns / 16, 32), 0, 1))

    @property
    def teaches_itself(self) -> bool:
        """Agreeing with itself under dropout teaches a network only from about 250 columns."""
        weights = self.data.weights
        n_rows = len(self.codes) if weights is None else np.count_nonzero(weights)
        return bool(self.sizes and self.wide > 0.79 and n_rows >= 2 * len(self.labelled))

    @property
    def dropout(self) -> tuple[float, float]:
        inputs, hidden = (0.6, 0.3) if self.noisy else (0.3, 0.3) if self.sizes else (0.1, 0.1)
        given = self.estimator.input_dropout, self.estimator.dropout
        return unless_auto(given[0], self.wide * inputs), unless_auto(given[1], hidden)

    def n_rows(self, n_weights: int, epoch: int) -> int:
        """How many rows the run passes through."""
        if self.estimator.n_iter != "auto":
            return self.estimator.n_iter * epoch
        per_step = min(self.batch_size, epoch)
        n_steps = np.clip(min(50 * epoch**0.5, _WORK / n_weights / per_step), 1000, 20_000)
        return max(int(n_steps) * per_step, 2 * epoch)

    def batches(
        self,
        stack: Unfoldable | None,
        rows: Rows,
        codes: np.ndarray,
        weights: Any = None,
        only: Indices | None = None,
    ) -> Batches:
        encoding, seed = self.data.outline.encoding, (self.estimator._own_seed, 20)
        own = encoding.batches(rows, self.batch_size, seed, weights, fine=stack is not None)
        return beside(own, *([stack._side_input(rows)] if stack else []), codes, only=only)

    def lesson(self, stack: Unfoldable | None, outputs: Any, width: int, only: Indices) -> Lesson:
        """For these rows. ``outputs(model, values)`` gives the logits or the numbers."""
        estimator, n = self.estimator, self.codes.shape[1]

        def losses(state: LearnerState, values: np.ndarray) -> np.ndarray:
            rows = Rows(values[:, :-n])
            found = map_blocks(outputs, state.model, rows, width=width, short_cut=False)
            noise = jax.device_get(getattr(state.carry, "noise", state.carry))
            return estimator._losses(found, values[:, -n:], noise)

        lesson = Lesson(
            self.batches(stack, self.data.rows, self.codes, self.data.weights, only), losses
        )
        if self.others is not None:
            lesson.validate(self.batches(stack, *self.others))
        elif estimator.n_iter == "auto":
            self.hold_out(lesson, only)
        return lesson

    def hold_out(self, lesson: Lesson, only: Indices) -> None:
        # A class must not vanish from training, however rare it is.
        codes = self.codes[only]
        firsts = [np.unique(each, return_index=True)[1] for each in codes.T if self.sizes]
        spared = np.concatenate([np.empty(0, np.int64), *firsts])
        lesson.hold_out(codes, None if self.families is None else self.families[only], spared)

    def rate(self, width: int) -> float:
        """For a network whose widest hidden layer has so many units."""
        return unless_auto(self.estimator.learning_rate, min(0.13 / width**0.5, 0.01))

    def taught(self, lesson: Lesson, run: Run, history: History) -> LearnerState:
        run.deadline, run.least_seconds = self.deadline, (self.estimator.max_time or 0) / 3
        lesson.teach(run, history, stop_early=self.estimator.n_iter == "auto")
        return run.state

    def trusting(self, n_steps: int) -> Noise:
        """The carry of a warm-up, which takes labels at their word and so names the classes."""
        nothing = tuple(np.zeros((size, size)) for size in self.sizes or ())
        return single(Noise(nothing, 1 - 4 / n_steps, True))

    def warm_up(self, run: Run, state: LearnerState, n_steps: int, rate: float) -> Run:
        """A run to go before the real one."""
        first = replace(run, state=state, seed=(*run.seed, n_steps), rate=rate)
        first.n_rows = n_steps * run.rows_per_step
        if seconds := self.estimator.max_time:
            first.deadline, first.least_seconds = 0, seconds / 10
        return first


def doubting(noise: Noise, n_steps: int) -> Noise:
    """The carry that follows a warm-up's."""
    # A class that is seldom preferred, as a rare one is at first, keeps its own labels.
    counts = (e + np.diag(np.maximum(e.sum(0) - e.sum(1), 1)) for e in jax.device_get(noise.counts))
    return single(Noise(tuple(counts), 1 - 1 / max(_NOISE_MEMORY * n_steps, 2), False))


def _warmed_up(plan: Plan, lesson: Lesson, run: Run) -> LearnerState:
    """The last layer learns alone and gently, so that it cannot learn wrong labels by heart.

    Where pretraining has little to go on, the whole network also tries, and must do clearly better.
    """
    if plan.wide < 1 and lesson.watched is None:
        plan.hold_out(lesson := replace(lesson), plan.labelled)
        run = replace(run, batches=lesson.batches)
    learner, network = run.learner, run.state.model

    def tried(plasticity: float, n_steps: int, rate: float) -> LearnerState:
        model = replace(network, plasticity=single(plasticity))
        first = plan.warm_up(run, learner.init(model, plan.trusting(_WARM_UP_STEPS)), n_steps, rate)
        replace(lesson, all_batches=None).teach(first, History("", False), bool(plasticity))
        # The network's own doubt explains the labels as well as noise does, so it starts with none.
        *layers, head = first.state.model.layers
        head = replace(head, weights=_SHARPER * head.weights, bias=_SHARPER * head.bias)
        model = replace(network, layers=(*layers, head))
        return learner.init(model, doubting(first.state.carry, run.n_steps))

    state = tried(0, _WARM_UP_STEPS, run.rate / 6)
    if plan.wide == 1 or lesson.watched is None:
        return state
    other = tried(1, max(run.n_steps // 2, _WARM_UP_STEPS), run.rate)
    return other if lesson.score(other).beats(lesson.score(state)) else state


def backpropagate(stack: Unfoldable, plan: Plan, history: History) -> list[Layer]:
    """The stack's layers and one for the outputs, after training."""
    seed = (plan.estimator._own_seed, 21)
    layers, activity = stack._unfolded()
    pretrained = stack._n_rows_seen > 0
    rng = np.random.default_rng(seed)
    layers = [_revived(each, rng) if each.activation == "sigmoid" else each for each in layers]
    bias = np.log(np.concatenate(shares(plan))) if plan.sizes else np.zeros(plan.codes.shape[1])
    head = Layer(np.zeros((len(bias), len(activity))), bias, activity)
    # Few labels, or wrong ones, should not undo what many rows have taught the lower layers.
    trust = len(plan.labelled) / max(stack._n_rows_seen, 1) * (0.3 if plan.noisy else 1)
    plasticity = float(np.clip(trust, 0.1, 1)) if pretrained else 1.0
    decay = None if plan.sizes else _DECAY / len(plan.labelled)
    network = single(Network(plan.data.outline.encoding.blank, (*layers, head), plasticity, decay))

    objective = Supervised(plan.codes.shape[1], plan.sizes, single(plan.dropout))
    learner = GradientLearner(objective, OPTIMIZERS["adam"])
    lesson = plan.lesson(stack, Network.outputs, network.width, plan.labelled)
    n_rows = plan.n_rows(sum(each.weights.size for each in layers), len(plan.labelled))
    rate = plan.rate(max(len(each.bias) for each in layers))
    run = Run(learner, learner.init(network, None), lesson.batches, seed, n_rows, rate)
    if plan.noisy and n_rows:
        run.state = _warmed_up(plan, lesson, run)
    if not (plan.teaches_itself and n_rows):
        return list(jax.device_get(plan.taught(lesson, run, history).model.layers))
    halfway = replace(plan, deadline=(time.monotonic() + plan.deadline) / 2)
    halfway.taught(lesson, run, history)
    return self_taught(stack, plan, run)


def shares(plan: Plan) -> list[np.ndarray]:
    """Of each target's classes among the labels, smoothed."""
    weights = np.ones(len(plan.codes)) if plan.data.weights is None else plan.data.weights
    counts = (
        np.bincount(own[own == own].astype(int), weights[own == own], size) + 0.5
        for own, size in zip(plan.codes.T, plan.sizes or (), strict=True)
    )
    return [each / each.sum() for each in counts]


def _revived(layer: Layer, rng: np.random.Generator) -> Layer:
    """With Glorot's random weights for the units that pretraining left almost without any.

    Such units are all alike and all but linear, and backpropagation is slow to part them.
    """
    fresh = glorot(rng, *layer.weights.shape)
    idle = np.linalg.norm(layer.weights, axis=1) < _IDLE * np.linalg.norm(fresh, axis=1)
    return replace(layer, weights=np.where(idle[:, None], fresh, layer.weights))
