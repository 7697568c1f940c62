"""Probabilistic max-pooling: blocks of binary detectors, of which at most one is on."""

from dataclasses import replace
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from reverie.arrays import Array
from reverie.keys import Key
from reverie.units.base import AbstractPlainUnits, Field, PerSite, State, smoothed, uniform
from reverie.units.categorical import IMPOSSIBLE


class Pooled(AbstractPlainUnits):
    """A site is a block. Its value is 0 if all its detectors are off, or else which one is on.

    A state has the order (places, detectors of a block, maps), in which a convolution yields it.
    Detectors that only pad a block at the edge of a map have the bias ``IMPOSSIBLE``.
    """

    bias: Float[Array, " width"]
    block_size: int = eqx.field(static=True)
    n_maps: int = eqx.field(static=True)

    def matching(self, mean: Array, variance: Array, n_rows: float) -> Self:
        off = self.spread(np.maximum(1 - self.site_sum(mean), 0))
        odds = smoothed(mean, n_rows, 2) / smoothed(off, n_rows, 2)
        return replace(self, bias=np.where(self.possible, np.log(odds), IMPOSSIBLE))

    @property
    def possible(self) -> Array:
        return self.bias > IMPOSSIBLE / 2

    @property
    def n_sites(self) -> int:
        return self.bias.shape[-1] // self.block_size

    @property
    def n_values(self) -> NDArray[np.float64]:
        return 1.0 + self.site_sum(np.asarray(self.possible))

    def site_energy(self, x: State) -> PerSite:
        return self.site_sum(-self.bias * x)

    def site_log_normalizer(self, field: Field) -> PerSite:
        return _log_normalizer(self._by_detector(self.bias + field)).reshape(*field.shape[:-1], -1)

    def mean(self, field: Field) -> State:
        return _chances(self._by_detector(self.bias + field)).reshape(field.shape)

    def sample(self, key: Key, field: Field) -> State:
        chances = _detectors(_chances(self._by_detector(self.bias + field)))
        left, on = jax.lax.optimization_barrier(uniform(key, chances[0])), []
        for chance in chances:  # one uniform for a block, against the running sum
            on.append((left >= 0) & (left < chance))
            left -= chance
        return jnp.concatenate(on, -2).astype(field.dtype).reshape(field.shape)

    def embed(self, values: PerSite) -> State:
        chosen = self.spread(values) == self._numbers.astype(values.dtype)
        return (chosen & self.possible).astype(values.dtype)

    def values(self, x: State) -> PerSite:
        return self.site_sum(x * self._numbers.astype(x.dtype))

    @property
    def _numbers(self) -> Array:
        """Of each detector among the possible ones of its block, from 1."""
        return self._by_detector(self.possible).cumsum(-2).ravel()

    def scaled(self, beta: float) -> Self:
        return replace(self, bias=np.where(self.possible, beta * self.bias, IMPOSSIBLE))

    def site_sum(self, x: State) -> PerSite:
        """Of a state or of its mean, these are the pooling units."""
        return sum(_detectors(self._by_detector(x)), 0).reshape(*x.shape[:-1], -1)  # type: ignore

    def spread(self, x: PerSite) -> State:
        places = x.reshape(*x.shape[:-1], -1, 1, self.n_maps)
        return places.repeat(self.block_size, -2).reshape(*x.shape[:-1], -1)

    def _by_detector(self, x: Array) -> Float[Array, "*batch places detectors maps"]:
        return x.reshape(*x.shape[:-1], -1, self.block_size, self.n_maps)


def _detectors(x: Array) -> list[Array]:
    """XLA fuses sums of these slices, where it would write out a reduction over their axis."""
    return [x[..., at : at + 1, :] for at in range(x.shape[-2])]


def _weights(logits: Array) -> tuple[Array, Array, Array]:
    """Each block's greatest logit, and relative to it each detector's weight and the total."""
    top: Array = 0
    for each in _detectors(logits):
        top = jnp.maximum(top, each)
    weights = jnp.exp(logits - top)
    return top, weights, sum(_detectors(weights), jnp.exp(-top))


def _chances(logits: Array) -> Array:
    _, weights, total = _weights(logits)
    return weights * (1 / total)


@jax.custom_jvp
def _log_normalizer(logits: Array) -> Array:
    top, _, total = _weights(logits)
    return top + jnp.log(total)


_log_normalizer.defjvps(lambda tangent, _, x: (tangent * _chances(x)).sum(-2, keepdims=True))
