"""The contract that every kind of unit keeps.

A layer has *sites*, one for each column of data. A *state* is a flat vector in which a site takes
one entry, or several if it is one-hot. Given a *field* of the same width, sites are independent::

    p(x | field) = exp(statistic(x) . field - energy(x) - log_normalizer(field))
"""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from reverie.arrays import Array, full_precision
from reverie.keys import Key

State = Float[Array, "*batch width"]
Field = Float[Array, "*batch width"]
PerSite = Float[Array, "*batch sites"]
PerRow = Float[Array, " *batch"]


class AbstractUnits(eqx.Module):
    """All that a sampler or a likelihood needs to know of a layer."""

    @abstractmethod
    def site_energy(self, x: State) -> PerSite: ...

    @abstractmethod
    def site_log_normalizer(self, field: Field) -> PerSite: ...

    @abstractmethod
    def mean(self, field: Field) -> State: ...

    @abstractmethod
    def sample(self, key: Key, field: Field) -> State: ...

    @abstractmethod
    def blend(self, base: Any, beta: Array) -> Self:
        """The units whose energy is ``beta`` of these and ``1 - beta`` of some plain ones."""

    def energy(self, x: State) -> PerRow:
        return row_sums(self.site_energy(x))

    def log_normalizer(self, field: Field) -> PerRow:
        return row_sums(self.site_log_normalizer(field))

    def site_log_probability(self, x: State, field: Field) -> PerSite:
        coupled = self.site_sum(self.statistic(x) * field)
        return coupled - self.site_energy(x) - self.site_log_normalizer(field)

    def site_sum(self, x: State) -> PerSite:
        """Add up the entries that belong to each site."""
        return x

    def statistic(self, x: State) -> State:
        """What the layer shows to its neighbours."""
        return x

    def proposal(self, field: Field) -> tuple["AbstractUnits", Field]:
        """Plain units and a field for them, that cover this conditional with some room to spare."""
        return self, field


class AbstractPlainUnits(AbstractUnits):
    """Units that own their parameters, and so can be learned and saved."""

    bias: eqx.AbstractVar[Float[Array, " width"]]

    @abstractmethod
    def matching(self, mean: Array, variance: Array, n_rows: float) -> Self:
        """Such units, with the moments seen in ``n_rows`` states, smoothed."""

    @property
    def n_sites(self) -> int:
        return self.bias.shape[-1]

    @property
    def n_values(self) -> NDArray[np.float64]:
        """How many values each site can take, which may be infinity. Not for compiled code."""
        return np.full(self.n_sites, np.inf)

    @property
    def gain(self) -> Array | float:
        """The field that moves the bias by one."""
        return 1.0

    def embed(self, values: PerSite) -> State:
        """The state that has one given value at each site."""
        return values

    def values(self, x: State) -> PerSite:
        """The inverse of `embed`."""
        return x

    def spell(self, letters: PerSite) -> State:
        """The state whose sites take their values with the given indices."""
        return self.embed(letters)

    def spread(self, x: PerSite) -> State:
        """Repeat each site's number over its entries."""
        return x

    def shifted(self, field: Field) -> Self:
        """The same units with a constant field absorbed in their bias."""
        return replace(self, bias=self.bias + field / self.gain)

    def blend(self, base: Self, beta: Array) -> Self:
        return jax.tree.map(lambda here, there: beta * here + (1 - beta) * there, self, base)

    def scaled(self, beta: float) -> Self:
        """The units whose energy is ``beta`` times that of these."""
        return jax.tree.map(lambda part: beta * part, self)

    def fitted_to(self, x: State) -> Self:
        """The units under which states like ``x`` are drawn: of its lengths, if they are counts."""
        return self

    def updated(self, update: Self) -> Self:
        """The units after a learning step, kept within their constraints."""
        return replace(self, bias=self.bias + update.bias)


def smoothed(frequency: Array, n_rows: float, n_letters: int) -> Array:
    """Frequencies after adding half an observation of each letter."""
    return (frequency * n_rows + 0.5) / (n_rows + 0.5 * n_letters)


def row_sums(x: PerSite) -> PerRow:
    """``x.sum(-1)`` as a product. On a CPU, XLA's sum first writes out every broadcast operand."""
    return jnp.matmul(x, jnp.ones(x.shape[-1], x.dtype), precision=full_precision())


def uniform(key: Key, like: Array) -> Array:
    return jax.random.uniform(key, like.shape, like.dtype)


@jax.custom_jvp
def softplus(x: Array) -> Array:
    """As `jax.nn.softplus` to an absolute error of one rounding, in under half the time."""
    return jnp.maximum(x, 0) + jnp.log(1 + jnp.exp(-jnp.abs(x)))


softplus.defjvps(lambda tangent, _, x: tangent * jax.nn.sigmoid(x))
