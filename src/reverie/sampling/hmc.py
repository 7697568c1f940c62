"""Kernels for smooth energies: Hamiltonian Monte Carlo, and jumps between its modes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.kernel import AbstractKernel, Chains, Cycle
from reverie.sampling.smooth import AbstractSmooth, Mixture
from reverie.units import PerRow, State
from reverie.units.base import row_sums, uniform

ACCEPTANCE = 0.8
"""The share of trajectories that a tuned step size lets through."""

_DIVERGED = 1000.0  # nats of error, either way
_TUNING = 0.1


class HMC(AbstractKernel):
    """A trajectory for each chain. One whose energy diverges is rejected.

    Each draws its own step around ``step_size``: short ones free a chain from a narrow place,
    and their variety keeps a trajectory from always ending where it began.
    """

    step_size: Array
    n_leapfrogs: ArrayLike

    def step(self, key: Key, target: AbstractSmooth, chains: Chains) -> Chains:
        push, pace, coin = jax.random.split(key, 3)
        x = chains.hidden
        momentum = jax.random.normal(push, x.shape, x.dtype)
        size = target.step_size(self.step_size) * (0.1 + 1.5 * uniform(pace, x[:, :1]))
        end, last = leapfrog(target, x, momentum, size, self.n_leapfrogs)
        moved = Chains.at(target, end)
        kinetic = row_sums(momentum**2 - last**2) / 2
        gain = target.energy_of(chains) - target.energy_of(moved) + kinetic
        return chains.where(_accepted(coin, gain) & (abs(gain) < _DIVERGED), moved)

    def tuned(self, acceptance: Array) -> "HMC":
        """With a step nearer to the one that meets `ACCEPTANCE`."""
        size = self.step_size * jnp.exp(_TUNING * (acceptance - ACCEPTANCE))
        return HMC(jnp.clip(size, 1e-6, 10), self.n_leapfrogs)


def leapfrog(
    target: AbstractSmooth, x: State, momentum: State, size: Array, n_steps: ArrayLike
) -> tuple[State, State]:
    """The position and momentum after some steps. Only slopes are computed, and no energies."""

    # The half steps are part of the loop, so that the slope is compiled once.
    def step(index: Array, state: tuple[State, State]) -> tuple[State, State]:
        kick = jnp.where((index == 0) | (index == n_steps), size / 2, size)
        momentum = state[1] - kick * target.slope(state[0])
        return state[0] + jnp.where(index == n_steps, 0, size) * momentum, momentum

    return jax.lax.fori_loop(0, n_steps + 1, step, (x, momentum))


class Warp(AbstractKernel):
    """A jump from a chain's place in one component of a mixture to the same place in another.

    Trajectories cannot cross between clusters, and are slow to change a heavy-tailed row's scale.
    """

    mixture: Mixture

    def step(self, key: Key, target: AbstractSmooth, chains: Chains) -> Chains:
        source, choice, coin = jax.random.split(key, 3)
        mixture, x = self.mixture, chains.hidden
        own = jax.random.categorical(source, mixture.log_joint(x))
        there = mixture.placed(choice, (x - mixture.means[own]) / mixture.deviations[own])
        moved = Chains.at(target, there)
        before, after = (
            target.energy_of(each) - mixture.free_energy(each.hidden) for each in (chains, moved)
        )
        return chains.where(_accepted(coin, before - after), moved)


class Walkers(NamedTuple):
    """Chains near equilibrium, and all that moves them."""

    positions: State
    hmc: HMC
    mixture: Mixture

    @property
    def kernel(self) -> AbstractKernel:
        return Cycle((Warp(self.mixture), self.hmc))


def _accepted(key: Key, gain: PerRow) -> Array:
    return jnp.isfinite(gain) & (jnp.log(uniform(key, gain)) < gain)
