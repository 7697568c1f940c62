"""Cutting a column of numbers into a few levels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_LEVELS = 32
_MOST_CHASMS = 4
_MOST_DECIMALS = 6


class Bins(NamedTuple):
    """Rising intervals, each with the mean and the share of the values in it."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    mean: NDArray[np.float64]
    share: NDArray[np.float64]


def resolution(values: np.ndarray) -> float:
    """The power of ten to which nearly all of these distinct values are rounded, or else 0."""
    for decimals in range(_MOST_DECIMALS + 1):
        scaled = values * 10.0**decimals
        rounded = abs(scaled - np.round(scaled)) <= np.minimum(1e-7 * abs(scaled), 1e-3)
        if rounded.mean() >= (0.9 if decimals else 1):
            return 10.0**-decimals
    return 0.0


def cut(values: np.ndarray, counts: np.ndarray, n_levels: int, step: float) -> Bins:
    """About ``n_levels`` bins over distinct, rising values that lie on a grid of ``step``.

    A value as common as a whole bin, such as the zero of a zero-inflated column, gets its own.
    """
    shares = counts / counts.sum()
    atoms = (shares >= 1 / n_levels) & (counts >= 5)
    starts = np.flatnonzero(np.append(True, _breaks(values, shares, atoms, n_levels)))
    low, high = values[starts], values[np.append(starts[1:], len(values)) - 1]
    share = np.add.reduceat(shares, starts)
    mean = np.clip(np.add.reduceat(shares * values, starts) / share, low, high)

    # Neighbours meet half way, unless that would more than triple one of them.
    free, reach = low[1:] - high[:-1] - step, high - low
    up, down = np.minimum(free / 2, reach[:-1]), np.minimum(free / 2, reach[1:])
    if step:
        up, down = step * np.floor(up / step + 0.25), step * np.ceil(down / step - 0.25)
    return Bins(low - np.append(0, down).clip(0), high + np.append(up, 0).clip(0), mean, share)


def _breaks(values: np.ndarray, shares: np.ndarray, atoms: np.ndarray, n_levels: int) -> np.ndarray:
    """Whether a bin ends between each value and the next."""
    gaps, breaks, rest = np.diff(values), atoms[:-1] | atoms[1:], np.where(atoms, 0, shares)
    if np.count_nonzero(rest) < 2:
        return breaks
    rest /= rest.sum()
    # Bins of equal share would blur the tails, and bins of equal width the peak. The root of share
    # times width lies between them.
    n_bins = max(n_levels - 2 * atoms.sum(), n_levels // 2)
    roots = np.sqrt(rest * np.gradient(values))
    roots = np.minimum(roots, roots.sum() / n_bins)
    measure = 0.75 * roots / roots.sum() + 0.25 * rest
    breaks |= np.diff(np.floor((np.cumsum(measure) - measure / 2) * n_bins * (1 - 1e-9))) > 0

    # No bin should span the void between clusters, or before an outlier.
    body = np.ptp(values[np.searchsorted(np.cumsum(rest), [0.05, 0.95])])
    widest = np.argsort(-gaps)[: min(_MOST_CHASMS, len(values) // 20)]
    breaks[widest[gaps[widest] > body / 4]] = True
    return breaks
