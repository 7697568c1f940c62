"""Codes that neighbours share, and features of images by which to tell neighbours."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from reverie.arrays import Array
from reverie.keys import Key
from reverie.models.autoencoder import Autoencoder, through
from reverie.models.network import Layer
from reverie.models.patches import Images, cut, levelled, tents
from reverie.models.sparse import normalised
from reverie.training.descent import AbstractLoss
from reverie.units import PerRow

PATCH = 5
_SIDE, _STRIDE, _GRID = 32, 2, 3
_THRESHOLD = 0.5


class Neighbourly(AbstractLoss):
    """The surprise of finding a row's neighbour among all in the batch, by their soft codes.

    A row of the batch holds both. Each bit is standardised, so it cannot idle at one value.
    """

    temperature: Array
    dropout: Array

    def losses(self, key: Key, model: Autoencoder, values: Array) -> PerRow:
        both = jnp.concatenate(jnp.split(values, 2, axis=1))
        fields = through(model.encoder[1:], model.encoder[0](both, key, self.dropout))
        fields -= fields.mean(0)
        soft = jnp.tanh(fields * jax.lax.rsqrt(jnp.square(fields).mean(0) + 1e-6))
        own, theirs = jnp.split(normalised(soft + 1e-6), 2)
        likeness = own @ theirs.T / self.temperature
        either_way = jax.nn.logsumexp(likeness, 0) + jax.nn.logsumexp(likeness, 1)
        return either_way / 2 - (own * theirs).sum(1) / self.temperature


def thumbnails(values: Array, shape: tuple[int, ...]) -> Images:
    """Rows as images of at most 32 pixels each way. Colours may come first or last."""
    images = values.reshape(len(values), *shape, *[1] * (len(shape) == 2))
    images = images if images.shape[3] <= 4 else images.transpose(0, 2, 3, 1)
    size = (len(images), *(min(side, _SIDE) for side in images.shape[1:3]), images.shape[3])
    return jax.image.resize(jnp.where(images == images, images, 0), size, "linear")


def patches(images: Images) -> Array:
    return cut(images, PATCH, _STRIDE)


class Gist(eqx.Module):
    """How much each filter finds, with either sign, in each ninth of an image; and its colours."""

    filters: Layer
    faint: Array
    colour: Array  # the weight of the colours
    shape: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, values: Array) -> Array:
        images = thumbnails(values, self.shape)
        found = self.filters(levelled(patches(images), self.faint))
        parts = (_pooled(jax.nn.relu(sign * found - _THRESHOLD)) ** 0.5 for sign in (1, -1))
        return jnp.concat([*parts, self.colour * _pooled(images)], axis=1)


def _pooled(maps: Images) -> Array:
    weights = np.kron(tents(maps.shape[1], _GRID), tents(maps.shape[2], _GRID))
    return (weights @ maps.reshape(len(maps), -1, maps.shape[3])).reshape(len(maps), -1)
