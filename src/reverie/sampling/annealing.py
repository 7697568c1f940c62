"""Annealing along a path, with the importance weights that make it exact."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from reverie.arrays import Array
from reverie.keys import Key, Seed, key_from
from reverie.sampling.kernel import AbstractKernel, Chains
from reverie.sampling.paths import AbstractPath
from reverie.units import PerRow, State

STRETCH = 64
"""Temperatures in one compiled call. Weights are summed across calls in float64."""


class Annealed(NamedTuple):
    """The ends of annealed chains, and the log-weight that each gained on each stretch."""

    hidden: np.ndarray
    gains: NDArray[np.float64]  # (stretches, chains)

    @property
    def log_weights(self) -> NDArray[np.float64]:
        return self.gains.sum(0)

    def resampled(self, n_states: int) -> np.ndarray:
        """Ends in proportion to their weights, by systematic resampling."""
        marks = (np.arange(n_states) + 0.5) / n_states
        return self.hidden[np.searchsorted(np.cumsum(softmax(self.log_weights)), marks)]


def anneal(
    seed: Seed,
    path: AbstractPath,
    kernel: AbstractKernel,
    hidden: State,
    betas: NDArray[np.float64],
) -> Annealed:
    """Carry samples of ``path.at(betas[0])`` through the other temperatures.

    The mean weight is an unbiased estimate of the last partition function over the first.
    """
    path, kernel, hidden = jax.device_put((path, kernel, hidden))
    key, gains = key_from(seed), []
    padded = np.pad(betas.astype(np.float32), (0, STRETCH), mode="edge")
    for start in range(0, len(betas) - 1, STRETCH):
        span = np.array([start, min(STRETCH, len(betas) - 1 - start)], np.int32)
        stretch = padded[start : start + STRETCH + 1]
        hidden, gain = _anneal(key, path, kernel, hidden, stretch, span)
        gains.append(gain)
    return Annealed(np.asarray(hidden), np.asarray(gains, np.float64))


def anneal_from_base(
    seed: Seed,
    path: AbstractPath,
    kernel: AbstractKernel,
    n_chains: int,
    betas: NDArray[np.float64],
) -> Annealed:
    start = path.base_sample(key_from((*seed, 0)), n_chains)
    return anneal((*seed, 1), path, kernel, start, betas)


@eqx.filter_jit
def _anneal(
    key: Key, path: AbstractPath, kernel: AbstractKernel, hidden: State, betas: Array, span: Array
) -> tuple[State, PerRow]:
    def step(index: Array, carry: tuple[Chains, PerRow]) -> tuple[Chains, PerRow]:
        chains, gain = carry
        gain += path.log_weight(betas[index], betas[index + 1], chains)
        after = path.at(betas[index + 1])
        return kernel.step(jax.random.fold_in(key, span[0] + index), after, chains), gain

    start = Chains.at(path.model, hidden), jnp.zeros(hidden.shape[:-1], jnp.float32)
    chains, gain = jax.lax.fori_loop(jnp.int32(0), span[1], step, start)
    return chains.hidden, gain
