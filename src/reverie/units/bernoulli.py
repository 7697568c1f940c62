"""Units that are off or on."""

import math
from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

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

    def matching(self, mean: Array, variance: Array, n_rows: float) -> Self:
        odds = smoothed(mean, n_rows, 2) / smoothed(1 - mean, n_rows, 2)
        return replace(self, bias=odds.__array_namespace__().log(odds))

    @property
    def n_values(self) -> NDArray[np.float64]:
        return np.full(self.n_sites, 2.0)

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
