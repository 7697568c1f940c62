"""Replicated softmax: the word counts of a document of known length."""

import math
from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.units.base import AbstractPlainUnits, Field, PerSite, State, smoothed
from reverie.units.categorical import running_sums

_TOKENS = 2048  # drawn at a time


class Multinomial(AbstractPlainUnits):
    """One site, that counts ``length`` draws from ``softmax(bias + field)``.

    Probabilities are of the words in one given order: there is no multinomial coefficient.
    """

    bias: Float[Array, " width"]
    length: Float[Array, "*batch 1"]

    def matching(self, mean: Array, variance: Array, n_rows: float) -> Self:
        total = max(mean.sum(), 1e-9)
        return replace(self, bias=np.log(smoothed(mean / total, n_rows * total, len(mean))))

    @property
    def n_sites(self) -> int:
        return 1

    def site_energy(self, x: State) -> PerSite:
        return self.site_sum(-self.bias * x)

    def site_log_normalizer(self, field: Field) -> PerSite:
        return self.length * jax.nn.logsumexp(self.bias + field, axis=-1, keepdims=True)

    def mean(self, field: Field) -> State:
        return self.length * jax.nn.softmax(self.bias + field)

    def sample(self, key: Key, field: Field) -> State:
        # The words of all rows are drawn as one list, so that a long row delays no other.
        total = self.bias + field
        logits = total.reshape(-1, total.shape[-1])
        edges = _edges(jnp.exp(logits - logits.max(-1, keepdims=True)))
        lengths = jnp.broadcast_to(self.length, (*total.shape[:-1], 1))
        ends = jnp.cumsum(lengths.ravel().astype(jnp.int32))

        def draw(index: Array, counts: Array) -> Array:
            tokens = index * _TOKENS + jnp.arange(_TOKENS, dtype=jnp.int32)
            rows = jnp.searchsorted(ends, tokens, side="right", method="scan_unrolled")
            marks = jax.random.uniform(jax.random.fold_in(key, index), rows.shape, total.dtype)
            words = _bisect(edges, jnp.minimum(rows, len(ends) - 1), marks)
            return counts.at[rows, jnp.minimum(words, len(self.bias) - 1)].add(1, mode="drop")

        counts = jax.lax.fori_loop(0, -(-ends[-1] // _TOKENS), draw, jnp.zeros_like(logits))
        return counts.reshape(total.shape)

    def site_sum(self, x: State) -> PerSite:
        return x.sum(-1, keepdims=True)

    def blend(self, base: Self, beta: Array) -> Self:
        return replace(super().blend(base, beta), length=self.length)

    def scaled(self, beta: float) -> Self:
        return replace(self, bias=beta * self.bias)

    def fitted_to(self, x: State) -> Self:
        return replace(self, length=self.site_sum(x))


def _edges(shares: Float[Array, "rows words"]) -> Float[Array, "rows padded"]:
    """The sum of the shares before each word, and at last of all: within runs, then over them."""
    n_rows, n_words = shares.shape
    run = 32
    runs = jnp.pad(shares, [(0, 0), (0, run - n_words % run)]).reshape(-1, run)
    within = running_sums(runs.T).T.reshape(n_rows, -1, run + 1)
    before = running_sums(within[..., -1].T).T
    return (before[:, :-1, None] + within[..., :-1]).reshape(n_rows, -1)


def _bisect(edges: Float[Array, "rows padded"], rows: Array, marks: Array) -> Array:
    """For each mark in [0, 1), the word of its row in whose share it falls."""
    marks, last = marks * edges[rows, -1], edges.shape[1] - 1

    def halve(index: Array, words: Array) -> Array:
        further = jnp.minimum(words + (1 << (n_bits - 1 - index)).astype(words.dtype), last)
        return jnp.where(
            edges.at[rows, further].get(mode="promise_in_bounds") <= marks, further, words
        )

    n_bits = math.ceil(math.log2(last + 1))
    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(n_bits), halve, jnp.zeros_like(rows))
