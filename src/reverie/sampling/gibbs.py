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
    """Visible states after one or more full sweeps from the given ones."""
    first, middle, last = jax.random.split(key, 3)

    # Only the hidden states cross between steps, which leaves XLA free to lay out the rest.
    def step(index: Array, hidden: State) -> State:
        return (
            Gibbs()
            .step(jax.random.fold_in(middle, index), target, Chains.at(target, hidden))
            .hidden
        )

    hidden = jax.lax.fori_loop(1, n_steps, step, chains_from(first, target, visible).hidden)
    return target.visible.sample(last, target.visible_field(hidden))
