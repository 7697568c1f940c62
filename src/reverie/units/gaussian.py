"""Real-valued units with a learned variance."""

import math
from dataclasses import replace
from typing import Self

import equinox as eqx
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
    fixed: bool = eqx.field(static=True, default=False)

    @classmethod
    def standard(cls, bias: Array) -> Self:
        """Hidden units. Their variance stays at one, since the weights can set their scale."""
        return cls(bias, 0 * bias, 0 * bias, fixed=True)

    def matching(self, mean: Array, variance: Array, n_rows: float) -> Self:
        xp = mean.__array_namespace__()
        log_variance = xp.log(xp.maximum(variance, xp.exp(self.min_log_variance)))
        return replace(self, bias=mean, log_variance=log_variance)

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

    def scaled(self, beta: float) -> Self:
        return replace(self, log_variance=self.log_variance - math.log(beta))

    def updated(self, update: Self) -> Self:
        if self.fixed:
            return super().updated(update)
        log_variance = jnp.maximum(self.log_variance + update.log_variance, self.min_log_variance)
        return replace(self, bias=self.bias + update.bias, log_variance=log_variance)
