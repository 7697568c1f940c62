"""JAX random keys backed by a cheap counter hash.

Random bits are a large share of a Gibbs sweep. This generator spends three multiplications on a
word where Threefry spends twenty rounds, and it compiles faster. Its keys are ordinary JAX keys.
It is for simulation, not for secrets.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import define_prng_impl
from jaxtyping import ArrayLike

from reverie.arrays import Array

Key = Array
Seed = tuple[int, ...]
"""A path of integers that names a stream of keys on the host. Extend it to get another stream."""

_WORD = np.uint32


def scramble(counter: Any, first: ArrayLike, second: ArrayLike) -> Any:
    """Permute 32-bit words, by the constants of Wellons's ``triple32`` and two words of key."""
    x = counter + first
    x = (x ^ (x >> 17)) * _WORD(0xED5AD4BB)
    x = ((x ^ (x >> 11)) + second) * _WORD(0xAC4C1B51)
    x = (x ^ (x >> 15)) * _WORD(0x31848BAB)
    return x ^ (x >> 14)


def _count(shape: tuple[int, ...]) -> Array:
    return jax.lax.iota(_WORD, math.prod(shape)).reshape(shape)


def _derive(words: Array, counter: Array) -> Array:
    # The words swap roles, so that a child key is unrelated to its parent's random bits.
    child = scramble(counter, words[1], ~words[0])
    # Without the barrier XLA repeats a key's whole ancestry inside every loop that uses it.
    return jax.lax.optimization_barrier(child)


def _random_bits(words: Array, bit_width: int, shape: tuple[int, ...]) -> Array:
    if bit_width == 64:
        return jax.lax.bitcast_convert_type(_random_bits(words, 32, (*shape, 2)), jnp.uint64)
    return scramble(_count(shape), words[0], words[1]).astype(f"uint{bit_width}")


_GENERATOR = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: scramble(_count((2,)), seed.astype(_WORD), ~seed.astype(_WORD)),
    split=lambda words, shape: _derive(words, _count((*shape, 2))),
    # Counting down from the top keeps these children apart from those of `split`.
    fold_in=lambda words, data: _derive(words, ~(_count((2,)) + 2 * jnp.asarray(data, _WORD))),
    random_bits=_random_bits,
    name="reverie",
    tag="rvr",
)


def key_from(seed: Seed) -> Key:
    """The key that a seed names. Nothing is compiled."""
    words = np.random.SeedSequence((len(seed), *seed)).generate_state(2)
    return jax.random.wrap_key_data(jax.device_put(words), impl=_GENERATOR)


def row_keys(key: Key, values: Array, salted: ArrayLike = False) -> Key:
    """A key for each row that follows from its values, so that its result ignores the other rows.

    If ``salted``, it follows from the row's position too, and equal rows get different draws.
    """
    bits = jax.lax.bitcast_convert_type(jnp.where(values == values, values + 0.5, 1e9), jnp.uint32)
    sites, rows = (jnp.arange(n, dtype=jnp.uint32) for n in values.shape[::-1])
    hashes = scramble(bits, sites, ~sites).sum(-1, jnp.uint32) + jnp.where(salted, rows, 0)
    return jax.vmap(jax.random.fold_in, (None, 0))(key, hashes)
