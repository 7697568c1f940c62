"""Filling the gaps of a series from the frames before them and after them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.special import expit, logit

from reverie.arrays import Array
from reverie.encoding.rows import Rows
from reverie.estimators.blocks import map_blocks
from reverie.estimators.timeline import Timeline
from reverie.models.generation import Storey
from reverie.models.temporal import Past

_CHUNK_CELLS = 1 << 22
_MOST_BAND_CELLS = 1 << 29
_N_STEPS = 30

Costs = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From windows and their sequences' numbers, to each one's cost and the slopes of that."""


class Gaps:
    """The missing cells of a timeline, and the windows that they lie in."""

    def __init__(self, timeline: Timeline) -> None:
        missing = np.isnan(timeline.values) & (timeline.times >= 0)[:, None]
        self.timeline, (self.rows, self.channels) = timeline, np.nonzero(missing)
        touched = timeline.within_reach(missing.any(1)) & (timeline.times >= timeline.order)
        self.ends = np.flatnonzero(touched)

    def filled(self, numbers: np.ndarray) -> Timeline:
        values = self.timeline.values.copy()
        values[self.rows, self.channels] = numbers
        return replace(self.timeline, values=values)

    def interpolated(self) -> np.ndarray:
        """Along straight lines, channel by channel."""
        numbers = np.zeros(len(self.rows))
        for channel in np.unique(self.channels):
            column, own = self.timeline.values[:, channel], self.channels == channel
            if len(known := np.flatnonzero(column == column)):
                numbers[own] = np.interp(self.rows[own], known, column[known])
        return numbers

    def descent(self, numbers: np.ndarray, costs: Costs) -> tuple[float, np.ndarray]:
        """The sum of the windows' costs, and its slope in each missing cell."""
        timeline, total = self.filled(numbers), 0.0
        slopes, order = np.zeros(timeline.values.shape), timeline.order
        for ends in np.array_split(self.ends, 1 + slopes.size * order // _CHUNK_CELLS):
            if len(ends):
                cost, slope = costs(timeline.windows(ends), timeline.owners[ends])
                total += cost.sum()
                for lag, part in enumerate(np.split(slope, order + 1, axis=1)[::-1]):
                    slopes[ends - lag] += part
        return total, slopes[self.rows, self.channels]


class Smoother:
    """The Gaussian that an autoregression gives the missing cells. Its precision is banded."""

    def __init__(self, gaps: Gaps, past: Past, precision: np.ndarray) -> None:
        assert past.whitener is not None and past.predictor is not None
        self._gaps, self._past, self._precision = gaps, past, precision.astype(np.float64)
        identity = np.eye(len(past.whitener))
        self._filter = past.whitener @ np.hstack([-past.predictor, identity])

    def mean(self) -> np.ndarray:
        start = self._gaps.interpolated()
        slope = self._gaps.descent(start, self._costs)[1] + self._prior(start)[1]
        return start - scipy.linalg.cho_solve_banded((self._factor, False), slope)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.mean() + self._coloured(rng.standard_normal(len(self._gaps.rows)))

    def refined(self, costs: Costs) -> np.ndarray:
        """The least of other costs. It is sought in steps that are white under this Gaussian."""
        from scipy.optimize import minimize

        start = self.mean()

        def objective(white: np.ndarray) -> tuple[float, np.ndarray]:
            numbers = start + self._coloured(white)
            parts = self._gaps.descent(numbers, costs), self._prior(numbers)
            return parts[0][0] + parts[1][0], self._coloured(parts[0][1] + parts[1][1], "T")

        options = {"maxfun": _N_STEPS, "maxiter": _N_STEPS}
        found = minimize(objective, 0 * start, jac=True, method="L-BFGS-B", options=options)
        return start + self._coloured(found.x)

    def _coloured(self, white: np.ndarray, transposed: str = "N") -> np.ndarray:
        return scipy.linalg.lapack.dtbtrs(self._factor, white, trans=transposed)[0]

    def _costs(self, windows: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        misses = (windows - np.r_[self._past.centre, self._past.intercept]) @ self._filter.T
        return np.square(misses).sum(1) / 2, misses @ self._filter

    def _prior(self, numbers: np.ndarray) -> tuple[float, np.ndarray]:
        """The cost and slopes of each sequence's first frames, which have no history."""
        gaps, timeline = self._gaps, self._gaps.filled(numbers)
        first = (timeline.times >= 0) & (timeline.times < timeline.order)
        centred = timeline.values[first].reshape(len(timeline.lengths), -1) - self._past.centre
        slopes = np.zeros(timeline.values.shape)
        slopes[first] = (pulls := centred @ self._precision).reshape(first.sum(), -1)
        return (pulls * centred).sum() / 2, slopes[gaps.rows, gaps.channels]

    @cached_property
    def _factor(self) -> NDArray[np.float64]:
        timeline, rows, channels = self._gaps.timeline, self._gaps.rows, self._gaps.channels
        order, width, n_cells = timeline.order, timeline.values.shape[1], len(rows)
        reach = np.searchsorted(rows, rows + order, "right") - np.arange(n_cells)
        if reach.max() * n_cells > _MOST_BAND_CELLS:
            raise ValueError(
                f"{n_cells:,} missing cells are too many to fill at once; pass fewer frames."
            )
        blocks = (self._filter.T @ self._filter).reshape(order + 1, width, order + 1, width)
        sums = np.zeros((order + 1, order + 2, width, width))  # by lag, over places in a window
        for n in range(order + 1):
            sums[n, 1 : order + 2 - n] = blocks.diagonal(n, 0, 2).cumsum(-1).transpose(2, 0, 1)
        times = timeline.times[rows]
        earliest = np.maximum(times + order + 1 - timeline.lengths[timeline.owners[rows]], 0)
        band = np.zeros((reach.max(), n_cells), order="F")
        for apart in range(len(band)):
            a = np.flatnonzero(reach > apart)
            lag, i, j = rows[a + apart] - rows[a], channels[a], channels[a + apart]
            stop = np.minimum(times[a], order - lag) + 1
            entries = sums[lag, stop, i, j] - sums[lag, np.minimum(earliest[a], stop), i, j]
            first = times[a] + lag < order
            at = times[a][first] * width
            entries[first] += self._precision[at + i[first], at + lag[first] * width + j[first]]
            band[-1 - apart, a + apart] = entries
        band[-1] *= 1 + 1e-10
        return scipy.linalg.cholesky_banded(band, overwrite_ab=True)


def costs_of(storey: Storey, styles: np.ndarray) -> Costs:
    """Of windows under a conditional RBM, if each sequence has that row of the ``styles``."""

    def costs(windows: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = Rows(np.hstack([windows, styles[owners]], dtype=np.float32))
        width = rows.n_columns + storey.rbm.hidden_bias.shape[1]
        return map_blocks(_surprise_and_slope, storey, rows, width=width, short_cut=False)

    return costs


def likely_bits(gaps: Gaps, costs: Costs, rates: np.ndarray) -> np.ndarray:
    """The probabilities of missing bits, by damped mean field."""
    prior = logit(rates.clip(1e-4, 1 - 1e-4))[gaps.channels]
    first, odds = gaps.timeline.times[gaps.rows] < gaps.timeline.order, prior
    for _ in range(_N_STEPS):
        odds = 0.7 * odds + 0.3 * (first * prior - gaps.descent(expit(odds), costs)[1])
    return expit(odds)


def _surprise_and_slope(storey: Storey, values: Array) -> tuple[Array, Array]:
    windows, style = jnp.split(values, [values.shape[1] - len(storey.rbm.bias)], axis=1)

    def surprise(windows: Array) -> Array:
        return storey.rbm.surprise(jnp.concatenate([storey.past.split(windows), style], axis=1))

    found, backward = jax.vjp(surprise, windows)
    return found, backward(jnp.ones_like(found))[0]
