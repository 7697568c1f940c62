"""A path of energies from independent units to a model."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.kernel import Chains
from reverie.units import AbstractPlainUnits, PerRow, State, Tempered
from reverie.units.base import row_sums


class Path(eqx.Module):
    """The geometric path: ``1 - beta`` of a base energy, plus ``beta`` of the model's."""

    model: BlockEnergy[Any]
    base_visible: AbstractPlainUnits
    base_hidden: AbstractPlainUnits

    @property
    def size(self) -> int:
        """The pairs of a visible and a hidden unit, which the cost of a step follows."""
        return len(self.base_visible.bias) * len(self.base_hidden.bias)

    def at(self, beta: Array) -> BlockEnergy:
        """The energy at ``beta``. A chain's cached field holds all along the path."""
        return BlockEnergy(
            Tempered(self.model.visible.blend(self.base_visible, beta), beta),
            Tempered(self.model.hidden.blend(self.base_hidden, beta), beta),
            self.model.coupling,
        )

    def log_weight(self, start: Array, end: Array, chains: Chains) -> PerRow:
        """The hidden free energy at ``start`` less that at ``end``.

        Subtracting site by site is both faster and more accurate than subtracting the sums.
        """
        before, after, (hidden, field) = self.at(start), self.at(end), chains
        own = before.hidden.site_energy(hidden) - after.hidden.site_energy(hidden)
        summed = after.visible.site_log_normalizer(field) - before.visible.site_log_normalizer(
            field
        )
        return row_sums(own) + row_sums(summed)

    @eqx.filter_jit
    def base_log_partition(self) -> Array:
        layers = (self.base_visible, self.base_hidden)
        return jnp.stack([each.log_normalizer(jnp.zeros_like(each.bias)) for each in layers]).sum()

    @eqx.filter_jit
    def base_sample(self, key: Key, n_chains: int) -> State:
        """Exact hidden states at ``beta = 0``."""
        bias = self.base_hidden.bias
        return self.base_hidden.sample(key, jnp.zeros((n_chains, len(bias)), bias.dtype))
