"""Applying a model of patches all over images, a bounded tile at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from reverie.arrays import Array, full_precision
from reverie.models.network import Layer
from reverie.models.patches import cut, levelled, tents

_TILE_CELLS = 1 << 20


class Window(eqx.Module):
    """What makes a patch into a model's row."""

    size: int = eqx.field(static=True)
    stride: int = eqx.field(static=True)
    faint: Array | None  # if the contrast is levelled
    whitening: Layer | None

    def prepared(self, patches: Array) -> Array:
        """Of flat patches. Also works on the host."""
        patches = patches if self.faint is None else levelled(patches, self.faint)
        if (white := self.whitening) is None:
            return patches
        precise: Any = {} if isinstance(patches, np.ndarray) else {"precision": full_precision()}
        return patches.__array_namespace__().matmul(
            patches - white.offset, white.weights.T, **precise
        )

    def rows(self, images: Array) -> Array:
        found = cut(images, self.size, self.stride)
        upright = found.reshape(-1, self.size, self.size, images.shape[3]).swapaxes(1, 2)
        return self.prepared(upright.reshape(len(upright), -1))

    def places(self, side: int) -> int:
        return (side - self.size) // self.stride + 1


class Tiling(NamedTuple):
    window: Window
    features: Callable  # of rows: compiled into each tile if it is a `jax.tree_util.Partial`
    n_features: int
    n_pools: int | None

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """(images, down, across, features), at each place or in each pool."""
        window, features = jax.device_put(self.window), self.features
        compiled = isinstance(features, jax.tree_util.Partial)
        job = partial(_tile, window, jax.device_put(features)) if compiled else self._by_host
        down, across = map(window.places, images.shape[1:3])
        width = across * (self.n_features + window.size**2 * images.shape[3])
        n_lines = max(_TILE_CELLS * (1 if compiled else 4) // width, 1)
        count, depth = max(n_lines // down, 1), min(n_lines, down)
        shape = (self.n_pools,) * 2 if self.n_pools else (down, across)
        out = np.zeros((len(images), *shape, self.n_features), np.float32)
        height = (depth - 1) * window.stride + window.size
        for top in range(0, down, depth):
            weights = self._weights(down, across, top, depth)
            for first in range(0, len(images), count):
                part = images[first : first + count, top * window.stride :][:, :height]
                tile = np.zeros((count, height, *images.shape[2:]), np.float32)
                tile[: len(part), : part.shape[1]] = part
                found = np.asarray(job(tile, weights))[: len(part)]
                if self.n_pools:
                    out[first : first + count] += found.reshape(-1, *out.shape[1:])
                else:
                    lines = found.reshape(len(part), depth, across, -1)[:, : down - top]
                    out[first : first + count, top : top + depth] = lines
        return out

    def _weights(self, down: int, across: int, top: int, depth: int) -> Array | None:
        """Of each place of a tile in each pool. Those below the image have none."""
        if not self.n_pools:
            return None
        lines = np.pad(tents(down, self.n_pools), [(0, 0), (0, depth)])[:, top : top + depth]
        return jax.device_put(np.kron(lines, tents(across, self.n_pools)))

    def _by_host(self, tile: np.ndarray, weights: Array | None) -> Array:
        found = np.asarray(self.features(np.asarray(_rows(self.window, tile))), np.float32)
        return _pooled(found.reshape(len(tile), -1, self.n_features), weights)


_rows = eqx.filter_jit(Window.rows)


@jax.jit
def _tile(window: Window, features: Callable, tile: Array, weights: Array | None) -> Array:
    # Without the barriers XLA fuses the steps into one loop, which is four times as slow.
    rows = jax.lax.optimization_barrier(window.rows(tile))
    found = jax.lax.optimization_barrier(features(rows))
    return _pooled(found.reshape(len(tile), -1, found.shape[1]), weights)


def _pooled(maps: Array, weights: Array | None) -> Array:
    return maps if weights is None else jnp.matmul(weights, maps, precision=full_precision())
