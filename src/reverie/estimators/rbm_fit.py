"""Fitting an RBM: a plain run, or one that is tuned and watched on held-out rows."""

import math
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from reverie.encoding.base import Encoding
from reverie.encoding.rows import blaming, checked_groups, checked_weights
from reverie.estimators.base import draw_seed
from reverie.estimators.learned import Learned
from reverie.estimators.rbm_judges import N_COMPARED, CompletionJudge, Judge, Watched
from reverie.estimators.rbm_parameters import Parameters
from reverie.estimators.rbm_recipe import FULL_STEPS, Outline, Recipe
from reverie.forms.kinds import form_of
from reverie.keys import Seed
from reverie.sampling.atlas import N_KEPT_CHAINS, N_SCOUTS, Atlas, survey
from reverie.training.batches import Batches
from reverie.training.contrastive import Particles
from reverie.training.history import History
from reverie.training.learners import LearnerState
from reverie.training.loop import Run
from reverie.training.prior import Prior
from reverie.training.split import split
from reverie.training.watch import Score, Watch

_ADAPT_EVERY = 0.02  # as a share of the run
_SPARES_A_CORE = 1 << 20  # weights


def fit(
    rbm: Any, X: Any, sample_weight: ArrayLike | None, validation: Any, groups: ArrayLike | None
) -> tuple[Parameters, Learned]:
    deadline = time.monotonic() + (rbm.max_time or math.inf)
    form = form_of(X, rbm.visible)
    rows = form.rows(X)
    labels = None if groups is None else checked_groups(groups, len(rows))
    weights = checked_weights(sample_weight, len(rows))
    encoding, n_effective = form.encoding(rows, rbm.visible, weights), float(len(rows))
    residues = form.kind == "alignment"
    Recipe.of(rbm, Outline(encoding, 1, 1, residues=residues))  # refuse what it can, at once
    if weights is None and (own := form.weights(rows, rbm.max_identity)) is not None:
        weights, n_effective = checked_weights(own, len(rows)), own.sum()
    elif weights is not None:
        n_effective = len(rows) ** 2 / np.square(weights).sum()
    outline = Outline(encoding, len(rows), n_effective, encoding.missing(rows), residues)
    recipe, seed = Recipe.of(rbm, outline), draw_seed(rbm.random_state)

    batches = encoding.batches(rows, recipe.batch_size, (seed, 0), weights)
    judge, all_batches = None, None
    if validation is not None:
        with blaming("validation"):
            encoding.check(others := form.rows(validation))
        which = encoding.batches(others, 1, (seed, 0)).sample(2 * N_COMPARED)
        shares = np.full(len(which), 1 / len(which))
        judge = _judge(
            seed, encoding, others[which], shares, rows[batches.sample(N_COMPARED)], True
        )
    elif recipe.watched:
        held_out, which, shares = split((seed, 1), batches, labels)
        if len(held_out):
            all_batches, batches = batches, replace(batches, excluded=held_out)
        training = rows[batches.sample(N_COMPARED)]
        judge = _judge(seed, encoding, rows[which], shares, training, len(held_out) > 0)

    moments = encoding.moments(rows, weights)._replace(n_rows=n_effective)
    state = recipe.start((seed, 2), recipe.fresh((seed, 3), encoding, moments))
    rates = recipe.rate, recipe.rate_decay
    run = Run(recipe.learner, state, batches, (seed, 4), recipe.n_rows, *rates, deadline)
    with History("Training", bool(rbm.verbose)) as history:
        job = Fit(run, history, None if recipe.hidden == "noisy_relu" else judge, recipe.persistent)
        if recipe.heavy_tailed and recipe.weight_decay:
            job.prior = Prior(recipe.weight_decay, related=residues)
        if recipe.watched:
            job.watched(all_batches)
        else:
            job.plain()
    model = jax.device_get(run.state.model)
    path = model.path()
    learned = Learned(
        encoding=encoding,
        form=form,
        hidden=recipe.hidden,
        seed=seed,
        moments=moments,
        activity=model.hidden.offset,
        atlas=job.atlas(run.state),
        history=history.arrays(),
        n_iter=math.ceil(run.n_epochs),
    )
    return Parameters.of(path.model, encoding, rows.float_type), learned


def _judge(
    seed: int, encoding: Encoding, rows: Any, shares: Any, training: Any, held_out: bool
) -> Judge:
    watched = Watched(encoding.encode(rows), shares, encoding.encode(training), held_out)
    both = np.concatenate([rows, training])
    offsets = encoding.log_density(both) - np.full(len(both), encoding.log_volume)
    return (CompletionJudge if encoding.kind == "counts" else Judge)(watched, (seed, 4, 1), offsets)


@dataclass
class Fit:
    """Drives a run, and keeps its prior, its history and its latest chains."""

    run: Run
    history: History
    judge: Judge | None
    persistent: bool
    prior: Prior | None = None
    _chains: list[np.ndarray] = field(default_factory=list)

    def plain(self) -> None:
        for measures in self._follow(self.run):
            self.history.record(self.run.n_epochs, measures)
            if self.prior:
                timed = self.run.step / FULL_STEPS if self.run.deadline < math.inf else 0
                self.prior.warm_up(max(self.run.progress, timed))
        if self.judge is not None:
            score = self._score(self.run.state, 1)
            measures = {"training": score.training, "validation": score.value}
            self.history.record(self.run.n_epochs, measures)

    def watched(self, all_batches: Batches | None) -> None:
        with ThreadPoolExecutor(1) as pool:
            if self.run.state.model.weights.size <= _SPARES_A_CORE:
                # A check whose result is not used, so that its code compiles while training runs.
                pool.submit(self._score, _faint(self.run.state, 0.1), 0)
            self._watch(all_batches)

    def _watch(self, all_batches: Batches | None) -> None:
        assert self.judge is not None
        run, earlier = self.run, jax.device_get(self.run.state.model)
        baseline, fallback = self._score(_faint(run.state, 0), 1), _faint(run.state, 0.1)
        watch = Watch(run, self._score, baseline, fallback, all_batches)
        for measures in self._follow(watch):
            due = self.prior and self.prior.progress + _ADAPT_EVERY <= run.progress < 1
            if self.prior and due and run.batches is not all_batches:
                model = jax.device_get(run.state.model)
                self.prior.adapt(run.progress, *self.judge.gap(model.plain()), model.pull(earlier))
                earlier, measures["weight_decay"] = model, self.prior.strength
            if not self.judge.watched.held_out:
                measures.pop("validation", None)
            self.history.record(run.n_epochs, measures)
        if watch.rolled_back:
            self._chains.clear()  # they sampled another model

    def atlas(self, state: LearnerState) -> Atlas:
        model, carry, _ = jax.device_get(state)
        recent = self._chains if state is self.run.state else []
        return atlas_of(self.run.seed, model, carry, recent, self.persistent)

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

    def _score(self, state: LearnerState, care: int) -> Score:
        assert self.judge is not None
        path = jax.device_get(state.model).path()
        return self.judge.score(path, self.atlas(state), self._effort(care))

    def _effort(self, care: int) -> int:
        """Temperatures of AIS: a small share of the effort of the whole run."""
        return max(care * max(int(self.run.step / max(self.run.progress, 0.2)) // 64, 64), 1)


def atlas_of(seed: Seed, model: Any, carry: Particles, recent: list, persistent: bool) -> Atlas:
    """Recent chains, and scouts that have walked well away from the last batch's rows."""
    chains, target = np.concatenate([*recent, carry.hidden])[-N_KEPT_CHAINS:], model.path().model
    total = carry.landmarks[:N_SCOUTS] + model.energy().hidden.units.bias
    hidden = target.hidden
    scouts = hidden.spell(np.float32(total > 0)) if hidden.n_values[0] == 2 else total
    # The chains of CD stand one step from rows of the data, so they are no samples.
    return Atlas(chains if persistent else chains[:0], survey((*seed, 0), target, scouts)[0])


def _faint(state: LearnerState, share: float) -> LearnerState:
    """A starting state with a share of its random weights: all but independent columns."""
    model = state.model
    weights = jax.device_put(np.asarray(model.weights) * np.float32(share))
    visible = replace(model.visible, units=model.independent)
    return state._replace(model=replace(model, visible=visible, weights=weights))
