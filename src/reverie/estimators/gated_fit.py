"""Training a gated RBM."""

import warnings
from dataclasses import replace
from typing import Any

import equinox as eqx
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from reverie.encoding.pairs import Pixels
from reverie.encoding.rows import Rows
from reverie.estimators.descent import Descent, by_batch
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.stacking import Clock
from reverie.estimators.supervision import Lesson
from reverie.models.gated import Gated
from reverie.training.batches import batches_of
from reverie.training.conditional import ConditionalDivergence
from reverie.training.learners import LearnerState
from reverie.units.base import smoothed

MAX_TENSOR = 1 << 25
_CHUNK_CELLS = 1 << 21
_WORK = 3e11  # the most pairs in a run of automatic length, times the number of weights
_MOST_SURVEYED = 50_000
_RELATED = 0.2  # of the untrained loss: what a wrong first image should cost, at least

_surprise = eqx.filter_jit(Gated.surprise)


def encoded(pixels: Pixels, *images: Rows) -> tuple[np.ndarray, np.ndarray]:
    """As `Pixels.encode`, a block at a time."""
    first = images[0]
    values = np.empty((len(first), len(images) * first.n_columns), np.float32)
    contrast = np.empty((len(first), 1))
    for span, _ in first.blocks(max(_CHUNK_CELLS // values.shape[1], 1)):
        values[span], contrast[span] = pixels.encode(*(each[span] for each in images))
    return values, contrast


def trained(
    settings: Any, values: np.ndarray, pixels: Pixels, seed: int, clock: Clock
) -> tuple[Gated, dict]:
    """The model, and the history of its training."""
    model = _fresh(settings, values, pixels.levels is None, np.random.default_rng((seed, 40)))
    batches = batches_of(values, unless_auto(settings.batch_size, 100), (seed, 41))
    lesson, automatic = Lesson(batches, by_batch(_surprise, batches)), settings.n_iter == "auto"
    if automatic:
        lesson.hold_out(np.zeros((len(values), 1)), None, np.empty(0, np.int64))
        lesson.all_batches = None  # they stay out, to show whether the pairs are related
        n_weights = sum(e.size for e in (model.before, model.after, model.tensor) if e is not None)
        most = np.clip(_WORK / n_weights / 100, 2000, 30_000)
        n_steps = int(np.clip(200 * len(values) ** 0.5, 2000, most))
        n_rows = n_steps * min(batches.batch_size, len(values))
    else:
        n_rows = settings.n_iter * len(values)
    history: dict = {}
    if n_rows:
        rate = 0.05 / len(model.bias) ** 0.5
        # One sweep finds the same filters, but leaves false modes that ruin the likelihood.
        loss = ConditionalDivergence(unless_auto(settings.gibbs_steps, 5))
        descent = Descent(settings, clock, (seed, 41), rate, n_rows, automatic)
        untrained, (model, history) = model, descent.run(model, loss, lesson)
        _check_relation(model, lesson, untrained)
    return replace(model, decay=0.0), history


def _fresh(settings: Any, values: np.ndarray, real: bool, rng: np.random.Generator) -> Gated:
    """Zero weights are a saddle, which small ones would be slow to leave."""
    n_pixels = values.shape[1] // 2
    usual = int(np.clip(1.2 * n_pixels, 32, 1000))
    n_factors = unless_auto(settings.n_factors, usual)
    n_hidden = unless_auto(settings.n_components, max((n_factors or usual) // 2, 1))
    if n_factors is not None:
        mapping = rng.standard_normal((n_factors, n_hidden)) * 2 / n_hidden**0.5
        weights: Any = *_filters(values, n_factors, rng), mapping, None
    elif (size := n_pixels**2 * n_hidden) <= MAX_TENSOR:
        weights = None, None, None, rng.normal(0, 0.3 / n_pixels, (n_pixels, n_hidden, n_pixels))
    else:
        raise ValueError(
            f"Without factors this model has {size:,} weights, and the limit is {MAX_TENSOR:,}. "
            "Give n_factors, or fewer components."
        )
    zeros, hidden_bias = np.zeros(n_pixels), np.full(n_hidden, -2.0)
    own: Any = zeros, zeros, hidden_bias, zeros, zeros + 1
    if not real:
        rates = smoothed(values[:, n_pixels:].mean(0, dtype=float), len(values), 2)
        gain = zeros + (rates.mean() * (1 - rates.mean())) ** -0.5
        own = np.log(rates / (1 - rates)), None, hidden_bias, rates, gain
    parts: Any = *weights, *own, unless_auto(settings.weight_decay, 1e-4)
    return single(Gated(*parts))


def _filters(values: np.ndarray, n_factors: int, rng: np.random.Generator) -> np.ndarray:
    """From the singular vectors of the mean change, which changes that commute all share.

    Every second factor joins a vector to its neighbour, which is often its partner in phase.
    """
    some = values[:: -(-len(values) // _MOST_SURVEYED)]
    before, after = np.split(some - some.mean(0), 2, axis=1)
    left, _, right = np.linalg.svd(before.T @ after)
    first = np.arange(n_factors) // 2
    second = first + np.arange(n_factors) % 2 * rng.choice([-1, 1], n_factors)
    filters = np.stack([left.T[first % len(left)], right[second % len(right)]])
    return filters + rng.normal(0, 0.2 / len(left) ** 0.5, filters.shape)


def _check_relation(model: Gated, lesson: Lesson, untrained: Gated) -> None:
    """With too few pairs the units learn to store second images, and nothing of the change."""
    pairs = lesson.watched
    if pairs is None:
        return
    before, after = np.split(pairs, 2, axis=1)
    unrelated = np.hstack([np.roll(before, len(pairs) // 2, axis=0), after])
    start, paired, unpaired = (
        lesson.losses(LearnerState(each, None, ()), rows).mean()
        for each, rows in ((untrained, pairs), (model, pairs), (model, unrelated))
    )
    if unpaired - paired < _RELATED * start:
        warnings.warn(
            "On held-out pairs, the first image says little of the second. If they are related, "
            "train on more pairs or on smaller images.",
            ConvergenceWarning,
            stacklevel=4,
        )
