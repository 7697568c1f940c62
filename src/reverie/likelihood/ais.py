"""Log Z by annealed importance sampling, forward and in reverse."""

import warnings
from abc import ABC, abstractmethod

import jax
import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from reverie.keys import Seed
from reverie.likelihood.bounds import AGREEMENT, LogPartition, bracket
from reverie.sampling.annealing import STRETCH, Annealed, anneal, anneal_from_base
from reverie.sampling.atlas import N_SCOUTS, Atlas, explore, mixer
from reverie.sampling.hmc import Walkers
from reverie.sampling.kernel import AbstractKernel
from reverie.sampling.paths import AbstractPath, AbstractUnitsPath
from reverie.sampling.smooth import AbstractSmooth, SmoothPath

N_CHAINS = 128
_JUMP_RATE = 0.03
_FIRST_TEMPERATURES = 512
_MAX_TEMPERATURES = 1 << 15
_WORK = 1 << 33  # the most temperatures in a round, times the number of weights
_TOLERANCE = 0.25
_TOLERANCE_PER_SITE = 1e-3


class Annealer(ABC):
    """Rounds of two-way annealing. Each learns from the last where the hard parts are."""

    _rest = 32  # the fewest steps before a reverse run

    def __init__(self, seed: Seed, path: AbstractPath, n_chains: int | None) -> None:
        self._seed, self._path, self._n_chains = seed, jax.device_put(path), n_chains or N_CHAINS
        self._knots, self._shares = np.array([0.0, 1.0]), np.array([0.0, 1.0])

    @abstractmethod
    def _kernel(self, resting: bool = False) -> AbstractKernel: ...

    @abstractmethod
    def _starts(self, seed: Seed, forward: Annealed) -> np.ndarray:
        """States for the reverse run, which is an upper bound only from equilibrium."""

    def log_partition(self, n_temperatures: int | None = None) -> LogPartition:
        """One round of the given length, or ever longer ones until the interval is narrow."""
        if n_temperatures is not None:
            return self.round(n_temperatures)
        tolerance = max(_TOLERANCE, _TOLERANCE_PER_SITE * self._path.n_sites)
        most = int(np.clip(_WORK // self._path.size, 2 * _FIRST_TEMPERATURES, _MAX_TEMPERATURES))
        most -= most % STRETCH
        length = _FIRST_TEMPERATURES
        while True:
            estimate = self.round(length)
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

    def round(self, n_temperatures: int) -> LogPartition:
        seed, path = (*self._seed, 3, n_temperatures), self._path
        betas = np.interp(np.linspace(0, 1, n_temperatures + 1), self._shares, self._knots)
        forward = anneal_from_base((*seed, 0), path, self._kernel(), self._n_chains, betas)
        starts, resting = (
            self._starts((*seed, 1), forward),
            np.ones(self._rest + n_temperatures // 64),
        )
        starts = anneal((*seed, 2), path, self._kernel(resting=True), starts, resting).hidden
        reverse = anneal((*seed, 3), path, self._kernel(), starts, betas[::-1])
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


class AtlasAnnealer(Annealer):
    """By Gibbs steps, and jumps to the modes that are known or that it finds."""

    def __init__(
        self, seed: Seed, path: AbstractUnitsPath, atlas: Atlas, n_chains: int | None = None
    ) -> None:
        super().__init__(seed, path, n_chains)
        self._atlas, self._quenched = atlas, explore((*seed, 1), self._path)
        self._landmarks = atlas.landmarks((*seed, 2), self._path.model, self._quenched)

    def _kernel(self, resting: bool = False) -> AbstractKernel:
        return mixer(self._landmarks, 1.0 if resting else _JUMP_RATE)

    def _starts(self, seed: Seed, forward: Annealed) -> np.ndarray:
        # Jumps will share them out among all the modes, those just found too.
        atlas, heaviest = self._atlas, forward.hidden[np.argsort(-forward.log_weights)[:N_SCOUTS]]
        self._landmarks = atlas.landmarks(seed, self._path.model, self._quenched, heaviest)
        return (atlas.starts if len(atlas.chains) else forward.resampled)(self._n_chains)


class SmoothAnnealer(Annealer):
    """By HMC. The reverse run starts from the chains of training."""

    _rest = 4

    def __init__(
        self, seed: Seed, model: AbstractSmooth, walkers: Walkers, n_chains: int | None = None
    ) -> None:
        super().__init__(seed, SmoothPath(model, walkers.mixture), n_chains)
        self._walkers = walkers

    def _kernel(self, resting: bool = False) -> AbstractKernel:
        return self._walkers.kernel

    def _starts(self, seed: Seed, forward: Annealed) -> np.ndarray:
        return np.resize(self._walkers.positions, forward.hidden.shape)
