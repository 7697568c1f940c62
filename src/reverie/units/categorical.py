"""Sites that each hold one of several letters."""

from dataclasses import replace
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from reverie.arrays import Array, full_precision
from reverie.keys import Key
from reverie.units.base import AbstractPlainUnits, Field, PerSite, State, smoothed, uniform

IMPOSSIBLE = -1e6
"""The bias of the letters that pad a short alphabet. They come last, and have no weights."""


class Categorical(AbstractPlainUnits):
    """One-hot sites, with ``p(letter | field) = softmax(bias + field)`` at each.

    A state runs over all sites for the first letter, then for the second, and so on, so that
    work across letters is vectorised along the sites.
    """

    bias: Float[Array, " width"]
    n_letters: int = eqx.field(static=True)

    def matching(self, mean: Array, variance: Array, n_rows: float) -> Self:
        bias = np.log(smoothed(mean, n_rows, self.n_letters))
        return replace(self, bias=np.where(self._possible, bias, IMPOSSIBLE))

    @property
    def n_values(self) -> NDArray[np.float64]:
        return self.site_sum(1.0 * self._possible)

    @property
    def _possible(self) -> Array:
        return self.bias > IMPOSSIBLE / 2

    @property
    def n_sites(self) -> int:
        return self.bias.shape[-1] // self.n_letters

    def site_energy(self, x: State) -> PerSite:
        return self.site_sum(-self.bias * x)

    def site_log_normalizer(self, field: Field) -> PerSite:
        return jax.nn.logsumexp(self._by_letter(self.bias + field), axis=-2)

    def mean(self, field: Field) -> State:
        return _flat(jax.nn.softmax(self._by_letter(self.bias + field), axis=-2))

    def sample(self, key: Key, field: Field) -> State:
        # One uniform for each site costs far less than one Gumbel for each letter. With the rows
        # last, each letter is one long vector, and XLA folds both transposes into its products.
        total = self.bias + field
        logits = total.reshape(-1, total.shape[-1]).T.reshape(self.n_letters, -1)
        edges = running_sums(jnp.exp(logits - logits.max(0)))
        mark = jax.lax.optimization_barrier(uniform(key, edges[-1]) * edges[-1])
        chosen = (edges[:-1] <= mark) & (mark < edges[1:])
        return chosen.astype(total.dtype).reshape(total.shape[-1], -1).T.reshape(total.shape)

    def embed(self, values: PerSite) -> State:
        xp = values.__array_namespace__()
        letters = xp.arange(self.n_letters, dtype=values.dtype)[:, None]
        # A value between two letters is shared between them.
        return _flat(xp.maximum(1 - abs(values[..., None, :] - letters), 0))

    def values(self, x: State) -> PerSite:
        return self._by_letter(x).argmax(-2).astype(x.dtype)

    def scaled(self, beta: float) -> Self:
        return replace(self, bias=np.where(self._possible, beta * self.bias, IMPOSSIBLE))

    def site_sum(self, x: State) -> PerSite:
        return self._by_letter(x).sum(-2)

    def spread(self, x: PerSite) -> State:
        return x.__array_namespace__().tile(x, self.n_letters)

    def _by_letter(self, x: Array) -> Float[Array, "*batch letters sites"]:
        return x.reshape(*x.shape[:-1], self.n_letters, self.n_sites)


def _flat(x: Float[Array, "*batch letters sites"]) -> State:
    return x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1])


def running_sums(x: Float[Array, "letters n"]) -> Float[Array, "letters+1 n"]:
    """Cumulative sums from zero. For a short alphabet, a product is many times faster."""
    if len(x) > 256:
        return jax.lax.cummax(jnp.cumulative_sum(x, axis=0, include_initial=True))
    below = np.tri(len(x) + 1, len(x), -1, x.dtype)
    return jnp.matmul(below, x, precision=full_precision())
