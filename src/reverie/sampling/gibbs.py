"""Block Gibbs sampling. To hold some units fixed, give the target `Clamped` units."""

import jax
from jaxtyping import ArrayLike

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.kernel import AbstractKernel, Chains
from reverie.units import State


class Gibbs(AbstractKernel):
    """Draw the visible block given the hidden one, then the hidden given the visible."""

    def step(self, key: Key, target: BlockEnergy, chains: Chains) -> Chains:
        down, up = jax.random.split(key)
        return chains_from(up, target, target.visible.sample(down, chains.field))


def chains_from(key: Key, target: BlockEnergy, visible: State) -> Chains:
    """Chains whose hidden states are drawn given visible ones."""
    return Chains.at(target, target.hidden.sample(key, target.hidden_field(visible)))


def sweep(key: Key, target: BlockEnergy, visible: State, n_steps: ArrayLike) -> State:
    """Visible states after some full sweeps from the given ones."""

    def step(index: Array, visible: State) -> State:
        up, down = jax.random.split(jax.random.fold_in(key, index))
        return target.visible.sample(down, chains_from(up, target, visible).field)

    return jax.lax.fori_loop(0, n_steps, step, visible)
