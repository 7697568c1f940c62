"""Fitting a deep Boltzmann machine: a stack of RBMs, joined and then trained as one."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from reverie.arrays import Array
from reverie.encoding.rows import Rows
from reverie.estimators.blocks import map_blocks
from reverie.estimators.learned import Learned
from reverie.estimators.rbm import RBM
from reverie.estimators.rbm_fit import Fit
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import Recipe, unless_auto
from reverie.estimators.stack import repeated
from reverie.estimators.stacking import Clock, Data, epochs_of, greedy
from reverie.keys import Key, Seed, key_from
from reverie.likelihood.estimate import log_partition
from reverie.models.dbm import CentredDBM, DeepMachine
from reverie.training.batches import Batches
from reverie.training.history import History
from reverie.training.learners import LearnerState
from reverie.training.loop import Run
from reverie.training.watch import Score, Watch
from reverie.units import Centred, Clamped

SETTLING_STEPS = 20
_UPPER_STEPS = 4000
_GENTLE = 0.4  # of the rate at which the first layer would learn from scratch
_SAFE_RATE = 0.0015
_MOST_RESTARTS = 3
_N_JUDGED = 500
_CHEAP_ENUMERATION = 1 << 26


def fit(dbm: Any, data: Data, sizes: tuple[int, ...], seed: int) -> tuple[DeepMachine, Learned]:
    clock, encoding = Clock(dbm.max_time), data.outline.encoding
    shared = {name: getattr(dbm, name) for name in ("batch_size", "weight_decay", "binarize")}
    template = RBM(visible=dbm.visible, n_iter=dbm.pretrain_iter, verbose=dbm.verbose, **shared)
    upper_iter = epochs_of(_UPPER_STEPS, len(data.rows))
    upper_iter = min(upper_iter, unless_auto(dbm.pretrain_iter, upper_iter))
    rbms = greedy(data, template, sizes, seed, clock.seconds(0.4), upper_iter)

    settings = RBM(hidden="bernoulli", n_iter=dbm.n_iter, gibbs_steps=dbm.gibbs_steps, **shared)
    recipe = Recipe.of(settings, data.outline, sum(sizes[::2]))
    objective: Any = recipe.learner.objective
    objective = replace(objective, gap_sweeps=objective.gap_sweeps or np.array(0, np.int32))
    learner = replace(recipe.learner, objective=objective)
    model = _assembled(rbms, dbm.mean_field_steps, data.outline.missing > 0)
    first = rbms[0]._learned
    chains = np.resize(np.concatenate(first.atlas), (recipe.batch_size, sizes[0]))
    chains = np.pad(chains, [(0, 0), (0, recipe.n_hidden - sizes[0])])
    state = learner.init(model, recipe.particles((seed, 11), model, chains))
    batches = encoding.batches(data.rows, recipe.batch_size, (seed, 12), data.weights)
    rate = min(_GENTLE * recipe.rate, max(0.15 / max(sizes), _SAFE_RATE))
    rate = unless_auto(dbm.learning_rate, rate)
    run = Run(learner, state, batches, (seed, 13), recipe.n_rows, rate, deadline=clock.deadline)
    with History("Joint training", bool(dbm.verbose)) as history:
        job = _JointFit(run, history, None, persistent=True)
        job.offset = (
            np.mean(encoding.log_density(data.rows.some(_N_JUDGED)[:])) - encoding.log_volume
        )
        job.floor = _floor(rbms[0], model, batches)
        job.guarded() if recipe.watched else job.plain()
    return jax.device_get(run.state.model).machine(), replace(
        first,
        atlas=job.atlas(run.state),
        history=history.arrays(),
        n_iter=math.ceil(run.n_epochs),
        known={},
    )


def _assembled(rbms: list[RBM], n_steps: int, gaps: bool) -> CentredDBM:
    """The first RBM whole, and the others at half strength.

    The first already holds a prior over its hidden units, which the second would count again.
    Centred, each upper unit keeps the mean that it had in its RBM.
    """
    bottom, *others = (each._centred(each._model()) for each in rbms)
    hidden = [each.hidden for each in others]
    upper = (Centred(e.units.matching(e.offset, e.offset, 1e4), e.offset) for e in hidden)
    weights = tuple(each.weights / 2 for each in others)
    return single(CentredDBM(bottom, tuple(upper), weights, n_steps, gaps))


def _floor(first: RBM, model: CentredDBM, batches: Batches) -> float:
    """A reconstruction that has lost a third of the first RBM's gain over independent units."""
    if len(recent := first.history_.get("reconstruction", np.empty((0, 2)))[-5:, 1]) == 0:
        return -math.inf
    rows = Rows(batches.rows(batches.sample(_N_JUDGED)))
    alone = map_blocks(
        _alone,
        model.bottom.independent,
        rows,
        width=len(model.bottom.visible.offset),
        short_cut=False,
    )
    chance = 4 * alone.std() / math.sqrt(min(batches.batch_size, len(alone)))
    return float(recent.mean() - max((recent.mean() - alone.mean()) / 3, chance))


def _alone(units: Any, values: Array) -> Array:
    held = Clamped.on(units, values)
    return (
        units.site_log_probability(held.state, 0 * held.state) * held.held.astype(values.dtype)
    ).sum(1)


class _JointFit(Fit):
    floor = -math.inf
    offset = 0.0  # of a log-likelihood, into the data's own units

    def _follow(self, chunks: Iterable[dict[str, float]]) -> Iterator[dict[str, float]]:
        """Steps that are too long let two hidden layers lock each other, and stop hearing the data.

        That shows at once in the reconstruction, and the run then starts again more gently.
        """
        start, n_restarts = self.run.state, 0
        for measures in super()._follow(chunks):
            if (
                measures.get("reconstruction", math.inf) < self.floor
                and n_restarts < _MOST_RESTARTS
            ):
                self.run.state, self.run.rate, n_restarts = start, self.run.rate / 4, n_restarts + 1
                self._chains.clear()
            yield measures

    def guarded(self) -> None:
        """Watch for a collapse. The prior that pretraining chose guards against overfitting."""
        start = self.run.state
        watch = Watch(self.run, self._score, self._score(start, 1), start)
        for measures in self._follow(watch):
            measures.pop("validation", None)
            self.history.record(self.run.n_epochs, measures)
        if watch.rolled_back:
            self._chains.clear()

    def _score(self, state: LearnerState, care: int) -> Score:
        model, batches, seed = jax.device_get(state.model), self.run.batches, (*self.run.seed, 1)
        effort = "auto", None, self._effort(care), _CHEAP_ENUMERATION
        log_z = log_partition(seed, model.path(), self.atlas(state), *effort)
        rows = Rows(batches.rows(batches.sample(_N_JUDGED)))
        weights = log_weights(seed, model.machine(), rows, model.gaps)
        bounds = weights.mean(1) + self.offset - (log_z.lower + log_z.upper) / 2
        shares = np.full(len(bounds), 1 / len(bounds))
        return Score(bounds, shares, float(bounds.mean()), (log_z.upper - log_z.lower) / 4)


def apply(function: Any, machine: DeepMachine, rows: Rows, *arguments: Any, **options: Any) -> Any:
    """`map_blocks` for a deep machine."""
    width = 2 * sum(len(layer.offset) for layer in machine.layers)
    return map_blocks(function, machine, rows, *arguments, width=width, short_cut=False, **options)


def log_weights(seed: Seed, machine: DeepMachine, rows: Rows, gaps: bool, **options: Any) -> Any:
    """As `Stack._log_weights`, for the energy without offsets."""
    return apply(_log_weights, machine, rows, gaps, key_from(seed), **options)


def _log_weights(machine: DeepMachine, values: Array, gaps: bool, key: Key) -> Array:
    plain = machine.path(machine.layers[0].units).model

    def log_weight(key: Key, values: Array, fields: list) -> Array:
        state, log_probability = machine.drawn(key, values, fields)
        return -plain.free_energy(state) - log_probability

    fields = machine.proposal(values, SETTLING_STEPS, gaps, reaction=True)
    return repeated(log_weight, key, values, values, fields)
