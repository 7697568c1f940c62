"""Units that are off or on."""

import math
from typing import Self

import jax
import jax.numpy as jnp
from jaxtyping import Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.units.base import (
    AbstractPlainUnits,
    Field,
    PerSite,
    State,
    smoothed,
    softplus,
    uniform,
)


class Bernoulli(AbstractPlainUnits):
    """Binary units, with ``p(x = 1 | field) = sigmoid(bias + field)``."""

    bias: Float[Array, " width"]

    @classmethod
    def matching(cls, mean: Array, variance: Array, n_rows: float, n_sites: int) -> Self:
        odds = smoothed(mean, n_rows, 2) / smoothed(1 - mean, n_rows, 2)
        return cls(odds.__array_namespace__().log(odds))

    @property
    def n_letters(self) -> int:
        return 2

    def site_energy(self, x: State) -> PerSite:
        return -self.bias * x

    def site_log_normalizer(self, field: Field) -> PerSite:
        return softplus(self.bias + field)

    def mean(self, field: Field) -> State:
        return jax.nn.sigmoid(self.bias + field)

    def sample(self, key: Key, field: Field) -> State:
        mean = self.mean(field)
        return (uniform(key, mean) < mean).astype(mean.dtype)

    def proposal(self, field: Field) -> tuple["Bernoulli", Field]:
        # Half a unit in the layer is expected to go against its field, however strong that is.
        limit = math.log(2 * self.n_sites)
        return Bernoulli(jnp.zeros_like(self.bias)), jnp.clip(self.bias + field, -limit, limit)
