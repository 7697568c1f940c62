"""Choosing a convolutional stack for some data, and training it a layer at a time."""

import math
import time
from numbers import Integral
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reverie.encoding.spectrum import Ink, Whitening
from reverie.estimators.cdbn_maps import CELLS, Pixels, pooled
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.stacking import MAX_LAYERS, Clock
from reverie.forms.sheets import Layout, Sheets
from reverie.keys import Seed
from reverie.models.convolutional import ConvolutionalRBM, Pair, Sparse, blocks_in
from reverie.models.convolutional_stack import Layers, laid, reach
from reverie.training.batches import Batches, Indices
from reverie.training.contrastive import Contrastive, Particles
from reverie.training.history import History
from reverie.training.learners import OPTIMIZERS, GradientLearner
from reverie.training.loop import Run
from reverie.units.base import smoothed

MAX_WEIGHTS = 1 << 24
MAX_POOL = 8
_MATCH = 8.0  # the field that a filter gets, at the start, from the patch that it copies
_SURVEYED_SIDE = 64
_FEWEST_ALIGNED = 100  # images, from which to learn a bias for each pixel
_DETECTORS = 2500  # of each map, in a batch
_WORK = 4e10  # the most detectors in a layer's run of automatic length, times the weights of each
_RESTARTED = {"cd": 1.0, "pcd": 0.0, "both": 0.5}


class Plan(NamedTuple):
    """Of one layer."""

    n_maps: int
    size: Pair
    pool: Pair


class Windows:
    """Windows of one shape that cover every item, and overlap by about half."""

    def __init__(self, sheets: Sheets, shape: Pair) -> None:
        self._sheets, self.shape = sheets, shape
        self._spare = (sheets.heights - shape[0]).clip(0), sheets.lines.shape[1] - shape[1]
        self._down = 1 - (-2 * self._spare[0] // shape[0])
        self._across = 1 - (-2 * self._spare[1] // shape[1])
        self._ends = np.cumsum(self._down * self._across)

    def __len__(self) -> int:
        return int(self._ends[-1])

    def __getitem__(self, which: Indices) -> np.ndarray:
        items = np.searchsorted(self._ends, which, "right")
        y, x = divmod(self._ends[items] - 1 - which, self._across)
        tops = y * self._spare[0][items] // np.maximum(self._down[items] - 1, 1)
        lefts = x * self._spare[1] // max(self._across - 1, 1)
        return self._sheets.windows(items, tops, lefts, self.shape)

    def some(self) -> Indices:
        """A repeatable choice that is enough for their statistics."""
        most = max(CELLS // math.prod(self.shape) // self._sheets.lines.shape[2], 16)
        return np.random.default_rng(0).choice(len(self), min(most, len(self)), replace=False)


def pixels_for(sheets: Sheets, layout: Layout, visible: str) -> Pixels:
    height, width = (min(size, _SURVEYED_SIDE) for size in layout.shape[:2])
    windows = Windows(sheets, (height, width) if layout.n_axes == 2 else (1, 1))
    some = windows[windows.some()].astype(np.float64)
    if visible == "bernoulli" or (visible == "auto" and Ink.suits(some)):
        return Ink(np.array([sheets.lines.min(), sheets.lines.max()], np.float64))
    return Whitening.of(some, spatial=layout.n_axes == 2)


def planned(settings: Any, layout: Layout) -> list[Plan]:
    given = [_listed(settings, name) for name in ("n_filters", "filter_size", "pool_size")]
    n_layers = max(map(len, given))
    if any(len(each) not in (1, n_layers) for each in given):
        raise ValueError("n_filters, filter_size and pool_size give different numbers of layers.")
    open_ended = n_layers == 1 and given[0] == ["auto"]
    n_layers += open_ended
    plans: list[Plan] = []
    (*shape, n_channels), images = layout.shape, layout.n_axes == 2
    for n_maps, size, pool in zip(*(e * (n_layers // len(e)) for e in given), strict=True):
        side = min(shape[: layout.n_axes])
        if plans and open_ended and side < max(4, unless_auto(size, 0)):
            break
        usual = min(side // 2 + 1, 5 if images else 6)
        usual = min(side // 5 + 2, 8) if images and not plans else usual
        size, pool = unless_auto(size, min(usual, side)), unless_auto(pool, 2 if images else 3)
        if size > side and (images or not layout.ragged):
            raise ValueError(
                f"Layer {len(plans)} has filters of size {size}, but sees only "
                f"{' x '.join(map(str, shape[: layout.n_axes]))}. Use smaller or fewer ones."
            )
        usual = (64 if plans else 40) if images else int(np.clip(4 * layout.shape[2], 32, 300))
        n_maps, across = unless_auto(n_maps, usual), (size, pool) if images else (1, 1)
        plans.append(Plan(n_maps, (size, across[0]), (pool, across[1])))
        if (n_weights := n_maps * size * across[0] * n_channels) > MAX_WEIGHTS or pool > MAX_POOL:
            raise ValueError(
                f"Layer {len(plans) - 1} has {n_weights:,} weights and pools {pool}; "
                f"the limits are {MAX_WEIGHTS:,} and {MAX_POOL}."
            )
        shape, n_channels = [max(n, 1) for n in map(blocks_in, shape, *plans[-1][1:])], n_maps
    return plans


def _listed(settings: Any, name: str) -> list[Any]:
    value = getattr(settings, name)
    if isinstance(value, str | Integral):
        return [value if isinstance(value, str) else int(value)]
    if not (0 < len(value) <= MAX_LAYERS and all(isinstance(e, Integral) and e > 0 for e in value)):
        raise ValueError(f"{name} must hold 1 to {MAX_LAYERS} positive integers, not {value!r}.")
    return list(map(int, value))


def trained(
    settings: Any, sheets: Sheets, layout: Layout, pixels: Pixels, seed: int, clock: Clock
) -> tuple[list[ConvolutionalRBM], dict]:
    """The layers, and the history of the last one's training."""
    layers: list[ConvolutionalRBM] = []
    plans, history = planned(settings, layout), {}
    for depth, plan in enumerate(plans):
        windows = Windows(sheets, _window(layers, plan, layout))
        shape = laid(layers, windows.shape)[-1].grid if layers else windows.shape
        whole = layout.n_axes == 2 and list(windows.shape) == layout.shape[:2]
        n_detectors = math.prod(map(blocks_in, shape, plan.size, plan.pool)) * math.prod(plan.pool)
        size = unless_auto(settings.batch_size, int(np.clip(_DETECTORS // n_detectors, 4, 16)))
        batches = _batches(windows, pixels, layers, size, (seed, 50, depth))
        some = batches.rows(batches.sample(2000)).reshape(
            -1, math.prod(shape), _depth(batches, shape)
        )
        real = isinstance(pixels, Whitening) and not layers
        aligned = whole and len(sheets) >= _FEWEST_ALIGNED
        rng = np.random.default_rng((seed, 51, depth))
        model, rate = _fresh(settings, plan, shape, some, real, bool(layers), aligned, rng)
        if (n_epochs := settings.n_iter) == "auto":
            most = min(_WORK / model.weights.size / n_detectors, 100 * len(windows)) / size
            n_rows = int(np.clip(most, 500, 4000)) * min(size, len(windows))
        else:
            n_rows = n_epochs * len(windows)
        method = unless_auto(settings.method, "both" if real else "pcd")
        run = started(model, batches, n_rows, unless_auto(settings.learning_rate, rate), method)
        share = 1 / (len(plans) - depth)
        run.deadline = time.monotonic() + (clock.seconds(share) or math.inf)
        run.least_seconds = (settings.max_time or 0) / len(plans) / 3
        with History(f"Layer {depth}", bool(settings.verbose)) as record:
            for measures in run:
                record.record(run.n_epochs, measures)
                record.show(run.progress, f"epoch {run.n_epochs:.1f}")
        layers.append(jax.device_get(run.state.model))
        history = record.arrays()
    return layers, history


def started(
    model: ConvolutionalRBM, batches: Batches, n_rows: int, rate: float, method: str
) -> Run:
    """A layer's run of training, at its start."""
    objective = Sparse(Contrastive(True), int(_RESTARTED[method] * batches.batch_size))
    learner = GradientLearner(objective, OPTIMIZERS["rmsprop"])
    off = np.zeros((batches.batch_size, model.n_detectors), np.float32)
    state = learner.init(model, Particles(off, off))
    return Run(learner, state, batches, batches.seed, n_rows, rate)


def _window(below: Layers, plan: Plan, layout: Layout) -> Pair:
    """A few filters wide, so that most of it is far from an edge; or all of a small image."""
    least, usual = (reach(below, (n * plan.size[0], n * plan.size[1])) for n in (1, 3))
    if layout.n_axes == 1:
        return max(min(2 * usual[0], layout.shape[0]), least[0] * layout.ragged), 1
    usual = max(usual[0], 24), max(usual[1], 24)
    tall, wide = (n if n <= 1.5 * m else m for n, m in zip(layout.shape[:2], usual, strict=True))
    return tall, wide


def _batches(windows: Windows, pixels: Pixels, below: Layers, size: int, seed: Seed) -> Batches:
    """What the next layer sees of the windows. It is computed as needed, and never stored."""
    below = list(below)

    def seen(which: Indices) -> np.ndarray:
        maps = Sheets.of(pixels.encode(windows[which]))
        for layer in below:
            maps = pooled(layer, maps)
        return maps.lines.reshape(len(which), -1)

    def take(which: Indices, out: np.ndarray) -> None:
        step = max(CELLS // math.prod(windows.shape) // 4, 1)
        for start in range(0, len(which), step):
            out[start : start + step] = seen(which[start : start + step])

    return Batches(take, len(windows), seen(np.arange(1)).size, size, seed)


def _depth(batches: Batches, shape: Pair) -> int:
    return batches.n_columns // math.prod(shape)


def _fresh(
    settings: Any,
    plan: Plan,
    shape: Pair,
    some: np.ndarray,
    real: bool,
    upper: bool,
    aligned: bool,
    rng: np.random.Generator,
) -> tuple[ConvolutionalRBM, float]:
    """An untrained layer for ``some`` (windows, places, channels), and a rate that suits it."""
    n_channels, pooled_axes = some.shape[2], 0 if aligned else (0, 1)
    mean = some.mean(pooled_axes, dtype=float).ravel()
    bias, log_variance = mean, np.zeros(n_channels)
    if not real:
        mean = smoothed(mean, some.size / len(mean), 2)
        bias, log_variance = np.log(mean / (1 - mean)), None
    # The spread of the field under weights of unit size.
    spread = math.sqrt(math.prod(plan.size) * n_channels * (1 if real else max(some.var(), 1e-3)))
    weights = rng.normal(0, 0.1 / spread, (*plan.size, n_channels, plan.n_maps))
    weights += _exemplars(some - mean.reshape(-1, n_channels), shape, plan, rng)
    usual = 0.1 if shape[1] == 1 else 0.04
    activity = np.full(plan.n_maps, unless_auto(settings.sparsity, usual))
    decay = unless_auto(settings.weight_decay, 1e-3 if real or upper else 1e-4)
    parts: Any = weights, bias, log_variance, np.log(activity), mean, activity, decay
    return single(ConvolutionalRBM(*parts, shape, plan.pool)), (0.05 if real else 0.1) / spread


def _exemplars(some: np.ndarray, shape: Pair, plan: Plan, rng: np.random.Generator) -> np.ndarray:
    """Filters that each match a patch of the data. From small random ones, many would never fire."""
    images = some.reshape(len(some), *shape, -1)
    patches = sliding_window_view(images, plan.size, (1, 2))
    patches = patches[*(rng.integers(n, size=2 * plan.n_maps) for n in patches.shape[:3])]
    powers = np.square(patches).sum((1, 2, 3))
    strong = np.argsort(-powers)[: plan.n_maps]
    return _MATCH * patches[strong].transpose(2, 3, 1, 0) / np.maximum(powers[strong], 1)
