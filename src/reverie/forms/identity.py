"""Weights that let each family of near-identical sequences count once."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from reverie.arrays import Array, full_precision

_BLOCK = 512
_BITS = 5  # of a letter


def identity_weights(codes: np.ndarray, identity: float) -> NDArray[np.float64]:
    """One over the number of sequences, itself included, that agree with each at more than a
    share ``identity`` of the sites. Memory grows with the sequences, and not with their pairs."""
    letters = np.where(codes == codes, codes, 2**_BITS - 1).astype(np.uint8)
    limit = np.uint32(max(math.ceil(round((1 - identity) * codes.shape[1], 6)), 1))
    letters = np.pad(letters, [(0, 0), (0, -letters.shape[1] % 32)])
    planes = [np.packbits(letters & (1 << bit), axis=1) for bit in range(_BITS)]
    packed = np.ascontiguousarray(np.stack(planes, axis=1))
    whole = packed.reshape(len(packed), -1).view(f"V{packed[0].size}").ravel()
    _, first, kind_of, n_copies = np.unique(whole, True, True, True)

    spare = -len(first) % _BLOCK
    words = np.pad(packed[first].view(np.uint32), [(0, spare), (0, 0), (0, 0)])
    blocks = [
        jnp.asarray(each.transpose(2, 1, 0)) for each in np.split(words, len(words) // _BLOCK)
    ]
    copies = np.pad(n_copies, (0, spare)).astype(np.float32).reshape(-1, _BLOCK)
    counts = np.zeros(copies.shape)
    for i, block in enumerate(blocks):
        pairs = [_near(block, blocks[j], copies[i], copies[j], limit) for j in range(i + 1)]
        rows, columns = np.stack(jax.device_get(pairs), axis=1)
        counts[i] += rows.sum(0)
        counts[:i] += columns[:i]
    return 1 / counts.ravel()[kind_of]


@jax.jit
def _near(one: Array, other: Array, ones: Array, others: Array, limit: Array) -> Array:
    """The neighbours that each of two blocks has in the other. A word holds a bit of 32 sites."""

    def compare(word: Array, distances: Array) -> Array:
        differ = jnp.zeros_like(distances)
        for bit in range(_BITS):
            differ |= one[word, bit][:, None] ^ other[word, bit][None]
        return distances + jax.lax.population_count(differ)

    start = jnp.zeros((_BLOCK, _BLOCK), jnp.uint32)
    near = (jax.lax.fori_loop(0, len(one), compare, start) < limit).astype(jnp.float32)
    highest = full_precision()
    return jnp.stack(
        [jnp.dot(near, others, precision=highest), jnp.dot(ones, near, precision=highest)]
    )
