"""Sites that each hold one of several letters."""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from reverie.keys import Key
from reverie.units.base import AbstractPlainUnits, Field, PerSite, State, smoothed, uniform


class Categorical(AbstractPlainUnits):
    """One-hot sites, with ``p(letter | field) = softmax(bias + field)`` at each.

    A state runs over all sites for the first letter, then for the second, and so on, so that
    work across letters is vectorised along the sites.
    """

    bias: Float[Array, " width"]
    n_letters: int = eqx.field(static=True)

    @classmethod
    def matching(cls, mean: Array, variance: Array, n_rows: float, n_sites: int) -> Self:
        n_letters = mean.shape[-1] // n_sites
        return cls(mean.__array_namespace__().log(smoothed(mean, n_rows, n_letters)), n_letters)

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
        # One uniform for each site costs far less than one Gumbel for each letter.
        logits = self._by_letter(self.bias + field)
        cumulative = jnp.cumsum(jnp.exp(logits - logits.max(-2, keepdims=True)), axis=-2)
        total = cumulative[..., -1:, :]
        passed = cumulative[..., :-1, :] <= uniform(key, total) * total
        return self.embed(passed.astype(field.dtype).sum(-2))

    def embed(self, values: PerSite) -> State:
        xp = values.__array_namespace__()
        letters = xp.arange(self.n_letters, dtype=values.dtype)[:, None]
        return _flat((values[..., None, :] == letters).astype(values.dtype))

    def values(self, x: State) -> PerSite:
        return self._by_letter(x).argmax(-2).astype(x.dtype)

    def site_sum(self, x: State) -> PerSite:
        return self._by_letter(x).sum(-2)

    def spread(self, x: PerSite) -> State:
        return jnp.tile(x, self.n_letters)

    def _by_letter(self, x: Array) -> Float[Array, "*batch letters sites"]:
        return x.reshape(*x.shape[:-1], self.n_letters, self.n_sites)


def _flat(x: Float[Array, "*batch letters sites"]) -> State:
    return x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1])
