"""Taking each row with missing values the cheapest way that is exact, or else by annealing."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from reverie.encoding.rows import Rows
from reverie.estimators.blocks import map_blocks
from reverie.keys import Seed, key_from
from reverie.likelihood import gaps
from reverie.likelihood.exact import n_states
from reverie.likelihood.gaps import Posterior
from reverie.sampling.paths import Path

_WORK = 1 << 24  # the most states to visit for a row, times the number of weights
_FEWEST_STATES, _MOST_STATES = 256, 1 << 16
_GAPS, _STEPS = (4, 16, 64), (12, 32, 96, 256)  # more gaps take more steps
_CACHED = 8  # blocks this much smaller than usual stay in the cache
_SMALL_MODEL = 1 << 14  # in weights; smaller ones can afford more steps


def posterior(seed: Seed, path: Path, values: np.ndarray) -> Posterior:
    """For rows of encoded values."""
    model, missing = path.model, np.isnan(values)
    radices = np.minimum(model.visible.n_values, 2 * _MOST_STATES)
    log_limit = math.log(_limit(path, radices)) + 1e-6
    log_fillings, log_hidden = missing @ np.log(radices), math.log(n_states(model.hidden))
    exact = np.minimum(log_fillings, log_hidden) <= log_limit
    widths = (len(model.hidden.bias), len(model.visible.bias))
    out = Posterior(
        np.empty(len(values)), *(np.empty((len(values), n), np.float32) for n in widths)
    )

    def put(which: np.ndarray, found: Posterior) -> None:
        for whole, part in zip(out, found, strict=True):
            whole[which] = part

    order = np.argsort(log_fillings, kind="stable")  # a block takes as long as its worst row
    by_hidden = log_hidden < log_fillings
    for function, chosen, n_values in (
        (gaps.over_completions, exact & ~by_hidden, radices),
        (gaps.over_hidden_states, exact & by_hidden, model.hidden.n_values),
    ):
        if len(which := order[chosen[order]]):
            counts = n_values.astype(np.int32)
            put(which, _map(function, model, values[which], gaps.AT_A_TIME * sum(widths), counts))
    steps = _steps(path, missing)
    for n_steps in np.unique(steps[~exact]):
        which = np.flatnonzero(~exact & (steps == n_steps))
        put(
            which, _annealed(path, values[which], [n_steps] * 2, np.array(False), key_from(seed))[0]
        )
    return out


def rough_masses(seed: Seed, path: Path, values: np.ndarray) -> np.ndarray:
    """`Posterior.log_mass` in about a sixth of the time. It errs a little low."""
    counts = [int(np.median(_steps(path, np.isnan(values)))) // 3, 0]
    return _annealed(path, values, counts, np.array(False), key_from(seed))[0].log_mass


def draws(seed: Seed, path: Path, values: np.ndarray, n_draws: int) -> np.ndarray:
    """The values with their gaps drawn afresh, as (draws, rows, sites)."""
    out, steps = np.empty((n_draws, *values.shape), np.float32), _steps(path, np.isnan(values))
    for start in range(0, n_draws, gaps.N_CHAINS):
        for n_steps in np.unique(steps):
            which, own = np.flatnonzero(steps == n_steps), (*seed, start, int(n_steps))
            drawn = _annealed(path, values[which], [n_steps] * 2, np.array(True), seed=own)[1]
            # Resampling leaves the chains in order, so a few of them would be no fair draw.
            shuffled = np.random.default_rng(own).random(drawn.shape[:2]).argsort(1)
            drawn = np.take_along_axis(drawn, shuffled[..., None], 1).swapaxes(0, 1)
            out[start : start + gaps.N_CHAINS, which] = drawn[: n_draws - start]
    return out


def _limit(path: Path, radices: np.ndarray) -> float:
    """The most states to visit for a row. One discrete gap is always within it."""
    affordable = np.clip(_WORK // path.size, _FEWEST_STATES, _MOST_STATES)
    return radices[radices <= _MOST_STATES].max(initial=affordable)


def _steps(path: Path, missing: np.ndarray) -> np.ndarray:
    spare = int(np.clip(_SMALL_MODEL // path.size, 1, 8))
    return spare * np.take(_STEPS, np.searchsorted(_GAPS, missing.sum(1)))


def _annealed(path: Path, values: np.ndarray, counts: list[int], *more: Any, **options: Any) -> Any:
    width = gaps.N_CHAINS * (len(path.base_visible.bias) + len(path.base_hidden.bias))
    return _map(
        gaps.by_annealing, path, values, width, np.array(counts, np.int32), *more, **options
    )


def _map(
    function: Callable, model: Any, values: Any, width: int, *more: Any, **options: Any
) -> Any:
    more = jax.device_put(more)
    options |= {"width": _CACHED * width, "dtype": np.float32, "short_cut": False}
    return map_blocks(function, model, Rows(values), *more, **options)
