"""Noisy rectified units (Nair and Hinton 2010)."""

from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
from jaxtyping import Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.units.base import AbstractPlainUnits, Field, PerSite, State


class NoisyReLU(AbstractPlainUnits):
    """``max(0, x + noise)``, where ``x = bias + field`` and the noise has variance ``sigmoid(x)``.

    No energy has this sampler, so there is no likelihood. The energy, normaliser and mean here are
    those of the unit without its noise, and give the usual learning rule.
    """

    bias: Float[Array, " width"]

    def matching(self, mean: Array, variance: Array, n_rows: float) -> Self:
        return replace(self, bias=mean)

    def site_energy(self, x: State) -> PerSite:
        return x**2 / 2 - self.bias * x

    def site_log_normalizer(self, field: Field) -> PerSite:
        return self.mean(field) ** 2 / 2

    def mean(self, field: Field) -> State:
        return jax.nn.relu(self.bias + field)

    def sample(self, key: Key, field: Field) -> State:
        total = self.bias + field
        noise = jax.random.normal(key, total.shape, total.dtype)
        return jax.nn.relu(total + noise * jnp.sqrt(jax.nn.sigmoid(total)))
