"""Applying compiled functions to any number of rows, in blocks of one shape."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import DTypeLike

from reverie.estimators.rows import Rows
from reverie.training.loop import aligned_zeros

_BLOCK_CELLS = 1 << 21
_MOST_ROWS = 500


def map_blocks(
    function: Callable[[int, jax.Array], jax.Array],
    rows: Rows,
    encode: Callable[[np.ndarray, np.ndarray], Any],
    width: int,
    dtype: DTypeLike,
) -> np.ndarray:
    """Gather ``function(first_row, encoded_block)`` over the rows.

    The last block is padded, so a new number of rows compiles nothing. ``width`` is the most
    numbers that the function holds for a row.
    """
    size = int(np.clip(_BLOCK_CELLS // width, 8, _MOST_ROWS))
    out: Any = None
    for span, block in rows.blocks(size):
        padded = aligned_zeros((size, rows.n_columns))
        encode(block, padded[: len(block)])
        result = np.asarray(function(span.start, jax.device_put(padded)))
        if out is None:
            out = np.empty((len(rows), *result.shape[1:]), dtype)
        out[span] = result[: len(block)]
    return out
