"""How to train an RBM: its settings with every "auto" decided from the data's shape."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import optax

from reverie.encoding.base import Encoding, Moments
from reverie.estimators.rbm_parameters import HIDDEN, single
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
_COSTLY_STEPS = 8000
_MOST_RESIDUE_WEIGHTS = 1e6  # a family has far fewer sequences than a long model has weights
_RUNGS = 8
_SCHEDULES = {"linear": 1.0, "constant": 0.0}
_NARROW_STEPS = 500


class Outline(NamedTuple):
    """What the defaults follow."""

    encoding: Encoding
    n_rows: int
    n_effective: float  # smaller, if the weights are uneven
    missing: float = 0.0  # the share of cells
    residues: bool = False
    streamed: bool = False  # no more rows are certain to come

    @classmethod
    def of_stream(cls, encoding: Encoding, missing: float, residues: bool) -> "Outline":
        """A stream's length is unknown, so its defaults are those of a long one."""
        return cls(encoding, 10**6, 10**6, missing, residues, streamed=True)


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
    l1_squared: float | None
    tempering: bool
    persistent: bool
    watched: bool
    activity: float
    precision: str

    @classmethod
    def of(cls, rbm: Any, data: Outline, n_hidden: int | None = None) -> "Recipe":
        """From an estimator's parameters."""
        encoding, n_rows, n_effective = data[:3]
        counts, table = encoding.kind == "counts", encoding.kind == "table"
        hidden = unless_auto(rbm.hidden, "mixed" if table else "bernoulli")
        binary, normalised = hidden in ("bernoulli", "spin", "mixed"), hidden != "noisy_relu"
        n_iter = 1 if data.streamed else rbm.n_iter
        automatic = n_iter == "auto"
        n_hidden = n_hidden or unless_auto(rbm.n_components, default_n_hidden(data, binary))
        size = checked_size(n_hidden, encoding.width)

        optimizer = unless_auto(rbm.optimizer, "rmsprop" if rbm.learning_rate == "auto" else "sgd")
        custom, plain = isinstance(optimizer, optax.GradientTransformation), optimizer == "sgd"
        method = _method(rbm.method, counts, hidden)
        small = size + _UNIT_COST * encoding.width <= _SMALL
        thorough = method == "auto" and automatic and small and not table
        updates = math.inf if automatic else n_iter * n_rows / 1000
        batch_size = max(each for each in (10, 20, 50, 100) if each <= max(updates, 10))
        batch_size = unless_auto(rbm.batch_size, 10 if plain else 200 if thorough else batch_size)
        per_step = min(batch_size, n_rows)
        n_steps = _n_steps(data, size, thorough)
        n_passed = max(n_steps * per_step, 2 * n_rows) if automatic else n_iter * n_rows
        # Under a time limit, a huge n_iter says nothing of how long the run will be.
        planned = min(n_passed / per_step, FULL_STEPS if rbm.max_time else math.inf)
        rate = adaptive_rate(encoding, n_hidden, batch_size // (1 + thorough), planned)
        if plain:
            rate = 0.1 if binary and encoding.kind not in ("gaussian", "counts") else 0.01
        elif custom:
            rate = 1.0
        elif not binary:
            rate /= 2

        # Runs of gaps in an alignment grow and shrink a site at a time, which jumps cannot hasten.
        domain = data.residues and automatic and size <= _MOST_RESIDUE_WEIGHTS / 3
        sweeps = unless_auto(rbm.gibbs_steps, 4 if domain else 2 if thorough else 1)
        jump_rate = np.array(0.5 if small and not table else 0.125, np.float32)
        objective = Contrastive(
            persistent=method != "cd",
            extra_sweeps=np.array(sweeps - 1, np.int32) if sweeps > 1 else None,
            jump_rate=jump_rate if method in ("auto", "jumps") else None,
            gap_sweeps=np.array(_gap_sweeps(data.missing), np.int32) if data.missing else None,
            sparsity=rbm.sparsity_target and _sparsity(rbm, hidden),
            binarize=bool(rbm.binarize) and encoding.kind == "bernoulli",
        )
        prior = (
            None if plain or data.streamed else 24 / max(n_effective, 400 if automatic else 1000)
        )
        return cls(
            n_hidden=n_hidden,
            hidden=hidden,
            batch_size=batch_size,
            n_rows=0 if data.streamed else n_passed,
            learner=GradientLearner(objective, optimizer if custom else OPTIMIZERS[optimizer]),
            rate=unless_auto(rbm.learning_rate, rate),
            rate_decay=_SCHEDULES.get(rbm.schedule, 0.0 if custom else 0.25 if plain else 1.0),
            weight_decay=unless_auto(rbm.weight_decay, prior) or None,
            heavy_tailed=rbm.weight_decay == "auto",
            l1_squared=unless_auto(rbm.l1_squared, 0.1 * (data.residues and hidden == "drelu"))
            or None,
            tempering=thorough or method == "pt",
            persistent=objective.persistent,
            watched=automatic and normalised,
            # Many units learn better if each begins mostly off, unless that also shrinks the steps.
            activity=rbm.sparsity_target
            or float(np.clip(16 / n_hidden, 0.5 if plain else 0.1, 0.5)),
            precision=rbm.precision,
        )

    def fresh(self, seed: Seed, encoding: Encoding, moments: Moments) -> CentredRBM:
        """Independent columns, with small random weights to tell the hidden units apart."""
        rng = np.random.default_rng(seed)
        deviation = min(0.01, 0.3 / math.sqrt(encoding.n_columns))
        shape = (self.n_hidden, encoding.width + (encoding.kind == "counts"))
        weights = rng.standard_normal(shape, np.float32) * deviation
        activity = np.full(
            self.n_hidden, self.activity if self.hidden in ("bernoulli", "mixed") else 0.0
        )
        hidden = HIDDEN[self.hidden](activity).matching(activity, 1 + activity * 0, 1e6)
        # Gaussian units that begin too narrow leave the hidden ones something to explain.
        # Otherwise clusters within a single column give no gradient to start from.
        narrowing = 4 if self.n_rows >= _NARROW_STEPS * self.batch_size else 1
        visible = encoding.independent(moments._replace(variance=moments.variance / narrowing))
        return self._model(visible, Centred(hidden, activity), weights, encoding, moments)

    def resumed(
        self, model: Any, activity: Any, encoding: Encoding, moments: Moments
    ) -> CentredRBM:
        """A plain energy, centred again."""
        couplings, basis = model.coupling.weights, encoding.basis(moments)
        visible = model.visible.shifted(activity @ couplings)
        hidden = Centred(model.hidden.shifted(couplings @ encoding.offset(moments)), activity)
        weights = basis.weights(couplings) if basis else couplings / model.visible.gain**0.5
        return self._model(visible, hidden, weights, encoding, moments)

    def _model(
        self, visible: Any, hidden: Centred, weights: Any, encoding: Encoding, moments: Moments
    ) -> CentredRBM:
        centred, independent = (
            Centred(visible, encoding.offset(moments)),
            encoding.independent(moments),
        )
        model = CentredRBM(centred, hidden, weights, independent, encoding.basis(moments))
        penalties: Any = {"decay": self.weight_decay, "l1_squared": self.l1_squared}
        return single(
            replace(model, **penalties, heavy_tailed=self.heavy_tailed, dtype=self.precision)
        )

    def start(
        self, seed: Seed, model: CentredRBM, chains: np.ndarray | None = None
    ) -> LearnerState:
        """A learner's first state."""
        return self.learner.init(model, self.particles(seed, model, chains))

    def particles(self, seed: Seed, model: Any, chains: np.ndarray | None) -> Particles:
        """Chains that are not given start at random."""
        shape = (self.batch_size, self.n_hidden)
        if chains is None or not len(chains):
            on = np.random.default_rng((*seed, 1)).random(shape) < self.activity
            chains = model.hidden.units.spell(on.astype(np.float32))
        hidden = np.resize(single(chains), shape)
        rungs = (_RUNGS, max(self.batch_size // _RUNGS, 1), self.n_hidden)
        ladder = np.resize(hidden, rungs) if self.tempering else None
        return Particles(hidden, np.zeros(shape, np.float32), ladder)


def default_n_hidden(data: Outline, binary: bool) -> int:
    width = data.encoding.width
    most = min(3 * width, 6 * data.n_effective**0.5, np.clip(width, 300, 500))
    if data.encoding.kind == "table":  # its levels are many, but say less than as many columns
        most = min(most, 32 + 8 * data.encoding.n_columns)
    most = min(most, 250, _MOST_RESIDUE_WEIGHTS / width) if data.residues else most
    return max(int(most), 32) if binary else max(int(most) // 3, 8)


def checked_size(n_hidden: int, width: int) -> int:
    size = n_hidden * width
    if size > MAX_WEIGHTS:
        raise ValueError(
            f"{n_hidden:,} hidden units for {width:,} inputs are {size:,} weights, "
            f"about {size * 40 / 1e9:.0f} GB in training; the limit is {MAX_WEIGHTS:,}."
        )
    return size


def _method(wanted: str, counts: bool, hidden: str) -> str:
    normalised = hidden != "noisy_relu"
    if counts and hidden not in ("bernoulli", "spin"):
        raise ValueError("Word counts need binary hidden units; long documents derail others.")
    if counts and wanted not in ("auto", "cd"):
        raise ValueError("Word counts need method='cd', in which a chain has its row's length.")
    if not normalised and wanted in ("jumps", "pt"):
        raise ValueError(f"Noisy ReLU units have no energy, which method={wanted!r} needs.")
    return "cd" if counts else "pcd" if wanted == "auto" and not normalised else wanted


def _gap_sweeps(missing: float) -> int:
    return 1 if missing < 0.002 else 2 if missing < 0.3 else 4


def _n_steps(data: Outline, size: int, thorough: bool) -> int:
    most = _COSTLY_STEPS if thorough or data.encoding.kind == "categorical" else FULL_STEPS
    if data.encoding.kind == "table":
        most = min(most, 600 * max(data.encoding.n_columns, 5))
    return int(np.clip(min(200 * data.n_effective**0.5, _WORK / size), 1000, most))


def adaptive_rate(encoding: Encoding, n_hidden: int, batch_size: int, n_steps: float) -> float:
    """Lower for more weights, whose jitter adds up, for noisier batches, and for longer runs."""
    n_pairs = n_hidden * getattr(encoding, "length", encoding.n_columns)
    haste = (FULL_STEPS / max(n_steps, 200)) ** 0.25
    caution = 0.6 if encoding.kind == "categorical" else 1  # rare letters have noisy gradients
    return caution * min(0.3 * math.sqrt(min(batch_size, 400) / n_pairs) * haste, 0.02)


def _sparsity(rbm: Any, hidden: str) -> Any:
    """The target mean, and a cost that pushes a bias by ``sparsity_cost`` times its excess."""
    share, spin = rbm.sparsity_target, hidden == "spin"
    variance = share * (1 - share) * (4 if spin else 1)
    return single((2 * share - 1 if spin else share, rbm.sparsity_cost / variance))


def unless_auto(given: Any, default: Any) -> Any:
    return default if isinstance(given, str) and given == "auto" else given
