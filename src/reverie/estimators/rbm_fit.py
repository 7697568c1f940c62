"""Fitting an RBM: a plain run, or one that is tuned and watched on held-out rows."""

import math
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray

from reverie.estimators.base import draw_seed
from reverie.estimators.encoding import Encoding
from reverie.estimators.rbm_compiled import free_energy
from reverie.estimators.rbm_learned import Learned
from reverie.estimators.rbm_parameters import Parameters
from reverie.estimators.rbm_recipe import Recipe
from reverie.estimators.rows import Rows, Weights, checked_groups
from reverie.keys import Seed
from reverie.likelihood.estimate import log_partition
from reverie.models.rbm import CentredRBM
from reverie.sampling.atlas import N_KEPT_CHAINS, N_SCOUTS, Atlas, survey
from reverie.sampling.paths import Path
from reverie.training.batches import Batches
from reverie.training.history import History
from reverie.training.learners import LearnerState
from reverie.training.loop import Run
from reverie.training.split import split
from reverie.training.watch import Score, Watch

_WARM_UP = (
    0.25  # the share of a run over which the prior sets in; at once, it would stop all growth
)
_SEARCH_BELOW = 5000  # with more rows than this, the strength of the prior hardly matters
_SEARCH_FACTOR = 2.5
_MOST_TRIALS = 4
_TRIAL_SHARE = 0.25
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
        watched = _Watched(batches.rows(which), shares, batches.sample(_N_COMPARED))

    state = recipe.start((seed, 2), recipe.fresh((seed, 3), encoding, moments))
    with History("Training", bool(rbm.verbose)) as history:
        job = _Fit(
            recipe, (seed, 4), state, history, deadline, recipe.weight_decay, encoding.log_volume
        )
        if watched is not None and rbm.n_iter == "auto":
            job.watched(batches, all_batches, watched)
        else:
            job.plain(batches, watched)
    model = jax.device_get(job.state.model)
    path = model.path()
    learned = Learned(
        encoding=encoding,
        layout=rows.layout,
        hidden=rbm.hidden,
        seed=seed,
        moments=moments,
        activity=model.hidden.offset,
        atlas=job.atlas(job.state, path),
        history=history.arrays(),
        n_iter=math.ceil(job.n_epochs),
    )
    return Parameters.of(path.model, encoding, rows.float_type), learned


class _Watched(NamedTuple):
    """Encoded rows to judge a model on, their weights, and training rows to compare them with."""

    rows: NDArray[np.float32]
    weights: NDArray[np.float64]
    training: NDArray[np.float32]

    @classmethod
    def of(cls, validation: Batches, training: Batches) -> "_Watched":
        rows = validation.sample(2 * _N_COMPARED)
        return cls(rows, np.full(len(rows), 1 / len(rows)), training.sample(_N_COMPARED))


@dataclass
class _Fit:
    """One call of ``fit``. After `plain` or `watched`, ``state`` is the result."""

    recipe: Recipe
    seed: Seed
    state: LearnerState
    history: History
    deadline: float
    weight_decay: float | None
    log_volume: float
    n_epochs: float = 0.0
    _chains: deque[np.ndarray] = field(default_factory=deque)

    def plain(self, batches: Batches, watched: _Watched | None) -> None:
        run = self._run(batches, self.recipe.n_rows, self.deadline)
        self._follow(run, run)
        self.state = run.state
        if watched is not None:
            score = self._judge(run.state, watched, run.step)
            self.history.record(
                self.n_epochs, {"training": score.training, "validation": score.value}
            )

    def watched(self, batches: Batches, all_batches: Batches | None, watched: _Watched) -> None:
        """Train on ``batches``, and on ``all_batches`` once the model has proved itself."""
        baseline = self._judge(self._faint(0.0), watched, 0)
        done = 0.0
        if self.recipe.heavy_tailed and self.weight_decay and batches.n_rows < _SEARCH_BELOW:
            done = self._search(batches, watched)
        run = self._run(batches, self.recipe.n_rows, self.deadline)

        def judge(state: LearnerState) -> Score:
            return self._judge(state, watched, run.step / max(run.progress, 0.2))

        def strengthen() -> None:
            if self.recipe.heavy_tailed and self.weight_decay:
                self.weight_decay *= _SEARCH_FACTOR

        watch = Watch(run, judge, baseline, self._faint(0.1), strengthen, all_batches)
        self._follow(run, watch, done, 1 - done)
        if watch.rolled_back:
            self._chains.clear()  # they sampled a model that was rolled back
        self.state = run.state

    def atlas(self, state: LearnerState, path: Path, n_recent: int = N_KEPT_CHAINS) -> Atlas:
        """Recent chains, and scouts that have walked well away from the last batch's rows."""
        hidden, landmarks, _ = jax.device_get(state.carry)
        chains = np.concatenate([*self._chains, hidden][-max(n_recent // len(hidden), 1) :])
        likeliest = landmarks[:N_SCOUTS] + np.asarray(state.model.hidden.units.bias) > 0
        scouts = path.model.hidden.spell(likeliest.astype(np.float32))
        return Atlas(chains[-N_KEPT_CHAINS:], survey((*self.seed, 3), path.model, scouts)[0])

    def _run(self, batches: Batches, n_rows: int, deadline: float) -> Run:
        recipe, seed = self.recipe, (*self.seed, 2)
        return Run(
            recipe.learner,
            self.state,
            batches,
            seed,
            n_rows,
            recipe.rate,
            recipe.decay_rate,
            deadline,
        )

    def _follow(
        self, run: Run, steps: Iterable[dict[str, float]], done: float = 0.0, share: float = 1.0
    ) -> None:
        """Drive a run that is a ``share`` of the work. Only the last run enters the history."""
        self._chains = deque(maxlen=N_KEPT_CHAINS // self.recipe.batch_size)
        self._set_decay(run)
        for measures in steps:
            self._set_decay(run)
            if 0.75 < run.progress < 1:
                self._chains.append(np.asarray(run.state.carry.hidden))
            self.n_epochs = min(run.step * run.rows_per_step, run.n_rows) / run.batches.n_rows
            last = done + share == 1
            if last:
                self.history.record(self.n_epochs, measures)
            note = f"epoch {self.n_epochs:.1f}" if last else "choosing the weight decay"
            self.history.show(done + share * run.progress, note)

    def _set_decay(self, run: Run) -> None:
        if self.weight_decay:
            share = min(run.progress / _WARM_UP, 1) if self.recipe.heavy_tailed else 1
            decay = jax.device_put(np.float32(share * self.weight_decay))
            run.state = run.state._replace(model=replace(run.state.model, decay=decay))

    def _search(self, batches: Batches, watched: _Watched) -> float:
        """Set the prior's strength by short trials. Returns their share of all the work."""
        assert self.weight_decay is not None
        first, scores = self.weight_decay, dict[int, Score]()
        share = _TRIAL_SHARE / (1 + _MOST_TRIALS * _TRIAL_SHARE)
        power = best = 0
        while len(scores) < _MOST_TRIALS and power not in scores:
            self.weight_decay, now = first * _SEARCH_FACTOR**power, time.monotonic()
            n_rows = int(self.recipe.n_rows * _TRIAL_SHARE)
            run = self._run(batches, n_rows, now + share * (self.deadline - now))
            self._follow(run, run, len(scores) * share, share)
            if run.step < run.n_steps:
                break
            scores[power] = self._judge(run.state, watched, 4 * run.step)
            # The full run will overfit more than a trial, so a weaker prior must win clearly.
            stronger = power > best and scores[power].value > scores[best].value
            best = power if stronger or scores[power].beats(scores[best]) else best
            power = best - 1 if best - 1 not in scores else best + 1
        self.weight_decay = first * _SEARCH_FACTOR**best
        return _MOST_TRIALS * share

    def _faint(self, share: float) -> LearnerState:
        """The starting state with a share of its random weights: all but independent columns."""
        weights = jax.device_put(np.asarray(self.state.model.weights) * np.float32(share))
        return self.state._replace(model=replace(self.state.model, weights=weights))

    def _judge(self, state: LearnerState, watched: _Watched, n_steps: float) -> Score:
        """Log-likelihoods, found with a small share of the effort of ``n_steps`` updates."""
        model: CentredRBM = jax.device_get(state.model)
        path = model.path()
        if not model.weights.any():
            uncoupled = Path(path.model, path.model.visible, path.model.hidden)
            lower = upper = float(uncoupled.base_log_partition())
        else:
            atlas, effort = self.atlas(state, path, 0), max(int(n_steps) // 40, 64)
            found = log_partition(
                (*self.seed, 4), path, atlas, "auto", None, effort, _CHEAP_ENUMERATION
            )
            lower, upper = found.lower, found.upper
        log_z = (lower + upper) / 2 + self.log_volume
        rows, training = (-free_energy(path.model, x) - log_z for x in watched[::2])
        return Score(rows, watched.weights, float(training.mean()), (upper - lower) / 4)
