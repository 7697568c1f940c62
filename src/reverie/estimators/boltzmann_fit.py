"""Fitting a Boltzmann machine: its defaults, and how its run is judged."""

import math
import time
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from reverie.encoding.base import Encoding, Moments
from reverie.encoding.rows import checked_weights
from reverie.estimators.base import draw_seed
from reverie.estimators.boltzmann_learned import PairwiseLearned, completions, with_hidden
from reverie.estimators.rbm_fit import Fit
from reverie.estimators.rbm_judges import N_COMPARED, Judge, Watched
from reverie.estimators.rbm_parameters import single
from reverie.estimators.two_valued import two_valued
from reverie.keys import Seed
from reverie.likelihood.estimate import log_partition
from reverie.likelihood.pairwise import mean_field_mass
from reverie.models.boltzmann import CentredMachine
from reverie.sampling.atlas import N_SCOUTS, Atlas, survey
from reverie.sampling.pairwise import Pairwise
from reverie.training.history import History
from reverie.training.learners import OPTIMIZERS, GradientLearner, LearnerState
from reverie.training.loop import Run
from reverie.training.pairwise import ClampedAndFree, Walkers
from reverie.training.prior import Prior
from reverie.training.split import split
from reverie.training.watch import Score
from reverie.units import Bernoulli, Centred

MAX_UNITS = 4096
_N_UPDATES = 5000
_N_SCOUTS = 28
_N_JUDGED = 500  # training rows, whose score only has to show a trend
_CHEAP_ENUMERATION = 1 << 26
_COLD = 100.0


def check_size(n_units: int) -> None:
    if n_units > MAX_UNITS:
        raise ValueError(
            f"A Boltzmann machine has at most {MAX_UNITS:,} units, but this one would have "
            f"{n_units:,}. An RBM takes more columns."
        )


def fit(machine: Any, X: Any, sample_weight: ArrayLike | None) -> tuple[Pairwise, PairwiseLearned]:
    deadline = time.monotonic() + (machine.max_time or math.inf)
    form, encoding, rows = two_valued(X)
    n_hidden, n_units = machine.n_hidden, rows.n_columns + machine.n_hidden
    check_size(n_units)
    weights, seed = checked_weights(sample_weight, len(rows)), draw_seed(machine.random_state)
    n_effective = len(rows) if weights is None else len(rows) ** 2 / np.square(weights).sum()
    moments = encoding.moments(rows, weights)._replace(n_rows=float(n_effective))

    batches = encoding.batches(rows, machine.batch_size, (seed, 0), weights)
    judge, all_batches, watched = None, None, machine.n_iter == "auto"
    if watched:
        held_out, which, shares = split((seed, 1), batches)
        if len(held_out):
            all_batches, batches = batches, replace(batches, excluded=held_out)
        judged, training = (
            with_hidden(encoding.encode(rows[each]), n_hidden)
            for each in (which, batches.sample(N_COMPARED))
        )
        watch = Watched(judged, shares, training, len(held_out) > 0)
        judge = _Judge(watch, (seed, 4, 1), np.zeros(len(judged) + len(training)))
        n_rows = _N_UPDATES * min(machine.batch_size, len(rows))
    else:
        n_rows = machine.n_iter * len(rows)

    decay, rate = machine.weight_decay, machine.learning_rate
    rate = min(2 / n_units, 0.05) if rate == "auto" else rate
    objective = ClampedAndFree(np.int32(machine.gibbs_steps), bool(rows.extent.missing))
    learner = GradientLearner(objective, OPTIMIZERS["rmsprop"])
    model = _fresh((seed, 2), encoding, moments, n_hidden, 0.0 if decay == "auto" else decay)
    state = learner.init(model, _walkers((seed, 3), model, machine.batch_size))
    run = Run(learner, state, batches, (seed, 4), n_rows, rate, deadline=deadline)
    with History("Training", bool(machine.verbose)) as history:
        job = _Fit(run, history, judge, persistent=True)
        if decay == "auto":  # a unit's many couplings must each be weak, or they would freeze it
            job.prior = Prior(float(np.clip(n_units / 10, 1, 50)) / n_effective)
        if watched:
            job.watched(all_batches)
        else:
            job.plain()
    model = jax.device_get(run.state.model)
    energy, scouts = model.plain(), job.atlas(run.state).scouts
    minima = survey((seed, 4, 2), jax.tree.map(lambda part: _COLD * part, energy), scouts)[0]
    return energy, PairwiseLearned(
        encoding=encoding,
        form=form,
        hidden="spin" if encoding.spins else "bernoulli",
        seed=seed,
        moments=moments,
        activity=model.hidden.offset,
        atlas=Atlas(minima[:0], minima),
        history=history.arrays(),
        n_iter=math.ceil(run.n_epochs),
    )


def _fresh(
    seed: Seed, encoding: Encoding, moments: Moments, n_hidden: int, decay: float
) -> CentredMachine:
    """Independent columns, and hidden units that are tied to them at random."""
    n_visible, independent = encoding.n_columns, encoding.independent(moments)
    ties = np.random.default_rng(seed).normal(size=(n_hidden, n_visible)) / math.sqrt(n_visible)
    weights = np.pad(ties, [(n_visible, 0), (0, n_hidden)])
    visible = Centred(independent, moments.mean)
    hidden = Centred(Bernoulli(np.zeros(n_hidden)), np.full(n_hidden, 0.5))
    parts: Any = (visible, hidden, weights + weights.T, independent, moments.n_rows, decay)
    return single(CentredMachine(*parts))


def _walkers(seed: Seed, model: CentredMachine, n_chains: int) -> Walkers:
    chances = np.random.default_rng(seed).random((2 * n_chains + _N_SCOUTS, len(model.offset)))
    states = (chances < model.offset).astype(np.float32)
    chains, scouts, data = np.split(states, [n_chains, n_chains + _N_SCOUTS])
    return Walkers(chains, scouts, data, states[n_chains:] @ model.weights)


class _Fit(Fit):
    def atlas(self, state: LearnerState) -> Atlas:
        """The chains, and scouts that set out from the last batch, the chains and far away."""
        model, (chains, far, data, _), _ = jax.device_get(state)
        shape = N_SCOUTS // 4, chains.shape[1]
        parts = [np.resize(part, shape) for part in (data, chains, data[::-1], far)]
        scouts = np.stack(parts, 1).reshape(N_SCOUTS, -1)
        return Atlas(chains, survey((*self.run.seed, 0), model.plain(), scouts)[0])


class _Judge(Judge):
    """Its rows have a value for every unit, which is NaN for a hidden one."""

    def score(self, path: Any, atlas: Atlas, effort: int) -> Score:
        rows, weights, training, _ = self.watched
        both = np.concatenate([rows, training[:_N_JUDGED]])
        if path.model.couplings.any():
            found = log_partition(self.seed, path, atlas, "auto", None, effort, _CHEAP_ENUMERATION)
            lower, upper = found.lower, found.upper
            masses = completions(self.seed, path, both).log_mass
        else:
            lower = upper = np.logaddexp(0, path.model.units.bias).sum(dtype=float)
            masses = self._gains(path.model, both)
        watched, others = np.split(masses - (lower + upper) / 2, [len(rows)])
        return Score(watched, weights, float(others.mean()), (upper - lower) / 4)

    def _gains(self, model: Any, values: np.ndarray) -> np.ndarray:
        known = self.watched.training == self.watched.training
        rates = (np.nansum(self.watched.training, 0) + 0.5) / (known.sum(0) + 1)
        return mean_field_mass(model, values, rates.astype(np.float32))
