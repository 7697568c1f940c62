"""Energies over real vectors, which have a slope and no blocks to draw from."""

import math
from abc import abstractmethod

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import Dense
from reverie.sampling.kernel import Chains
from reverie.sampling.paths import AbstractPath
from reverie.units import Field, PerRow, State
from reverie.units.base import row_sums


class AbstractSmooth(eqx.Module):
    """A differentiable free energy. Its `Chains` hold positions, and as their field its values."""

    @abstractmethod
    def free_energy(self, x: State) -> PerRow: ...

    def slope(self, x: State) -> State:
        return jax.grad(lambda x: self.free_energy(x).sum())(x)

    def visible_field(self, x: State) -> Field:
        return self.free_energy(x)[:, None]

    def energy_of(self, chains: Chains) -> PerRow:
        return chains.field[:, 0]

    def step_size(self, tuned: Array) -> Array:
        """The leapfrog step that suits it, given the one that suits its model."""
        return tuned


class Mixture(AbstractSmooth):
    """Gaussians with diagonal covariances: a normalised sketch of where the data lie."""

    log_weights: Float[Array, " components"]
    means: Float[Array, "components width"]
    deviations: Float[Array, "components width"]

    def log_joint(self, x: State) -> Float[Array, "rows components"]:
        precisions = self.deviations**-2
        own = jnp.log(math.tau * self.deviations**2) + precisions * self.means**2
        quadratic = Dense(precisions * self.means).up(x) - Dense(precisions / 2).up(x * x)
        return self.log_weights - own.sum(1) / 2 + quadratic

    def free_energy(self, x: State) -> PerRow:
        return -jax.nn.logsumexp(self.log_joint(x), axis=1)

    def placed(self, key: Key, noise: State) -> State:
        """Standard normal points, each carried into a component chosen by weight."""
        which = jax.random.categorical(key, self.log_weights, shape=noise.shape[:1])
        return self.means[which] + self.deviations[which] * noise


class Blend(AbstractSmooth):
    """``beta`` of a model's energy and the rest of a base's. The field is the model's alone."""

    model: AbstractSmooth
    base: Mixture
    beta: Array

    def free_energy(self, x: State) -> PerRow:
        return self.energy_of(Chains.at(self, x))

    def visible_field(self, x: State) -> Field:
        return self.model.visible_field(x)

    def energy_of(self, chains: Chains) -> PerRow:
        base = self.base.free_energy(chains.hidden)
        return self.beta * self.model.energy_of(chains) + (1 - self.beta) * base

    def step_size(self, tuned: Array) -> Array:
        # Curvatures add. The base's is that of its narrowest component.
        own = jnp.sqrt(row_sums(self.base.deviations**-4)).max()
        return jax.lax.rsqrt(self.beta / tuned**2 + (1 - self.beta) * jnp.minimum(own, tuned**-2))


class SmoothPath(AbstractPath):
    """The path from a mixture to a smooth energy."""

    model: AbstractSmooth
    base: Mixture

    def at(self, beta: Array) -> Blend:
        return Blend(self.model, self.base, beta)

    def log_weight(self, start: Array, end: Array, chains: Chains) -> PerRow:
        return (end - start) * (self.base.free_energy(chains.hidden) - self.model.energy_of(chains))

    def base_log_partition(self) -> float:
        return 0.0

    @eqx.filter_jit
    def base_sample(self, key: Key, n_chains: int) -> State:
        noise, choice = jax.random.split(key)
        shape = (n_chains, self.n_sites)
        return self.base.placed(choice, jax.random.normal(noise, shape, jnp.float32))

    @property
    def n_sites(self) -> int:
        return self.base.means.shape[1]

    @property
    def size(self) -> int:
        # A trajectory costs about as much as ten sweeps of an RBM with as many weights,
        # and its many small operations cost as much again as a million weights.
        return 10 * sum(map(jnp.size, jax.tree.leaves(self))) + (1 << 20)
