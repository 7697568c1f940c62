"""A move between distant visible states, for few enough units that a guess can land on one."""

import jax
import jax.numpy as jnp

from reverie.keys import Key
from reverie.sampling.energy import BlockEnergy
from reverie.units import AbstractPlainUnits, State
from reverie.units.base import row_sums


def reselected(
    key: Key, target: BlockEnergy, proposal: AbstractPlainUnits, current: State, n_guesses: int
) -> State:
    """The current state or a draw from the proposal, chosen by importance weight.

    It leaves the target's distribution unchanged.
    """
    if not n_guesses:
        return current
    (draw, choose), nothing = jax.random.split(key), jnp.zeros_like(current)
    guesses = proposal.sample(draw, jnp.zeros((n_guesses, *current.shape), current.dtype))
    states = jnp.concatenate([current[None], guesses])
    weights = -target.free_energy(states) - row_sums(proposal.site_log_probability(states, nothing))
    chosen = jax.random.categorical(choose, weights, axis=0)
    return jnp.take_along_axis(states, chosen[None, :, None], axis=0)[0]
