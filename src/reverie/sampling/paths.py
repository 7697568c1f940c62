"""A path of energies from a simple base to a model."""

from abc import abstractmethod
from typing import Any

import equinox as eqx
import jax.numpy as jnp

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.kernel import Chains, Target
from reverie.sampling.pairwise import Pairwise
from reverie.units import AbstractPlainUnits, Bernoulli, PerRow, State, Tempered
from reverie.units.base import row_sums


class AbstractPath(eqx.Module):
    """The geometric path: ``1 - beta`` of a base energy, plus ``beta`` of the model's."""

    model: eqx.AbstractVar[Target]

    @abstractmethod
    def at(self, beta: Array) -> Target:
        """The energy at ``beta``. A chain's cached field holds all along the path."""

    @abstractmethod
    def log_weight(self, start: Array, end: Array, chains: Chains) -> PerRow:
        """The hidden free energy at ``start`` less that at ``end``."""

    @abstractmethod
    def base_log_partition(self) -> Array | float: ...

    @abstractmethod
    def base_sample(self, key: Key, n_chains: int) -> State:
        """Exact hidden states at ``beta = 0``."""

    @property
    @abstractmethod
    def n_sites(self) -> int: ...

    @property
    @abstractmethod
    def size(self) -> int:
        """The cost of a step, as that of a sweep over so many weights."""


class AbstractUnitsPath(AbstractPath):
    """A path whose base is independent units."""

    base_visible: eqx.AbstractVar[AbstractPlainUnits]
    base_hidden: eqx.AbstractVar[AbstractPlainUnits]

    @property
    def n_sites(self) -> int:
        return self.base_visible.n_sites

    @property
    def size(self) -> int:
        return len(self.base_visible.bias) * len(self.base_hidden.bias)

    @eqx.filter_jit
    def base_sample(self, key: Key, n_chains: int) -> State:
        bias = self.base_hidden.bias
        return self.base_hidden.sample(key, jnp.zeros((n_chains, *bias.shape), bias.dtype))


class Path(AbstractUnitsPath):
    """The path to a block energy."""

    model: BlockEnergy[Any]
    base_visible: AbstractPlainUnits
    base_hidden: AbstractPlainUnits

    def at(self, beta: Array) -> BlockEnergy:
        return BlockEnergy(
            Tempered(self.model.visible.blend(self.base_visible, beta), beta),
            Tempered(self.model.hidden.blend(self.base_hidden, beta), beta),
            self.model.coupling,
        )

    def log_weight(self, start: Array, end: Array, chains: Chains) -> PerRow:
        # Subtracting site by site is both faster and more accurate than subtracting the sums.
        before, after, (hidden, field) = self.at(start), self.at(end), chains
        own = before.hidden.site_energy(hidden) - after.hidden.site_energy(hidden)
        summed = after.visible.site_log_normalizer(field) - before.visible.site_log_normalizer(
            field
        )
        return row_sums(own) + row_sums(summed)

    @eqx.filter_jit
    def base_log_partition(self) -> Array:
        layers = (self.base_visible, self.base_hidden)
        visible, hidden = (each.log_normalizer(jnp.zeros_like(each.bias)) for each in layers)
        return visible + hidden


class PairwisePath(AbstractUnitsPath):
    """The path to a pairwise energy. Its one layer is both the visible and the hidden block."""

    model: Pairwise
    base_visible: Bernoulli
    base_hidden: Bernoulli

    @classmethod
    def to(cls, model: Pairwise, base: Bernoulli) -> "PairwisePath":
        return cls(model, base, base)

    def at(self, beta: Array) -> Pairwise:
        return Pairwise(self.model.units.blend(self.base_hidden, beta), self.model.couplings, beta)

    def log_weight(self, start: Array, end: Array, chains: Chains) -> PerRow:
        slope = self.base_hidden.energy(chains.hidden) - self.model.free_energy(*chains)
        return (end - start) * slope

    @eqx.filter_jit
    def base_log_partition(self) -> Array:
        return self.base_hidden.log_normalizer(jnp.zeros_like(self.base_hidden.bias))
