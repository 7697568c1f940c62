"""Gibbs sampling. To hold some units fixed, give the target `Clamped` units."""

import jax
from jaxtyping import ArrayLike

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.kernel import AbstractKernel, Chains, Target
from reverie.sampling.pairwise import Pairwise
from reverie.units import Field, State


class Gibbs(AbstractKernel):
    """Draw the visible block given the hidden one, then the hidden given the visible.

    The units of a `Pairwise` target are drawn one at a time.
    """

    def step(self, key: Key, target: Target, chains: Chains) -> Chains:
        return Chains.at(target, stepped(key, target, chains)[0])


def stepped(key: Key, target: Target, chains: Chains) -> tuple[State, Field]:
    """The hidden states after a step, and the field that those units feel."""
    if isinstance(target, Pairwise):
        states = target.swept(key, chains.hidden)
        return states, target.visible_field(states)
    down, up = jax.random.split(key)
    field = target.hidden_field(target.visible.sample(down, chains.field))
    return target.hidden.sample(up, field), field


def shown(key: Key, target: Target, chains: Chains) -> State:
    """The visible states of some chains; for a `Pairwise` target, those of all its units."""
    if isinstance(target, Pairwise):
        return chains.hidden
    return target.visible.sample(key, chains.field)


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
