"""Centring, tempering and clamping, each as units around other units.

No sampler or likelihood needs to know of them.
"""

from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Bool, Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.units.base import AbstractPlainUnits, AbstractUnits, Field, PerSite, State


class _AbstractWrapper(AbstractUnits):
    units: eqx.AbstractVar[Any]

    def site_energy(self, x: State) -> PerSite:
        return self.units.site_energy(x)

    def site_sum(self, x: State) -> PerSite:
        return self.units.site_sum(x)

    def blend(self, base: AbstractPlainUnits, beta: Array) -> Self:
        return replace(self, units=self.units.blend(base, beta))


class Centred(_AbstractWrapper):
    """Units that show their neighbours only their departure from an offset."""

    units: Any  # plain or clamped
    offset: Float[Array, " width"]

    def site_log_normalizer(self, field: Field) -> PerSite:
        return self.units.site_log_normalizer(field) - self.units.site_sum(self.offset * field)

    def mean(self, field: Field) -> State:
        return self.units.mean(field)

    def sample(self, key: Key, field: Field) -> State:
        return self.units.sample(key, field)

    def statistic(self, x: State) -> State:
        return x - self.offset

    def proposal(self, field: Field) -> tuple[AbstractUnits, Field]:
        return self.units.proposal(field)


class Tempered(_AbstractWrapper):
    """Units that feel only a share ``beta`` of their field.

    Scaling here, and not in the weights, lets one matrix product serve every temperature.
    """

    units: AbstractUnits
    beta: Float[Array, "..."]

    def site_log_normalizer(self, field: Field) -> PerSite:
        return self.units.site_log_normalizer(self.beta * field)

    def mean(self, field: Field) -> State:
        return self.units.mean(self.beta * field)

    def sample(self, key: Key, field: Field) -> State:
        return self.units.sample(key, self.beta * field)

    def statistic(self, x: State) -> State:
        return self.units.statistic(x)

    def proposal(self, field: Field) -> tuple[AbstractUnits, Field]:
        return self.units.proposal(self.beta * field)


class Clamped(_AbstractWrapper):
    """Units of which the ``held`` sites keep their part of ``state``."""

    units: AbstractPlainUnits
    held: Bool[Array, "*batch sites"]
    state: State

    @classmethod
    def on(cls, units: AbstractPlainUnits, values: PerSite) -> Self:
        """The units held at those values that are not NaN."""
        held = values == values
        return cls(units, held, units.embed(values.__array_namespace__().where(held, values, 0)))

    def site_log_normalizer(self, field: Field) -> PerSite:
        only_term = self.units.site_sum(self.state * field) - self.units.site_energy(self.state)
        return jnp.where(self.held, only_term, self.units.site_log_normalizer(field))

    def mean(self, field: Field) -> State:
        return self.hold(self.units.mean(field))

    def sample(self, key: Key, field: Field) -> State:
        return self.hold(self.units.sample(key, field))

    def hold(self, x: State) -> State:
        """The state that has the held sites, and takes the others from ``x``."""
        return jnp.where(self.units.spread(self.held), self.state, x)
