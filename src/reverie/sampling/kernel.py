"""The contract of a Markov kernel, and ways to combine kernels."""

from abc import abstractmethod
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike

from reverie.arrays import Array
from reverie.keys import Key
from reverie.units import Field, State

type Target = Any
"""A `BlockEnergy`, a `Pairwise` one or a smooth one. A kernel may take only some of them."""


class Chains(NamedTuple):
    """Hidden states, with the field that they send to the visible block."""

    hidden: State
    field: Field

    @classmethod
    def at(cls, target: Target, hidden: State) -> "Chains":
        """Chains in the given states. Build them afresh whenever the weights change."""
        return cls(hidden, target.visible_field(hidden))

    def where(self, take: Array, other: "Chains") -> "Chains":
        """These chains, but for the rows marked to ``take`` from the other."""
        return jax.tree.map(lambda old, new: jnp.where(take[..., None], new, old), self, other)


class AbstractKernel(eqx.Module):
    """A random move that leaves its target's distribution unchanged. It stores no model."""

    @abstractmethod
    def step(self, key: Key, target: Target, chains: Chains) -> Chains: ...

    def run(self, key: Key, target: Target, chains: Chains, n_steps: ArrayLike) -> Chains:
        def step(index: Array, chains: Chains) -> Chains:
            return self.step(jax.random.fold_in(key, index), target, chains)

        return jax.lax.fori_loop(0, n_steps, step, chains)


class Cycle(AbstractKernel):
    """Several kernels in turn."""

    kernels: tuple[AbstractKernel, ...]

    def step(self, key: Key, target: Target, chains: Chains) -> Chains:
        for index, kernel in enumerate(self.kernels):
            chains = kernel.step(jax.random.fold_in(key, index), target, chains)
        return chains


class Sometimes(AbstractKernel):
    """A costly kernel, applied to all chains with some probability and otherwise skipped."""

    kernel: AbstractKernel
    probability: ArrayLike

    def step(self, key: Key, target: Target, chains: Chains) -> Chains:
        coin, move = jax.random.split(key)
        chosen = jax.random.uniform(coin, dtype=jnp.float32) < self.probability

        # A loop of no steps or one, since `cond` would copy the chains even when it skips. The
        # barrier stops XLA from hoisting work out of the loop, where it would always be done.
        def step(index: Array, chains: Chains) -> Chains:
            kernel, _ = jax.lax.optimization_barrier((self.kernel, index))
            return kernel.step(move, target, chains)

        return jax.lax.fori_loop(jnp.int32(0), chosen.astype(jnp.int32), step, chains)
