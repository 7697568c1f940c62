"""Applying compiled functions to any number of rows, in blocks of one shape."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from numpy.typing import DTypeLike

from reverie.arrays import Array
from reverie.encoding.rows import Rows
from reverie.keys import Seed, key_from
from reverie.training.loop import aligned_zeros

_BLOCK_CELLS = 1 << 21
_SIZES = (1000, 500, 200, 100, 50, 20, 10, 4, 1)


def map_blocks(
    function: Callable[..., Any],
    model: Any,
    rows: Rows,
    *arguments: Any,
    width: int,
    dtype: DTypeLike = np.float64,
    encode: Callable[[np.ndarray, np.ndarray], Any] = lambda block, out: np.copyto(out, block),
    seed: Seed | None = None,
    short_cut: bool = True,
) -> Any:
    """Gather ``function(model, encoded_block, *arguments)``, with a key last if there is a seed.

    The last block is padded, so a new number of rows compiles nothing. ``width`` is about how many
    numbers the function holds for a row. The ``short_cut`` for a few rows doubles the compilation.
    """
    size = next((size for size in _SIZES if size * width <= _BLOCK_CELLS), _SIZES[-1])
    model, padded = jax.device_put(model), aligned_zeros((size, rows.n_columns))
    outs: list[np.ndarray] = []
    for span, block in rows.blocks(size):
        encode(block, padded[: len(block)])
        keys = () if seed is None else (key_from((*seed, span.start)),)
        count = np.array(len(block)) if short_cut and size >= 10 else None
        result = _apply(function, model, jax.device_put(padded), count, *arguments, *keys)
        parts, tree = jax.tree.flatten(result)
        outs = outs or [np.empty((len(rows), *part.shape[1:]), dtype) for part in parts]
        for out, part in zip(outs, parts, strict=True):
            out[span] = np.asarray(part)[: len(block)]
    return jax.tree.unflatten(tree, outs)


def scaled_map(encoding: Any, function: Partial) -> Partial:
    """A function of standardised columns, as one of raw ones that compiled code can take."""
    return Partial(_scaled, np.float32(encoding.centre), np.float32(1 / encoding.scale), function)


def _scaled(centre: Array, gain: Array, function: Partial, values: Array) -> Array:
    return function((values - centre) * gain)


@eqx.filter_jit
def _apply(
    function: Callable[..., Array], model: Any, values: Array, count: Array | None, *more: Any
) -> Array:
    """A block that is mostly padding takes a short cut."""
    if count is None:
        return function(model, values, *more)
    few = len(values) // 10

    def short() -> Array:
        result = function(model, values[:few], *more)
        return jnp.pad(result, [(0, len(values) - few)] + [(0, 0)] * (result.ndim - 1))

    return jax.lax.cond(count <= few, short, lambda: function(model, values, *more))
