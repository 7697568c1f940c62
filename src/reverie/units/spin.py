"""Units that are down or up."""

from dataclasses import replace
from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from reverie.arrays import Array
from reverie.keys import Key
from reverie.units.base import AbstractPlainUnits, Field, PerSite, State, softplus
from reverie.units.bernoulli import Bernoulli


class Spin(AbstractPlainUnits):
    """Units of -1 or +1, with mean ``tanh(bias + field)``."""

    bias: Float[Array, " width"]

    def matching(self, mean: Array, variance: Array, n_rows: float) -> Self:
        bits = Bernoulli(self.bias).matching((mean + 1) / 2, variance / 4, n_rows)
        return replace(self, bias=bits.bias / 2)

    @property
    def n_values(self) -> NDArray[np.float64]:
        return np.full(self.n_sites, 2.0)

    def site_energy(self, x: State) -> PerSite:
        return -self.bias * x

    def site_log_normalizer(self, field: Field) -> PerSite:
        total = self.bias + field
        return softplus(2 * total) - total

    def mean(self, field: Field) -> State:
        return jnp.tanh(self.bias + field)

    def sample(self, key: Key, field: Field) -> State:
        return self.spell(Bernoulli(2 * self.bias).sample(key, 2 * field))

    def spell(self, letters: PerSite) -> State:
        return 2 * letters - 1

    def proposal(self, field: Field) -> tuple["Spin", Field]:
        units, doubled = Bernoulli(2 * self.bias).proposal(2 * field)
        return Spin(units.bias), doubled / 2
