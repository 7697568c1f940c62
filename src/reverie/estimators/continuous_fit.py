"""Training a smooth energy, in one stage or several."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import equinox as eqx
import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval

from reverie.encoding.rows import blaming, checked_groups, checked_weights
from reverie.encoding.whitened import Whitened
from reverie.estimators.base import AUTO, COUNT, draw_seed
from reverie.estimators.descent import Descent, by_batch
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.sketch import sketch
from reverie.estimators.stack import SHARED_CONSTRAINTS
from reverie.estimators.stacking import Clock
from reverie.estimators.supervision import Lesson
from reverie.forms.kinds import form_of
from reverie.likelihood.ais import SmoothAnnealer
from reverie.models.deep_energy import Bowl
from reverie.sampling.hmc import HMC, Walkers
from reverie.training.hamiltonian import Projection, SmoothContrastive
from reverie.training.learners import OPTIMIZERS, GradientLearner, LearnerState
from reverie.training.watch import Score

_SHARED = "n_iter", "learning_rate", "batch_size", "weight_decay", "max_time"
CONSTRAINTS: dict[str, list[Any]] = {
    **{name: SHARED_CONSTRAINTS[name] for name in (*_SHARED, "random_state", "verbose")},
    "n_axes": [COUNT, Interval(Real, 0, 1, closed="right"), AUTO],
    "leapfrog_steps": [COUNT, AUTO],
}

_RATE = 0.03
_WORK = 1.5e9  # the most updates in a stage of automatic length, times the number of weights
_N_SKETCHED = 5000
_N_JUDGES = 32


class Course:
    """The data of a fit, and the chains and history that pass from one stage to the next."""

    def __init__(self, settings: Any, X: Any, sample_weight: ArrayLike | None, groups: Any) -> None:
        self.settings, self.clock = settings, Clock(settings.max_time)
        self.seed, self.form = draw_seed(settings.random_state), form_of(X, "gaussian")
        self.rng = np.random.default_rng((self.seed, 50))
        try:
            self.rows = self.form.rows(X)
        except ValueError as error:
            cell = str(error).removesuffix(", so mend the cell or set the column's type.")
            advice = "This model takes only numbers; an RBM takes mixed tables."
            raise ValueError(f"{cell.rstrip('.')}. {advice}") from error
        if self.form.kind not in ("array", "table"):
            raise ValueError("This model takes real numbers, and not sequences or texts.")
        self.groups = None if groups is None else checked_groups(groups, len(self.rows))
        self._weights, self._n_stages = checked_weights(sample_weight, len(self.rows)), 0
        self.history: dict[str, np.ndarray] = {}

    def begin(self, axes: Any, validation: Any, n_useful: int) -> None:
        """Whiten the rows, and choose some to judge by."""
        self.encoding = Whitened.of(self.rows, self._weights, axes, n_useful)
        size, self.projection = unless_auto(self.settings.batch_size, 128), self.encoding.projection
        self.batches = self.encoding.batches(self.rows, size, (self.seed, 51), self._weights)
        some = self.batches.rows(self.batches.sample(_N_SKETCHED))
        some = some + self.projection.rounding * self.rng.uniform(-0.5, 0.5, some.shape)
        self.survey = some @ self.projection.matrix
        energies = by_batch(partial(_free_energy, self.projection), self.batches)
        self._lesson = _Likelihood(self.batches, energies)
        if validation is not None:
            self._lesson.validate(self.others(validation))
        elif self.settings.n_iter == "auto":
            self._lesson.hold_out(np.zeros((len(self.rows), 1)), self.groups, np.empty(0, np.int64))

    @property
    def bowl(self) -> Bowl:
        return Bowl(*np.zeros((2, self.encoding.n_kept), np.float32))

    @property
    def decay(self) -> float:
        """Few axes want sharp features, and many axes leave room to fit noise."""
        width = self.encoding.n_kept
        return unless_auto(self.settings.weight_decay, width * min(width, 30) / 25 / len(self.rows))

    @cached_property
    def walkers(self) -> Walkers:
        mixture = sketch(self.survey, self.seed)
        n_leapfrogs = unless_auto(self.settings.leapfrog_steps, 10)
        hmc = HMC(np.array(0.1, np.float32), np.array(n_leapfrogs, np.int32))
        noise = self.rng.standard_normal((self.batches.batch_size, self.encoding.n_kept))
        return Walkers(single(noise), hmc, mixture)

    def others(self, X: Any) -> Any:
        """Batches of the user's validation rows."""
        with blaming("validation"):
            self.encoding.check(rows := self.form.rows(X))
        return self.encoding.batches(rows, self.batches.batch_size, self.batches.seed)

    def stage(
        self, model: Any, n_iter: Any, share: float, objective: Any = None, lesson: Any = None
    ) -> Any:
        """The model after so many epochs, or that ``share`` of the time that is left."""
        model, n_rows, self._n_stages = single(model), len(self.rows), self._n_stages + 1
        if n_iter == 0:
            return model
        if automatic := n_iter == "auto":
            most = np.clip(_WORK / sum(map(np.size, jax.tree.leaves(model))), 1000, 10_000)
            n_steps = int(np.clip(30 * n_rows**0.5, 1000, most))
        n_seen = n_steps * min(self.batches.batch_size, n_rows) if automatic else n_iter * n_rows
        seed, lesson = (self.seed, 53, self._n_stages), lesson or self._lesson
        if not automatic and lesson.all_batches:  # a run of given length learns from every row
            lesson = replace(lesson, batches=lesson.all_batches, watched=None)
        descent = Descent(self.settings, self.clock, seed, _RATE, n_seen, automatic, share)
        learner = GradientLearner(
            objective or SmoothContrastive(self.projection), OPTIMIZERS["rmsprop"]
        )
        state, history = descent.follow(learner, model, self.walkers, lesson)
        self.walkers, start = state.carry, self.history.get("seconds", np.zeros((1, 2)))[-1]
        for name, series in history.items():
            later = series + start * [1, name == "seconds"]
            self.history[name] = np.vstack([self.history.get(name, later[:0]), later])
        return state.model


@dataclass
class _Likelihood(Lesson):
    """Judges by the likelihood of whitened rows, with log Z from a short run of AIS."""

    checks: tuple[float, ...] = (0.05, 0.1, 0.2, 0.4, 0.6)

    def score(self, state: LearnerState, _care: int = 1) -> Score:
        found = super().score(state)
        log_z = SmoothAnnealer((0,), state.model, state.carry, _N_JUDGES).round(64 * _care)
        # Its error is common to all rows, so only the gap between the directions can mislead.
        rows, training = found.rows - log_z.value, found.training - log_z.value
        return Score(rows, found.weights, training, (log_z.upper - log_z.lower) / 2)

    def _measured(self, run: Any) -> Any:
        return run if self.watched is None else super()._measured(run)


@eqx.filter_jit
def _free_energy(projection: Projection, model: Any, values: Any) -> Any:
    return model.free_energy(projection(values))
