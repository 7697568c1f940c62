"""The one encoder-decoder, and the loss of its reconstructions."""

from dataclasses import replace
from functools import reduce
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike

from reverie.arrays import Array
from reverie.keys import Key
from reverie.models.network import Layer, embedded
from reverie.models.rbm import prior
from reverie.training.descent import AbstractLoss
from reverie.training.objectives import AbstractModel
from reverie.units import AbstractPlainUnits, Field, Gaussian, Multinomial, PerRow, State
from reverie.units.base import row_sums, uniform

_RAREST = 1e-6


def through(layers: tuple[Layer, ...], x: State) -> State:
    return reduce(lambda x, layer: layer(x), layers, x)


class Autoencoder(AbstractModel):
    """The decoder gives the field of the ``units``, or if it is ``direct``, their mean itself."""

    units: AbstractPlainUnits
    encoder: tuple[Layer, ...]
    decoder: tuple[Layer, ...]
    decay: Array | None = None
    direct: bool = eqx.field(static=True, default=False)

    @property
    def width(self) -> int:
        """About how many numbers a pass holds for a row."""
        return sum(len(each.offset) + len(each.bias) for each in self.encoder + self.decoder)

    def state(self, values: Array) -> State:
        """A missing value stands at the offset, so it sends no field."""
        x = embedded(self.units, values)
        return jnp.where(x == x, x, self.encoder[0].offset)

    def features(self, values: Array, depth: int | None = None) -> State:
        """The units of the encoder's layer at some depth; by default the code."""
        return through(self.encoder[: None if depth is None else depth + 1], self.state(values))

    def decoded(self, codes: State) -> State:
        output = through(self.decoder, codes)
        return output if self.direct else self.units.mean(output)

    def reconstruction(self, values: Array) -> State:
        return self.decoded(self.features(values))

    def errors(self, values: Array) -> PerRow:
        """The squared error over the sites that are present; for counts, the nats for each word."""
        x, found = embedded(self.units, values), self.reconstruction(values)
        if not isinstance(self.units, Multinomial):
            return row_sums(jnp.where(x == x, jnp.square(found - x), 0))
        found = jnp.maximum(found, _RAREST)
        return -row_sums(x * jnp.log(found / found.sum(-1, keepdims=True))) / self.units.length

    def surprise(self, values: Array, field: Field) -> PerRow:
        """Minus the log-probability of the sites that are present; for reals, up to a constant."""
        if isinstance(self.units, Gaussian):
            return (
                row_sums(jnp.where(values == values, self.units.mean(field) - values, 0) ** 2) / 2
            )
        x = self.units.embed(jnp.where(values == values, values, 0))
        sites = self.units.fitted_to(x).site_log_probability(x, field)
        present = (values == values)[:, : sites.shape[1]]  # all counts together are one site
        return -row_sums(jnp.where(present, sites, 0))

    def penalty(self) -> ArrayLike:
        return sum(prior(e.weights, self.decay, False) for e in self.encoder + self.decoder)

    def updated(self, update: Self) -> Self:
        encoder = tuple(map(Layer.updated, self.encoder, update.encoder))
        decoder = tuple(map(Layer.updated, self.decoder, update.decoder))
        return replace(self, encoder=encoder, decoder=decoder)


class Reconstruction(AbstractLoss):
    """The surprise of a clean row, given the code of a corrupted one.

    Masked sites stand at the offset, and the others depart further from it to make up for them,
    so a clean row looks like the average masked one.
    """

    masking: Array | None = None  # the share of the sites
    noise: Array | None = None  # the deviation of Gaussian noise in the state
    code_noise: Array | None = None  # the same in the code's field
    sparsity: tuple[Array, Array] | None = None  # a mean activity, and the cost of diverging
    rounded: bool = eqx.field(static=True, default=False)  # codes, on the way forward only

    def losses(self, key: Key, model: Autoencoder, values: Array) -> PerRow:
        keys, (*lower, top) = jax.random.split(key, 3), model.encoder
        x, offset = model.state(values), model.encoder[0].offset
        if self.masking is not None:
            masked = model.units.spread(uniform(keys[0], values) < self.masking)
            x = offset + jnp.where(masked, 0, (x - offset) / (1 - self.masking))
        if self.noise is not None:
            x += self.noise * jax.random.normal(keys[1], x.shape, x.dtype)
        if self.code_noise is not None:
            shape = (len(x), len(top.bias))
            top = replace(top, bias=top.bias + self.code_noise * jax.random.normal(keys[2], shape))
        codes = through((*lower, top), x)
        if self.rounded:
            codes += jax.lax.stop_gradient(jnp.round(codes) - codes)
        losses = model.surprise(values, through(model.decoder, codes))
        if self.sparsity is None:
            return losses
        target, cost = self.sparsity
        return losses + cost * divergence(target, codes.mean(0)).sum()

    def noisiness(self, model: Autoencoder, losses: PerRow) -> ArrayLike:
        """For reals, the variance of the errors, which their loss takes to be one."""
        real = isinstance(model.units, Gaussian) and self.sparsity is None
        return 2 * losses.mean() / model.units.n_sites if real else 1.0


def divergence(target: Array, found: Array) -> Array:
    """Kullback and Leibler's, between Bernoulli distributions with these means."""
    found = jnp.clip(found, _RAREST, 1 - _RAREST)
    return target * jnp.log(target / found) + (1 - target) * jnp.log((1 - target) / (1 - found))
