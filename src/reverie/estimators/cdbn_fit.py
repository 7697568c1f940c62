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
from reverie.training.history import History
from reverie.training.learners import OPTIMIZERS, GradientLearner
from reverie.training.loop import Run
from reverie.units.base import smoothed

MAX_WEIGHTS = 1 << 24
MAX_POOL = 8
_MATCH = 8.0  # the field that a filter gets, at the start, from the patch that it copies
_FEWEST_MATCHED = 256  # values in such a patch; smaller ones get a weaker field
_GROUP_CELLS = 1 << 18
_LEAST_WINDOW = 48
_SURVEYED_SIDE = 64
_FEWEST_ALIGNED = 100  # images, from which to learn a bias for each pixel
_DETECTORS = 1500  # of each map, in a batch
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
        sizes, pools = (size, across[0]), (pool, across[1])
        if not layout.ragged:  # a block is no larger than its map
            pools = min(pool, shape[0] - size + 1), min(across[1], shape[1] - across[0] + 1)
        plans.append(Plan(n_maps, sizes, pools))
        if (n_weights := n_maps * size * across[0] * n_channels) > MAX_WEIGHTS or pool > MAX_POOL:
            raise ValueError(
                f"Layer {len(plans) - 1} has {n_weights:,} weights and pools {pool}; "
                f"the limits are {MAX_WEIGHTS:,} and {MAX_POOL}."
            )
        shape, n_channels = [max(n, 1) for n in map(blocks_in, shape, sizes, pools)], n_maps
    return plans


def _listed(settings: Any, name: str) -> list[Any]:
    value = getattr(settings, name)
    if isinstance(value, str | Integral):
        return [value if isinstance(value, str) else int(value)]
    if not (
        0 < len(value) <= MAX_LAYERS and all(isinstance(e, Integral) and int(e) > 0 for e in value)
    ):
        raise ValueError(f"{name} must hold 1 to {MAX_LAYERS} positive integers, not {value!r}.")
    return list(map(int, value))


def trained(
    settings: Any, sheets: Sheets, layout: Layout, pixels: Pixels, seed: int, clock: Clock
) -> tuple[list[ConvolutionalRBM], dict]:
    """The layers, and the history of the last one's training."""
    layers: list[ConvolutionalRBM] = []
    plans = planned(settings, layout)
    for depth, plan in enumerate(plans):
        windows = Windows(sheets, _window(layers, plan, layout))
        shape = laid(layers, windows.shape)[-1].grid if layers else windows.shape
        n_places = math.prod(map(blocks_in, shape, plan.size, plan.pool)) * math.prod(plan.pool)
        usual = next((n for n in (4, 8) if n * n_places >= _DETECTORS), 16)
        size = unless_auto(settings.batch_size, usual)
        batches = _batches(windows, pixels, layers, size, (seed, 50, depth))
        some = batches.rows(batches.sample(1000))
        whole = layout.n_axes == 2 and list(windows.shape) == layout.shape[:2]
        kind = "pooled" if layers else "binary" if isinstance(pixels, Ink) else "real"
        model, rate = _fresh(
            settings,
            plan,
            some.reshape(len(some), *shape, -1),
            kind,
            aligned=whole and len(sheets) >= _FEWEST_ALIGNED,
            rng=np.random.default_rng((seed, 51, depth)),
        )
        most = min(_WORK / model.weights.size / n_places, 100 * len(windows)) / size
        n_rows = int(np.clip(most, 500, 4000)) * min(size, len(windows))
        n_rows = n_rows if settings.n_iter == "auto" else settings.n_iter * len(windows)
        method = unless_auto(settings.method, "both" if kind == "real" else "pcd")
        run = started(model, batches, n_rows, unless_auto(settings.learning_rate, rate), method)
        run.deadline = time.monotonic() + (clock.seconds(1 / (len(plans) - depth)) or math.inf)
        run.least_seconds = (settings.max_time or 0) / len(plans) / 3
        with History(f"Layer {depth}", bool(settings.verbose)) as history:
            for measures in run:
                history.record(run.n_epochs, measures)
                history.show(run.progress, f"epoch {run.n_epochs:.1f}")
        layers.append(jax.device_get(run.state.model))
    return layers, history.arrays()


def started(
    model: ConvolutionalRBM, batches: Batches, n_rows: int, rate: float, method: str
) -> Run:
    """A layer's run of training, at its start."""
    size = batches.batch_size
    divisors = [n for n in range(2, size + 1) if size % n == 0] or [1]
    group = max(n for n in divisors if n * model.width <= _GROUP_CELLS or n == divisors[0])
    shape = size // group, group - int(_RESTARTED[method] * group), model.n_detectors
    learner = GradientLearner(Sparse(), OPTIMIZERS["rmsprop"])
    state = learner.init(model, np.zeros(shape, np.float32))
    return Run(learner, state, batches, batches.seed, n_rows, rate)


def _window(below: Layers, plan: Plan, layout: Layout) -> Pair:
    """A few filters wide, so that most of it is far from an edge; or all of a small image."""
    least, usual = (reach(below, (n * plan.size[0], n * plan.size[1])) for n in (1, 3))
    if layout.n_axes == 1:
        return max(min(2 * usual[0], layout.shape[0]), least[0] * layout.ragged), 1
    usual = max(usual[0], _LEAST_WINDOW), max(usual[1], _LEAST_WINDOW)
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


def _fresh(
    settings: Any, plan: Plan, some: np.ndarray, kind: str, aligned: bool, rng: np.random.Generator
) -> tuple[ConvolutionalRBM, float]:
    """An untrained layer for ``some`` windows, and a rate that suits it."""
    (_, height, width, n_channels), real = some.shape, kind == "real"
    mean = some.mean(0 if aligned else (0, 1, 2), dtype=float)
    bias, log_variance = mean, np.zeros(n_channels) if real else None
    if not real:
        mean = smoothed(mean, some.size / mean.size, 2)
        bias = np.log(mean / (1 - mean))
    # Of the field, under weights of unit size.
    spread = math.sqrt(math.prod(plan.size) * n_channels * (1 if real else max(some.var(), 1e-3)))
    weights = rng.normal(0, 0.1 / spread, (*plan.size, n_channels, plan.n_maps))
    weights += _exemplars(some - mean, plan, rng)
    usual = 0.1 if width == 1 else min(0.015 * n_channels, 0.1) if real else 0.02
    activity = np.full(plan.n_maps, unless_auto(settings.sparsity, usual))
    decay = unless_auto(settings.weight_decay, 1e-4 if kind == "binary" else 1e-3)
    own = bias.ravel(), log_variance, np.log(activity), mean.ravel(), activity, decay
    parts: Any = weights, *own, (height, width), plan.pool
    model = ConvolutionalRBM(*parts)
    return single(model), (0.05 if real else 0.1) / spread


def _exemplars(images: np.ndarray, plan: Plan, rng: np.random.Generator) -> np.ndarray:
    """Filters that each match a patch of the data. Of small random ones, many would never fire."""
    patches = sliding_window_view(images, plan.size, (1, 2))
    patches = patches[*(rng.integers(n, size=5 * plan.n_maps) for n in patches.shape[:3])]
    powers = np.square(patches).sum((1, 2, 3))
    strong = np.argsort(-powers)[: plan.n_maps]
    # Small patches would need weights so large that the detectors kept each other on.
    least = _FEWEST_MATCHED * max(images.var(), 1e-3)
    return _MATCH * patches[strong].transpose(2, 3, 1, 0) / np.maximum(powers[strong], least)
