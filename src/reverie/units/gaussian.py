"""Real-valued units with a learned variance."""

import math
from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
from jaxtyping import Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.units.base import AbstractPlainUnits, Field, PerSite, State

MIN_DEVIATION = 0.01
"""The narrowest that a unit may grow, on standardised data: repeated values would collapse it."""


class Gaussian(AbstractPlainUnits):
    """Normal units, with mean ``bias + variance * field``."""

    bias: Float[Array, " width"]
    log_variance: Float[Array, " width"]
    min_log_variance: Float[Array, " width"]

    @classmethod
    def matching(cls, mean: Array, variance: Array, n_rows: float, n_sites: int) -> Self:
        xp = mean.__array_namespace__()
        floor = xp.full_like(mean, MIN_DEVIATION**2)
        return cls(mean, xp.log(xp.maximum(variance, floor)), xp.log(floor))

    @property
    def n_letters(self) -> None:
        return None

    @property
    def gain(self) -> Array:
        return self.log_variance.__array_namespace__().exp(-self.log_variance)

    def site_energy(self, x: State) -> PerSite:
        return (x - self.bias) ** 2 * self.gain / 2

    def site_log_normalizer(self, field: Field) -> PerSite:
        volume = (math.log(2 * math.pi) + self.log_variance) / 2
        return volume + field * (self.bias + self.mean(field)) / 2

    def mean(self, field: Field) -> State:
        return self.bias + field * jnp.exp(self.log_variance)

    def sample(self, key: Key, field: Field) -> State:
        mean = self.mean(field)
        noise = jax.random.normal(key, mean.shape, mean.dtype)
        return mean + noise * jnp.exp(self.log_variance / 2)

    def blend(self, base: Self, beta: Array) -> Self:
        here, there = beta * self.gain, (1 - beta) * base.gain
        bias = (here * self.bias + there * base.bias) / (here + there)
        return replace(self, bias=bias, log_variance=-jnp.log(here + there))

    def updated(self, update: Self) -> Self:
        log_variance = jnp.maximum(self.log_variance + update.log_variance, self.min_log_variance)
        return replace(self, bias=self.bias + update.bias, log_variance=log_variance)
