"""Training a stack of conditional RBMs on standardised sequences."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from reverie.estimators.autoregression import Autoregression, Histories
from reverie.estimators.descent import Descent
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.series_model import SeriesModel, layer_inputs
from reverie.estimators.smoother import Gaps, Smoother
from reverie.estimators.stacking import Clock
from reverie.estimators.supervision import Lesson
from reverie.estimators.tethering import tether_for
from reverie.estimators.timeline import Timeline
from reverie.likelihood.conditional import conditional_scores
from reverie.models.generation import Storey
from reverie.models.temporal import Pathway, Prediction, Temporal
from reverie.training.batches import batches_of
from reverie.training.learners import LearnerState

FEWEST_WINDOWS = 8
_ENOUGH_WHOLE = 0.5  # of the windows; else the gaps are filled for training
_N_FILLS = 8
_N_TEMPERATURES = 16
_WORK = 1.5e11  # the most rows in a run of automatic length, times the number of weights


@dataclass
class SeriesJob:
    """An estimator's settings and data."""

    estimator: Any
    timeline: Timeline
    styles: np.ndarray  # of each sequence, one-hot
    least_variance: np.ndarray | None  # of each channel's innovation, if they are real
    n_hidden: int
    n_factors: int | None
    seed: int
    clock: Clock
    history: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng((self.seed, 40))

    def model(self, n_layers: int) -> SeriesModel:
        histories = self._completed()
        timeline, rows = histories.timeline, histories.rows
        linear = self.least_variance is not None and Autoregression(histories, self.least_variance)
        past = linear.past() if linear else histories.past()
        values = layer_inputs(past, past, [timeline], rows, self.styles)
        if linear:
            values[:, len(past.axes) : -self.styles.shape[1]] = linear.innovations()
        rbm = self._fresh(values, len(past.axes), past.colourer)
        stack = (Storey(past, self._trained(rbm, values, histories, 0, n_layers)),)
        model = SeriesModel(
            stack, timeline.order, None, single(linear.precision) if linear else None
        )
        for depth in range(1, n_layers):
            storey = self._above(model, timeline, depth, n_layers)
            model = replace(model, stack=(*model.stack, storey))
        return replace(model, tether=tether_for(past, histories, self.styles, self.rng))

    def _completed(self) -> Histories:
        """The windows to learn from. If most have gaps, those are drawn by stochastic EM."""
        timeline = self.timeline
        seen = ~np.isnan(timeline.values).all(1) & (timeline.times >= timeline.order)
        rows = _enough(np.flatnonzero(seen))
        if len(timeline.whole) >= max(_ENOUGH_WHOLE * len(rows), FEWEST_WINDOWS):
            return Histories(timeline, timeline.whole)
        gaps = Gaps(timeline)
        least = np.zeros(1) + (1e-2 if self.least_variance is None else self.least_variance)
        numbers = gaps.interpolated()
        for _ in range(_N_FILLS):
            linear = Autoregression(Histories(gaps.filled(numbers), rows), least)
            smoother = Smoother(gaps, linear.past(), linear.precision)
            if self.least_variance is None:
                numbers = self.rng.random(len(numbers)) < smoother.mean()
            else:
                numbers = smoother.draw(self.rng)
        return Histories(gaps.filled(numbers), rows)

    def _above(self, model: SeriesModel, timeline: Timeline, depth: int, n_layers: int) -> Storey:
        timelines = model.timelines(timeline, self.styles)
        histories = Histories(timelines[-1], _enough(timelines[-1].whole))
        (first, _), below, past = model.stack[0], model.stack[-1].rbm, histories.past()
        values = layer_inputs(first, past, timelines, histories.rows, self.styles)
        n_context = len(first.axes) + len(past.axes)
        means = values[:, n_context : -self.styles.shape[1]]
        means[...] = self.rng.random(means.shape) < means
        rbm = self._fresh(values, n_context, None)
        if depth == 1:  # it starts with what the layer below expects of its own hidden units
            known = np.pad(below.to_hidden.first, [(0, 0), (0, len(past.axes))])
            rbm = replace(rbm, to_visible=Pathway(known), bias=below.hidden_bias)
        return Storey(past, self._trained(rbm, values, histories, depth, n_layers))

    def _fresh(self, values: np.ndarray, n_context: int, colourer: Any) -> Temporal:
        """The autoregression alone, or independent bits, with faint random pathways."""
        n_styles, real = self.styles.shape[1], colourer is not None
        states, styles = values[:, n_context:-n_styles], values[:, -n_styles:]
        n_channels, counts = states.shape[1], styles.sum(0)[:, None]
        rates = (styles.T @ states + 0.5) / (counts + 1)
        pathways = (
            self._pathway(n_context, n_channels, 0.01),
            self._pathway(n_context, self.n_hidden, 1),
            self._pathway(self.n_hidden, n_channels * (1 + real), 0.01),
            self._pathway(n_channels, self.n_hidden, 0.1),
        )
        bias = 0 * rates if real else np.log(rates / (1 - rates))
        hidden_bias = np.full((n_styles, self.n_hidden), -2.0)
        decay = unless_auto(self.estimator.weight_decay, 1.5 * n_channels**0.5 / len(values))
        zeros, narrowest = bias if real else None, np.ones(n_channels)
        if real:
            narrowest = np.log(np.square(colourer).sum(1) / self.least_variance).clip(0.1, 10)
        tables = bias, zeros, hidden_bias, 0 * bias, zeros
        return single(Temporal(*pathways, *tables, narrowest, decay))

    def _pathway(self, n_inputs: int, n_outputs: int, gain: float) -> Pathway:
        normal, n_factors = self.rng.standard_normal, self.n_factors
        if n_factors is None:
            return Pathway(normal((n_outputs, n_inputs)) * gain / n_inputs**0.5)
        return Pathway(
            normal((n_factors, n_inputs)) / n_inputs**0.5,
            normal((n_factors, n_outputs)) * gain / n_factors**0.5,
            np.zeros((self.styles.shape[1], n_factors)),
        )

    def _trained(
        self, rbm: Temporal, values: np.ndarray, histories: Histories, depth: int, n_layers: int
    ) -> Temporal:
        settings, seed = self.estimator, (self.seed, 41, depth)
        batches = batches_of(values, unless_auto(settings.batch_size, 100), seed)

        def losses(state: LearnerState, values: np.ndarray) -> np.ndarray:
            return -conditional_scores(seed, state.model, batches_of(values), _N_TEMPERATURES)

        lesson, automatic = Lesson(batches, losses), settings.n_iter == "auto"
        if automatic:
            stretches = histories.timeline.stretches(histories.rows)
            lesson.hold_out(np.zeros((len(values), 1)), stretches, np.empty(0, np.int64))
            n_weights = self.n_hidden * 2 * values.shape[1]
            n_steps = np.clip(50 * len(values) ** 0.5, 1000, max(_WORK / n_weights / 100, 1000))
            n_steps *= lesson.watched is not None  # nothing could tell learning from overfitting
        n_rows = (
            int(n_steps) * min(batches.batch_size, len(values))
            if automatic
            else settings.n_iter * len(values)
        )
        if n_rows:
            share = 1 / (n_layers - depth)
            rate = (0.08 if self.n_factors else 0.2) / self.n_hidden**0.5
            n_sweeps = unless_auto(settings.gibbs_steps, 3 if rbm.log_variance is None else 1)
            # Noise keeps a wide context from overfitting, and would blur a narrow one.
            noise = single(0.3 * min(rbm.to_hidden.first.shape[1] / 128, 1) ** 2)
            descent = Descent(settings, self.clock, seed, rate, n_rows, automatic, share)
            rbm, history = descent.run(rbm, Prediction(n_sweeps, noise), lesson)
            self.history = self.history or history
        return replace(rbm, decay=0.0)


def _enough(rows: np.ndarray) -> np.ndarray:
    if len(rows) < FEWEST_WINDOWS:
        raise ValueError(
            f"Only {len(rows)} frames have a full history before them, and training needs "
            f"{FEWEST_WINDOWS}. Give longer sequences, or lower the order."
        )
    return rows
