"""Convolutional RBMs in a stack, each of which models the pooling units of the one below."""

from collections.abc import Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from reverie.arrays import Array
from reverie.keys import Key
from reverie.models.convolutional import ConvolutionalRBM, Pair
from reverie.sampling.gibbs import chains_from, sweep
from reverie.units import Field, State

type Layers = Sequence[ConvolutionalRBM]

_HOLDING = 1e3  # a field that settles whether a block is on, and leaves float32 to choose within it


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


def rebuilt(layers: Layers, visible: State) -> State:
    """The visible means after a pass up and down, in which every block feels both neighbours."""
    energy = layers[0].energy()
    return energy.visible.mean(_echo(layers, visible))


def _echo(layers: Layers, visible: State) -> Field:
    # What a block sends up leaves out what came down to it, or layers would confirm each other.
    energy = layers[0].energy()
    units, field = energy.hidden.units, energy.hidden_field(visible)
    if layers[1:]:
        above = _echo(layers[1:], units.site_sum(units.mean(field)))
        # Both layers were trained to explain the same correlations, so each counts for part of
        # them. Gaussian units have no bound, and would run away if they were also excited.
        binary = layers[0].log_variance is None
        field += units.spread(above / 2 if binary else jnp.minimum(above, 0))
    return energy.visible_field(units.mean(field))


def generate(layers: Layers, like: Array, n_steps: Array, key: Key) -> State:
    """A chain in the top RBM, and then one in each RBM below, guided by the one above it.

    Over Gaussian units the pooling units are held. Over binary ones they only feel the field from
    above, which leaves the chain free to join their parts into clean strokes.
    """
    states = field = None
    for layer in reversed(layers):
        energy, (key, chain, last) = layer.energy(), jax.random.split(key, 3)
        if states is not None:
            above = field if layer.log_variance is None else _HOLDING * (2 * states - 1)
            units = energy.hidden.units.shifted(energy.hidden.units.spread(above))
            energy = replace(energy, hidden=replace(energy.hidden, units=units))
        states = sweep(chain, energy, jnp.tile(energy.visible.offset, (len(like), 1)), n_steps)
        field = chains_from(last, energy, states).field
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
