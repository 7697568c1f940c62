"""Log Z by annealed importance sampling, forward and in reverse."""

import warnings

import jax
import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from reverie.keys import Seed
from reverie.likelihood.bounds import AGREEMENT, LogPartition, bracket
from reverie.sampling.annealing import STRETCH, anneal, anneal_from_base
from reverie.sampling.atlas import N_SCOUTS, Atlas, explore, mixer
from reverie.sampling.paths import AbstractPath

N_CHAINS = 128
_JUMP_RATE = 0.03
_FIRST_TEMPERATURES = 512
_MAX_TEMPERATURES = 1 << 15
_WORK = 1 << 33  # the most temperatures in a round, times the number of weights
_TOLERANCE = 0.25
_TOLERANCE_PER_SITE = 1e-3


class Annealer:
    """Rounds of two-way annealing. Each learns from the last where the modes and hard parts are."""

    def __init__(
        self, seed: Seed, path: AbstractPath, atlas: Atlas, n_chains: int = N_CHAINS
    ) -> None:
        self._seed, self._path, self._atlas = seed, jax.device_put(path), atlas
        self._n_chains = n_chains
        self._quenched = explore((*seed, 1), self._path)
        self._landmarks = atlas.landmarks((*seed, 2), self._path.model, self._quenched)
        self._knots, self._shares = np.array([0.0, 1.0]), np.array([0.0, 1.0])

    def round(self, n_temperatures: int) -> LogPartition:
        seed, path = (*self._seed, 3, n_temperatures), self._path
        betas = np.interp(np.linspace(0, 1, n_temperatures + 1), self._shares, self._knots)
        kernel = mixer(self._landmarks, _JUMP_RATE)
        forward = anneal_from_base((*seed, 0), path, kernel, self._n_chains, betas)

        # The reverse run is an upper bound only if it starts at equilibrium. Jumps share its
        # chains out among all the modes known, those that the forward run has just found too.
        heaviest = forward.hidden[np.argsort(-forward.log_weights)[:N_SCOUTS]]
        self._landmarks = self._atlas.landmarks((*seed, 1), path.model, self._quenched, heaviest)
        known = len(self._atlas.chains)
        starts = self._atlas.starts(self._n_chains) if known else forward.resampled(self._n_chains)
        resting = np.ones(32 + n_temperatures // 64)
        starts = anneal((*seed, 2), path, mixer(self._landmarks, 1.0), starts, resting).hidden
        reverse = anneal((*seed, 3), path, mixer(self._landmarks, _JUMP_RATE), starts, betas[::-1])

        self._respace(betas, forward.gains, reverse.gains)
        ratio = bracket(forward.log_weights, reverse.log_weights)
        return ratio.shifted(float(path.base_log_partition()))

    def _respace(
        self, betas: NDArray[np.float64], forward: np.ndarray, reverse: np.ndarray
    ) -> None:
        """Give each stretch temperatures in proportion to the spread of the weights it added."""
        if (len(betas) - 1) % STRETCH == 0:
            spreads = np.sqrt(forward.var(1) + reverse.var(1)[::-1]) + 1e-6
            shares = np.cumsum([0, *spreads])
            self._knots = betas[::STRETCH]
            self._shares = 0.8 * shares / shares[-1] + 0.2 * self._knots


def ais_log_partition(
    seed: Seed,
    path: AbstractPath,
    atlas: Atlas,
    n_chains: int | None = None,
    n_temperatures: int | None = None,
) -> LogPartition:
    """One round of the given length, or ever longer ones until the interval is narrow."""
    annealer = Annealer(seed, path, atlas, n_chains or N_CHAINS)
    if n_temperatures is not None:
        return annealer.round(n_temperatures)
    tolerance = max(_TOLERANCE, _TOLERANCE_PER_SITE * path.base_visible.n_sites)
    most = int(np.clip(_WORK // path.size, 2 * _FIRST_TEMPERATURES, _MAX_TEMPERATURES))
    most -= most % STRETCH
    length = _FIRST_TEMPERATURES
    while True:
        estimate = annealer.round(length)
        width = estimate.upper - estimate.lower
        # Halving the width costs four times the work, so long rounds settle for less.
        if width < tolerance * (1 if length < 8192 else 2) or length == most:
            break
        length = most if 8 * length > most else 4 * length
    if (gap := abs(estimate.reverse - estimate.forward)) >= AGREEMENT:
        warnings.warn(
            f"Forward and reverse AIS still differ by {gap:.1f} nats after {length} "
            "temperatures, so log Z is taken at the pessimistic end. "
            "Pass a larger n_temperatures to log_partition to narrow it.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return estimate
