"""Fitting an RBM: a plain run, or one that is tuned and watched on held-out rows."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray

from reverie.estimators.base import draw_seed
from reverie.estimators.encoding import Encoding
from reverie.estimators.rbm_compiled import free_energy
from reverie.estimators.rbm_learned import Learned
from reverie.estimators.rbm_parameters import Parameters
from reverie.estimators.rbm_recipe import FULL_STEPS, Recipe
from reverie.estimators.rows import Rows, Weights, blaming, checked_groups
from reverie.likelihood.estimate import log_partition
from reverie.models.rbm import CentredRBM
from reverie.sampling.atlas import N_KEPT_CHAINS, N_SCOUTS, Atlas, survey
from reverie.sampling.paths import Path
from reverie.training.batches import Batches
from reverie.training.history import History
from reverie.training.learners import LearnerState
from reverie.training.loop import Run
from reverie.training.prior import Prior
from reverie.training.split import split
from reverie.training.watch import Score, Watch

_ADAPT_EVERY = 0.02  # as a share of the run
_N_COMPARED = 2000
_CHEAP_ENUMERATION = 1 << 26


def fit(
    rbm: Any, rows: Rows, weights: Weights, validation: Rows | None, groups: ArrayLike | None
) -> tuple[Parameters, Learned]:
    deadline = time.monotonic() + (rbm.max_time or math.inf)
    encoding = Encoding.infer(rows, rbm.visible, weights)
    n_effective = len(rows) if weights is None else len(rows) ** 2 / np.square(weights).sum()
    recipe = Recipe.of(rbm, encoding, len(rows), n_effective)
    if validation is not None:
        with blaming("validation"):
            encoding.check(validation)
    labels = None if groups is None else checked_groups(groups, len(rows))

    seed = draw_seed(rbm.random_state)
    moments = encoding.moments(rows, weights)._replace(n_rows=n_effective)
    batches = encoding.batches(rows, recipe.batch_size, (seed, 0), weights)
    watched, all_batches = None, None
    if validation is not None:
        watched = _Watched.of(encoding.batches(validation, 1, (seed, 0)), batches)
    elif rbm.n_iter == "auto":
        held_out, which, shares = split((seed, 1), batches, labels)
        if len(held_out):
            all_batches, batches = batches, replace(batches, excluded=held_out)
        watched = _Watched(
            batches.rows(which), shares, batches.sample(_N_COMPARED), len(held_out) > 0
        )

    state = recipe.start((seed, 2), recipe.fresh((seed, 3), encoding, moments))
    rates = recipe.rate, recipe.rate_decay
    run = Run(recipe.learner, state, batches, (seed, 4), recipe.n_rows, *rates, deadline)
    with History("Training", bool(rbm.verbose)) as history:
        job = Fit(run, history, encoding.log_volume)
        if recipe.heavy_tailed and recipe.weight_decay:
            job.prior = Prior(recipe.weight_decay)
        if watched is not None and rbm.n_iter == "auto":
            job.watched(watched, all_batches)
        else:
            job.plain(watched)
    model = jax.device_get(run.state.model)
    path = model.path()
    learned = Learned(
        encoding=encoding,
        layout=rows.layout,
        hidden=rbm.hidden,
        seed=seed,
        moments=moments,
        activity=model.hidden.offset,
        atlas=job.atlas(run.state, path),
        history=history.arrays(),
        n_iter=math.ceil(run.n_epochs),
    )
    return Parameters.of(path.model, encoding, rows.float_type), learned


class _Watched(NamedTuple):
    """Encoded rows to judge a model on, their weights, and training rows to compare them with."""

    rows: NDArray[np.float32]
    weights: NDArray[np.float64]
    training: NDArray[np.float32]
    held_out: bool = True  # False if the data were too few to spare any

    @classmethod
    def of(cls, validation: Batches, training: Batches) -> "_Watched":
        rows = validation.sample(2 * _N_COMPARED)
        return cls(rows, np.full(len(rows), 1 / len(rows)), training.sample(_N_COMPARED))


@dataclass
class Fit:
    """Drives a run, and keeps its prior, its history and its latest chains."""

    run: Run
    history: History
    log_volume: float
    prior: Prior | None = None
    _chains: list[np.ndarray] = field(default_factory=list)

    def plain(self, watched: _Watched | None) -> None:
        for measures in self._follow(self.run):
            self.history.record(self.run.n_epochs, measures)
            if self.prior:
                timed = self.run.step / FULL_STEPS if self.run.deadline < math.inf else 0
                self.prior.warm_up(max(self.run.progress, timed))
        if watched is not None:
            score = self._judge(watched, self.run.state, 1)
            measures = {"training": score.training, "validation": score.value}
            self.history.record(self.run.n_epochs, measures)

    def watched(self, watched: _Watched, all_batches: Batches | None) -> None:
        run, earlier = self.run, jax.device_get(self.run.state.model)
        judge = partial(self._judge, watched)
        baseline, fallback = judge(_faint(run.state, 0), 1), _faint(run.state, 0.1)
        watch = Watch(run, judge, baseline, fallback, all_batches)
        for measures in self._follow(watch):
            due = self.prior and self.prior.progress + _ADAPT_EVERY <= run.progress < 1
            if self.prior and due and run.batches is not all_batches:
                model = jax.device_get(run.state.model)
                self.prior.adapt(run.progress, *_gap(model, watched), model.pull(earlier))
                earlier, measures["weight_decay"] = model, self.prior.strength
            if not watched.held_out:
                measures.pop("validation", None)
            self.history.record(run.n_epochs, measures)
        if watch.rolled_back:
            self._chains.clear()  # they sampled another model

    def atlas(self, state: LearnerState, path: Path) -> Atlas:
        """Recent chains, and scouts that have walked well away from the last batch's rows."""
        model, carry, _ = jax.device_get(state)
        recent = self._chains if state is self.run.state else []
        chains = np.concatenate([*recent, carry.hidden])[-N_KEPT_CHAINS:]
        likeliest = carry.landmarks[:N_SCOUTS] + model.hidden.units.bias > 0
        scouts = path.model.hidden.spell(likeliest.astype(np.float32))
        return Atlas(chains, survey((*self.run.seed, 0), path.model, scouts)[0])

    def _follow(self, chunks: Iterable[dict[str, float]]) -> Iterator[dict[str, float]]:
        run, n_kept = self.run, -(-N_KEPT_CHAINS // self.run.batches.batch_size)
        self._apply_prior()
        for measures in chunks:
            yield measures
            self._apply_prior()
            if 0.75 < run.progress < 1:
                self._chains = [*self._chains, np.asarray(run.state.carry.hidden)][-n_kept:]
            self.history.show(run.progress, f"epoch {run.n_epochs:.1f}")

    def _apply_prior(self) -> None:
        if self.prior:
            state, decay = self.run.state, jax.device_put(np.float32(self.prior.strength))
            self.run.state = state._replace(model=replace(state.model, decay=decay))

    def _judge(self, watched: _Watched, state: LearnerState, care: int) -> Score:
        """Log-likelihoods, found with a small share of the effort of the whole run."""
        path = jax.device_get(state.model).path()
        if not path.model.coupling.weights.any():
            uncoupled = Path(path.model, path.model.visible, path.model.hidden)
            lower = upper = float(uncoupled.base_log_partition())
        else:
            effort = care * max(int(self.run.step / max(self.run.progress, 0.2)) // 64, 64)
            seed, atlas = (*self.run.seed, 1), self.atlas(state, path)
            found = log_partition(seed, path, atlas, "auto", None, effort, _CHEAP_ENUMERATION)
            lower, upper = found.lower, found.upper
        log_z = (lower + upper) / 2 + self.log_volume
        rows, training = (
            -free_energy(path.model, x) - log_z for x in (watched.rows, watched.training)
        )
        return Score(rows, watched.weights, float(training.mean()), (upper - lower) / 4)


def _faint(state: LearnerState, share: float) -> LearnerState:
    """A starting state with a share of its random weights: all but independent columns."""
    model = state.model
    weights = jax.device_put(np.asarray(model.weights) * np.float32(share))
    visible = replace(model.visible, units=model.independent)
    return state._replace(model=replace(model, visible=visible, weights=weights))


def _gap(model: CentredRBM, watched: _Watched) -> tuple[float, float]:
    """How much more free energy the watched rows have than training rows, and its error."""
    energy = model.plain()
    rows, training = (free_energy(energy, x) for x in (watched.rows, watched.training))
    gap = watched.weights @ rows - training.mean()
    error = training.std() * math.sqrt(watched.weights @ watched.weights + 1 / len(training))
    return float(gap), float(error)
