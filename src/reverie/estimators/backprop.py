"""How a pretrained stack is trained to predict: every "auto" decided from the data's shape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from reverie.encoding.rows import Rows
from reverie.estimators.blocks import map_blocks
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.stack import Stack
from reverie.estimators.stacking import Data
from reverie.estimators.supervision import Lesson, beside
from reverie.models.network import Layer, Network
from reverie.training.batches import Indices
from reverie.training.history import History
from reverie.training.learners import OPTIMIZERS, GradientLearner, LearnerState
from reverie.training.loop import Run
from reverie.training.supervised import Noise, Supervised

_WORK = 1.5e12  # the most rows in a run of automatic length, times the number of weights
_NOISE_MEMORY = 1 / 8  # of a run
_WARM_UP_STEPS = 400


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
    def dropout(self) -> tuple[float, float]:
        """A few columns each say something of their own, so only wide rows lose inputs."""
        wide = float(np.clip(math.log(self.data.rows.n_columns / 16, 32), 0, 1))
        inputs, hidden = (0.6, 0.3) if self.noisy else (0.3, 0.3) if self.sizes else (0.1, 0.1)
        given = self.estimator.input_dropout, self.estimator.dropout
        return unless_auto(given[0], wide * inputs), unless_auto(given[1], hidden)

    def n_rows(self, n_weights: int, epoch: int) -> int:
        """How many rows the run passes through."""
        if self.estimator.n_iter != "auto":
            return self.estimator.n_iter * epoch
        per_step = min(self.batch_size, epoch)
        n_steps = np.clip(min(50 * epoch**0.5, _WORK / n_weights / per_step), 1000, 20_000)
        return max(int(n_steps) * per_step, 2 * epoch)

    def lesson(self, stack: Stack | None, outputs: Any, width: int, only: Indices) -> Lesson:
        """For these rows. ``outputs(model, values)`` gives the logits or the numbers."""
        encoding, estimator, n = self.data.outline.encoding, self.estimator, self.codes.shape[1]

        def batches(rows: Rows, codes: np.ndarray, weights: Any, only: Indices | None) -> Any:
            seed = (estimator._own_seed, 20)
            own = encoding.batches(rows, self.batch_size, seed, weights, fine=stack is not None)
            return beside(own, *([stack._side_input(rows)] if stack else []), codes, only=only)

        def losses(state: LearnerState, values: np.ndarray) -> np.ndarray:
            rows = Rows(values[:, :-n])
            found = map_blocks(outputs, state.model, rows, width=width, short_cut=False)
            noise = jax.device_get(getattr(state.carry, "noise", state.carry))
            return estimator._losses(found, values[:, -n:], noise)

        codes = self.codes[only]
        lesson = Lesson(batches(self.data.rows, self.codes, self.data.weights, only), losses)
        if self.others is not None:
            lesson.validate(batches(*self.others, None, None))
        elif estimator.n_iter == "auto":
            # A class must not vanish from training, however rare it is.
            firsts = [np.unique(each, return_index=True)[1] for each in codes.T if self.sizes]
            spared = np.concatenate([np.empty(0, np.int64), *firsts])
            families = None if self.families is None else self.families[only]
            lesson.hold_out(codes, families, spared)
        return lesson

    def noise(self, n_steps: float, counts: Sequence[np.ndarray] | None = None) -> Noise:
        """Without earlier ``counts``, it takes the labels at their word throughout."""
        memory = 1 - 1 / max(_NOISE_MEMORY * n_steps, 2)
        nothing = [np.zeros((size, size)) for size in self.sizes or ()]
        return single(Noise(tuple(counts or nothing), memory, counts is None))

    def teach(self, lesson: Lesson, run: Run, history: History) -> Run:
        run.deadline = self.deadline
        lesson.teach(run, history, stop_early=self.estimator.n_iter == "auto")
        return run


def backpropagate(stack: Stack, plan: Plan, history: History) -> list[Layer]:
    """The stack's layers and one for the outputs, after training."""
    estimator, seed = plan.estimator, (plan.estimator._own_seed, 21)
    layers, activity = stack._unfolded()
    pretrained = stack._n_rows_seen > 0
    layers = layers if pretrained else _scrambled(layers, np.random.default_rng(seed))
    bias = np.log(np.concatenate(shares(plan))) if plan.sizes else np.zeros(plan.codes.shape[1])
    head = Layer(np.zeros((len(bias), len(activity))), bias, activity)
    # Few labels, or wrong ones, should not undo what many rows have taught the lower layers.
    trust = len(plan.labelled) / max(stack._n_rows_seen, 1) * (0.3 if plan.noisy else 1)
    plasticity = float(np.clip(trust, 0.1, 1)) if pretrained else 1.0
    network = single(Network(plan.data.outline.encoding.blank, (*layers, head), plasticity))

    objective = Supervised(plan.codes.shape[1], plan.sizes, single(plan.dropout))
    learner = GradientLearner(objective, OPTIMIZERS["adam"])
    lesson = plan.lesson(stack, Network.outputs, network.width, plan.labelled)
    n_rows = plan.n_rows(sum(each.weights.size for each in layers), len(plan.labelled))
    widest = max(len(each.offset) for each in network.layers[1:])
    rate, noise = unless_auto(estimator.learning_rate, min(0.13 / widest**0.5, 0.01)), None
    if plan.noisy and n_rows:
        # The last layer first learns alone and gently, to name each class after its own label.
        frozen = replace(network, plasticity=np.zeros((), np.float32))
        state = learner.init(frozen, plan.noise(2 * _WARM_UP_STEPS))
        n_first = _WARM_UP_STEPS * min(plan.batch_size, len(plan.labelled))
        run = Run(learner, state, lesson.batches, (*seed, 0), n_first, rate / 6)
        for _ in run:
            pass
        network = replace(network, layers=run.state.model.layers)
        noise = plan.noise(n_rows / run.rows_per_step, jax.device_get(run.state.carry.counts))
    run = Run(learner, learner.init(network, noise), lesson.batches, (*seed, 1), n_rows, rate)
    return list(jax.device_get(plan.teach(lesson, run, history).state.model.layers))


def shares(plan: Plan) -> list[np.ndarray]:
    """Of each target's classes among the labels, smoothed."""
    weights = np.ones(len(plan.codes)) if plan.data.weights is None else plan.data.weights
    counts = (
        np.bincount(own[own == own].astype(int), weights[own == own], size) + 0.5
        for own, size in zip(plan.codes.T, plan.sizes or (), strict=True)
    )
    return [each / each.sum() for each in counts]


def _scrambled(layers: list[Layer], rng: np.random.Generator) -> list[Layer]:
    """Glorot's random weights for sigmoid units, where nothing was pretrained."""
    return [
        replace(e, weights=rng.normal(0, 4 * (2 / sum(e.weights.shape)) ** 0.5, e.weights.shape))
        for e in layers
    ]
