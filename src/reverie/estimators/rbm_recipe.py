"""How to train an RBM: its settings with every "auto" decided from the data's shape."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import optax

from reverie.estimators.encoding import UNITS, Encoding, Moments
from reverie.estimators.rbm_parameters import single
from reverie.keys import Seed
from reverie.models.rbm import CentredRBM
from reverie.training.contrastive import Contrastive, Particles
from reverie.training.learners import OPTIMIZERS, GradientLearner, LearnerState
from reverie.units import Centred

MAX_WEIGHTS = 1 << 28
_UNIT_COST = 150  # sampling a visible unit costs about as much as this many weights
_SMALL = 100_000  # models that cost no more than this can afford better-mixing chains
_WORK = 6e9  # the most updates in a run of automatic length, times the number of weights
FULL_STEPS = 12_000
_RUNGS = 8
_SCHEDULES = {"linear": 1.0, "constant": 0.0}
_NARROW_STEPS = 500


@dataclass(frozen=True)
class Recipe:
    n_hidden: int
    hidden: str
    batch_size: int
    n_rows: int  # to pass through in all
    learner: GradientLearner
    rate: float
    rate_decay: float
    weight_decay: float | None
    heavy_tailed: bool
    tempering: bool
    activity: float
    precision: str

    @classmethod
    def of(cls, rbm: Any, encoding: Encoding, n_rows: int, n_effective: float) -> "Recipe":
        """From an estimator's parameters. Uneven weights make ``n_effective`` the smaller count."""
        n_sites, watched = encoding.n_columns, rbm.n_iter == "auto"
        most = min(3 * encoding.width, 6 * n_effective**0.5, np.clip(encoding.width, 300, 500))
        n_hidden = _unless_auto(rbm.n_components, max(int(most), 32))
        size = n_hidden * encoding.width
        if size > MAX_WEIGHTS:
            raise ValueError(
                f"{n_hidden:,} hidden units for {encoding.width:,} inputs are {size:,} weights, "
                f"about {size * 40 / 1e9:.0f} GB in training; the limit is {MAX_WEIGHTS:,}."
            )

        optimizer = _unless_auto(rbm.optimizer, "rmsprop" if rbm.learning_rate == "auto" else "sgd")
        custom, plain = isinstance(optimizer, optax.GradientTransformation), optimizer == "sgd"
        updates = math.inf if watched else rbm.n_iter * n_rows / 1000
        batch_size = max(each for each in (10, 20, 50, 100) if each <= max(updates, 10))
        batch_size = _unless_auto(rbm.batch_size, 10 if plain else batch_size)
        per_step = min(batch_size, n_rows)
        n_steps = int(np.clip(min(200 * n_effective**0.5, _WORK / size), 1000, FULL_STEPS))
        n_passed = max(n_steps * per_step, 2 * n_rows) if watched else rbm.n_iter * n_rows
        # Under a time limit, a huge n_iter says nothing of how long the run will be.
        planned = min(n_passed / per_step, FULL_STEPS if rbm.max_time else math.inf)
        if plain:
            rate = 0.01 if encoding.kind == "gaussian" else 0.1
        else:
            rate = 1.0 if custom else _adaptive_rate(n_sites * n_hidden, batch_size, planned)

        small = size + _UNIT_COST * encoding.width <= _SMALL
        thorough = rbm.method == "auto" and watched and small
        sweeps = _unless_auto(rbm.gibbs_steps, 3 if thorough else 1)
        jump_rate = np.array(0.5 if small else 0.125, np.float32)
        objective = Contrastive(
            persistent=rbm.method != "cd",
            extra_sweeps=np.array(sweeps - 1, np.int32) if sweeps > 1 else None,
            jump_rate=jump_rate if rbm.method in ("auto", "jumps") else None,
            sparsity=rbm.sparsity_target and _sparsity(rbm),
        )
        prior = None if plain else 24 / max(n_effective, 400 if watched else 1000)
        return cls(
            n_hidden=n_hidden,
            hidden=rbm.hidden,
            batch_size=batch_size,
            n_rows=n_passed,
            learner=GradientLearner(objective, optimizer if custom else OPTIMIZERS[optimizer]),
            rate=_unless_auto(rbm.learning_rate, rate),
            rate_decay=_SCHEDULES.get(rbm.schedule, 0.0 if custom else 0.25 if plain else 1.0),
            weight_decay=_unless_auto(rbm.weight_decay, prior) or None,
            heavy_tailed=rbm.weight_decay == "auto",
            tempering=thorough or rbm.method == "pt",
            # Many units learn better if each begins mostly off, unless that also shrinks the steps.
            activity=rbm.sparsity_target
            or float(np.clip(16 / n_hidden, 0.5 if plain else 0.1, 0.5)),
            precision=rbm.precision,
        )

    def fresh(self, seed: Seed, encoding: Encoding, moments: Moments) -> CentredRBM:
        """Independent columns, with small random weights to tell the hidden units apart."""
        rng = np.random.default_rng(seed)
        deviation = min(0.01, 0.3 / math.sqrt(encoding.n_columns))
        weights = rng.standard_normal((self.n_hidden, encoding.width), np.float32) * deviation
        activity = np.full(self.n_hidden, self.activity if self.hidden == "bernoulli" else 0.0)
        hidden = UNITS[self.hidden].matching(activity, activity, 1e6, self.n_hidden)
        visible = independent = encoding.independent(moments)
        if self.n_rows >= _NARROW_STEPS * self.batch_size:
            # Gaussian units that begin too narrow leave the hidden ones something to explain.
            # Otherwise clusters within a single column give no gradient to start from.
            visible = encoding.independent(moments._replace(variance=moments.variance / 4))
        return self._model(
            Centred(visible, moments.mean), Centred(hidden, activity), weights, independent
        )

    def resumed(
        self, model: Any, activity: Any, encoding: Encoding, moments: Moments
    ) -> CentredRBM:
        """A plain energy, centred again."""
        couplings, mean = model.coupling.weights, single(moments.mean)
        visible = Centred(model.visible.shifted(activity @ couplings), mean)
        hidden = Centred(model.hidden.shifted(couplings @ mean), activity)
        weights = couplings / model.visible.gain**0.5
        return self._model(visible, hidden, weights, encoding.independent(moments))

    def _model(
        self, visible: Centred, hidden: Centred, weights: Any, independent: Any
    ) -> CentredRBM:
        model = CentredRBM(visible, hidden, weights, independent, dtype=self.precision)
        return single(replace(model, decay=self.weight_decay, heavy_tailed=self.heavy_tailed))

    def start(
        self, seed: Seed, model: CentredRBM, chains: np.ndarray | None = None
    ) -> LearnerState:
        """A learner's first state. Chains that are not given start at random."""
        shape = (self.batch_size, self.n_hidden)
        if chains is None or not len(chains):
            on = np.random.default_rng((*seed, 1)).random(shape) < self.activity
            chains = model.hidden.units.spell(on.astype(np.float32))
        hidden = np.resize(single(chains), shape)
        rungs = (_RUNGS, max(self.batch_size // _RUNGS, 1), self.n_hidden)
        ladder = np.resize(hidden, rungs) if self.tempering else None
        return self.learner.init(model, Particles(hidden, np.zeros(shape, np.float32), ladder))


def _adaptive_rate(n_pairs: int, batch_size: int, n_steps: float) -> float:
    """Lower for more weights, whose jitter adds up, for noisier batches, and for longer runs."""
    haste = (FULL_STEPS / max(n_steps, 200)) ** 0.25
    return min(0.3 * math.sqrt(min(batch_size, 400) / n_pairs) * haste, 0.02)


def _sparsity(rbm: Any) -> Any:
    """The target mean, and a cost that pushes a bias by ``sparsity_cost`` times its excess."""
    share, spin = rbm.sparsity_target, rbm.hidden == "spin"
    variance = share * (1 - share) * (4 if spin else 1)
    return single((2 * share - 1 if spin else share, rbm.sparsity_cost / variance))


def _unless_auto(given: Any, default: Any) -> Any:
    return default if isinstance(given, str) and given == "auto" else given
