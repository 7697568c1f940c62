"""An energy in which any two units may be coupled, so that they are sampled one at a time."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Float

from reverie.arrays import Array, full_precision
from reverie.keys import Key
from reverie.sampling.energy import Dense
from reverie.units import Bernoulli, Field, PerRow, State, Tempered
from reverie.units.base import row_sums

_GROUP = 32  # units that get their fields from one matrix product


class Pairwise(eqx.Module):
    """``E(s) = units.energy(s) - beta * s . couplings . s / 2``, for units of 0 or 1.

    Nothing can be summed out, so chains hold every unit. Its one layer plays both blocks of a
    `BlockEnergy`, which lets jumps, annealing and enumeration take either kind of energy.
    """

    units: Bernoulli
    couplings: Float[Array, "units units"]  # symmetric, with a zero diagonal
    beta: Float[Array, ""] | None = None

    @property
    def hidden(self) -> Bernoulli | Tempered:
        return self.units if self.beta is None else Tempered(self.units, self.beta)

    visible = hidden

    def visible_field(self, state: State) -> Field:
        return Dense(self.couplings).up(state)

    def free_energy(self, state: State, field: Field | None = None) -> PerRow:
        field = self.visible_field(state) if field is None else field
        return self.units.energy(state) - row_sums(state * self._felt(field)) / 2

    hidden_free_energy = free_energy

    def swept(self, key: Key, states: State) -> State:
        """The states after each unit in turn is drawn given all the others."""
        return sweep_units(key, self._felt(self.couplings), self.units.bias[None], states)

    def _felt(self, x: Array) -> Array:
        return x if self.beta is None else self.beta * x


def sweep_units(key: Key, couplings: Array, biases: Field, states: State) -> State:
    """Draw each unit in turn. ``biases`` may differ by chain, and an infinite one holds its unit.

    A group of units gets its fields at once, and each unit then corrects those of the later ones
    for its own change. So every draw sees all the draws before it.
    """
    n_chains, n_units = states.shape
    n_groups = -(-n_units // _GROUP)
    size = -(-n_units // n_groups)
    noise = jax.random.logistic(key, (n_groups, size, n_chains), states.dtype)

    def group(index: Array, states: Array) -> Array:
        start = jnp.minimum(index * size, n_units - size)  # a unit drawn twice does no harm
        rows, own, bias = (
            jax.lax.dynamic_slice_in_dim(each, start, size)
            for each in (couplings, states, biases.T)
        )
        later = jnp.triu(jax.lax.dynamic_slice_in_dim(rows, start, size, axis=1), 1)

        def unit(at: Array, margins: Array) -> Array:
            change = (margins[at] > 0).astype(own.dtype) - own[at]
            return margins + later[at][:, None] * change[None]

        margins = jnp.matmul(rows, states, precision=full_precision()) + bias + noise[index]
        margins = jax.lax.fori_loop(jnp.int32(0), jnp.int32(size), unit, margins)
        return jax.lax.dynamic_update_slice_in_dim(
            states, (margins > 0).astype(own.dtype), start, 0
        )

    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(n_groups), group, states.T).T
