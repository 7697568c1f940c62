"""Training a gated RBM."""

from dataclasses import replace
from typing import Any

import equinox as eqx
import numpy as np

from reverie.encoding.pairs import Pixels
from reverie.encoding.rows import Rows
from reverie.estimators.descent import Descent, by_batch
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.series_model import batches_of
from reverie.estimators.stacking import Clock
from reverie.estimators.supervision import Lesson
from reverie.models.gated import Gated
from reverie.training.conditional import ConditionalDivergence
from reverie.units.base import smoothed

MAX_TENSOR = 1 << 25
_CHUNK_CELLS = 1 << 21
_WORK = 3e11  # the most pairs in a run of automatic length, times the number of weights
K = dict(rate=3e-3, init=0.5, m=0.5, hb=-1.0, decay=1e-3, steps=60)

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
        n_weights = sum(e.size for e in (model.before, model.after, model.tensor) if e is not None)
        most = np.clip(_WORK / n_weights / 100, 2000, 30_000)
        n_steps = int(np.clip(K["steps"] * len(values) ** 0.5, 2000, most))
        n_rows = n_steps * min(batches.batch_size, len(values))
    else:
        n_rows = settings.n_iter * len(values)
    history: dict = {}
    if n_rows:
        rate = K["rate"] * (169 / len(model.bias)) ** 0.5
        loss = ConditionalDivergence(unless_auto(settings.gibbs_steps, 1))
        descent = Descent(settings, clock, (seed, 41), rate, n_rows, automatic)
        model, history = descent.run(model, loss, lesson)
    return replace(model, decay=0.0), history


def _fresh(settings: Any, values: np.ndarray, real: bool, rng: np.random.Generator) -> Gated:
    """Zero weights are a saddle, which small ones would be slow to leave."""
    n_pixels = values.shape[1] // 2
    usual = int(np.clip(1.2 * n_pixels, 32, 1000))
    n_factors = unless_auto(settings.n_factors, usual)
    n_hidden = unless_auto(settings.n_components, max((n_factors or usual) // 2, 1))
    weights: list[Any] = [None] * 4
    if n_factors is not None:
        shapes = [(n_factors, n_pixels)] * 2 + [(n_factors, n_hidden)]
        weights[:3] = (rng.standard_normal(shape) * g / shape[1] ** 0.5 for shape, g in zip(shapes, (K["init"], K["init"], K["m"])))
    elif n_pixels**2 * n_hidden > MAX_TENSOR:
        raise ValueError(
            f"Without factors this model has {n_pixels**2 * n_hidden:,} weights, and the limit is "
            f"{MAX_TENSOR:,}. Give n_factors, or fewer components."
        )
    else:
        weights[3] = rng.standard_normal((n_pixels, n_hidden, n_pixels)) * 0.3 / n_pixels
    zeros, rate = np.zeros(n_pixels), smoothed(values.mean(dtype=float), values.size, 2)
    if real:
        own = zeros, zeros, np.full(n_hidden, K["hb"]), zeros, zeros + 1
    else:
        rates = smoothed(values[:, n_pixels:].mean(0, dtype=float), len(values), 2)
        gain = zeros + (rate * (1 - rate)) ** -0.5
        own = np.log(rates / (1 - rates)), None, np.full(n_hidden, K["hb"]), rates, gain
    return single(Gated(*weights, *own, unless_auto(settings.weight_decay, K["decay"])))
