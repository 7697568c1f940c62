"""Convolutional RBMs in a stack, each of which models the pooling units of the one below."""

from collections.abc import Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from reverie.arrays import Array
from reverie.keys import Key
from reverie.models.convolutional import ConvolutionalRBM, Pair
from reverie.sampling.gibbs import sweep
from reverie.units import Centred, Field, State

type Layers = Sequence[ConvolutionalRBM]

_HOLDING = 1e3  # a field that settles whether a block is on, and leaves float32 to choose within it
_DOWN_SWEEPS = 20


def laid(layers: Layers, shape: Pair) -> list[ConvolutionalRBM]:
    """The stack on an image of this shape."""
    found: list[ConvolutionalRBM] = []
    for layer in layers:
        found.append(layer.on(found[-1].grid if found else shape))
    return found


def reach(layers: Layers, shape: Pair = (1, 1)) -> Pair:
    """The image under a grid of the top layer's pooling units."""
    for layer in reversed(layers):
        tall, wide = (
            n * p + f - 1 for n, p, f in zip(shape, layer.pool, layer.weights.shape, strict=False)
        )
        shape = tall, wide
    return shape


def settle(layers: Layers, visible: State, above: list[Field]) -> tuple[State, list[Field]]:
    """A pass of mean field, up and then down, in which every block feels both its neighbours.

    ``above`` is the field on each layer's pooling units. It returns the visible means, and those
    fields anew.
    """
    energies, fields = [layer.energy() for layer in layers], []
    for energy, top in zip(energies, above, strict=True):
        fields.append(energy.hidden_field(visible))
        units = energy.hidden.units
        visible = units.site_sum(units.mean(fields[-1] + units.spread(top)))
    above = above[-1:]
    for energy, field in zip(energies[::-1], fields[::-1], strict=True):
        means = energy.hidden.mean(field + energy.hidden.units.spread(above[0]))
        above = [energy.visible_field(means), *above]
    return energies[0].visible.mean(above[0]), above[1:]


def generate(layers: Layers, like: Array, n_steps: Array, key: Key) -> State:
    """A chain in the top RBM, and then each layer's visible units given its pooling units."""
    states = None
    for layer in reversed(layers):
        energy, (key, own) = layer.energy(), jax.random.split(key)
        start, n_sweeps = jnp.tile(energy.visible.offset, (len(like), 1)), n_steps
        if states is not None:
            units = energy.hidden.units
            held = units.shifted(_HOLDING * units.spread(2 * states - 1))
            energy = replace(energy, hidden=Centred(held, energy.hidden.offset))
            n_sweeps = _DOWN_SWEEPS
        states = sweep(own, energy, start, n_sweeps)
    return states


def stimuli(layers: Layers) -> np.ndarray:
    """The top layer's filters as sums of those below: (maps, height, width, channels)."""
    found = np.moveaxis(layers[-1].weights, -1, 0)
    for layer in reversed(layers[:-1]):
        (tall, wide, n_channels, _), (down, across) = layer.weights.shape, layer.pool
        height, width = (found.shape[1] - 1) * down + tall, (found.shape[2] - 1) * across + wide
        below = np.zeros((len(found), height, width, n_channels))
        for y, x in np.ndindex(found.shape[1:3]):
            place = np.s_[:, y * down : y * down + tall, x * across : x * across + wide]
            below[place] += np.tensordot(found[:, y, x], layer.weights, (1, 3))
        found = below
    return found
