"""Applying compiled functions to any number of rows, in blocks of one shape."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import DTypeLike

from reverie.arrays import Array
from reverie.estimators.rows import Rows
from reverie.keys import Seed, key_from
from reverie.training.loop import aligned_zeros

_BLOCK_CELLS = 1 << 21
_SIZES = (1000, 500, 200, 100, 50, 20, 10)


def map_blocks(
    function: Callable[..., Array],
    model: Any,
    rows: Rows,
    *arguments: Any,
    width: int,
    dtype: DTypeLike = np.float64,
    encode: Callable[[np.ndarray, np.ndarray], Any] = lambda block, out: np.copyto(out, block),
    seed: Seed | None = None,
) -> np.ndarray:
    """Gather ``function(model, encoded_block, *arguments)``, with a key last if there is a seed.

    The last block is padded, so a new number of rows compiles nothing. ``width`` is about how many
    numbers the function holds for a row.
    """
    size = next((size for size in _SIZES if size * width <= _BLOCK_CELLS), _SIZES[-1])
    model, padded = jax.device_put(model), aligned_zeros((size, rows.n_columns))
    out: Any = None
    for span, block in rows.blocks(size):
        encode(block, padded[: len(block)])
        keys = () if seed is None else (key_from((*seed, span.start)),)
        values, count = jax.device_put(padded), np.array(len(block))
        result = np.asarray(_apply(function, model, values, count, *arguments, *keys))
        if out is None:
            out = np.empty((len(rows), *result.shape[1:]), dtype)
        out[span] = result[: len(block)]
    return out


@eqx.filter_jit
def _apply(
    function: Callable[..., Array], model: Any, values: Array, count: Array, *more: Any
) -> Array:
    """A block that is mostly padding takes a short cut."""
    few = len(values) // 10

    def short() -> Array:
        result = function(model, values[:few], *more)
        return jnp.pad(result, [(0, len(values) - few)] + [(0, 0)] * (result.ndim - 1))

    return jax.lax.cond(count <= few, short, lambda: function(model, values, *more))
