"""Several kinds of unit in one layer."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import NDArray

from reverie.arrays import Array
from reverie.keys import Key
from reverie.units.base import AbstractPlainUnits, Field, PerSite, State


class SideBySide(AbstractPlainUnits):
    """The sites of each part in turn. States and fields are the parts' own, end to end."""

    parts: tuple[AbstractPlainUnits, ...]

    def __init__(self, parts: tuple[AbstractPlainUnits, ...]) -> None:
        self.parts = parts

    @property  # type: ignore[misc]
    def bias(self) -> Array:
        return _joined(part.bias for part in self.parts)

    @property
    def n_sites(self) -> int:
        return sum(part.n_sites for part in self.parts)

    @property
    def n_values(self) -> NDArray[np.float64]:
        return _joined(part.n_values for part in self.parts)

    def matching(self, mean: Array, variance: Array, n_rows: float) -> Self:
        triples = zip(self._by_entry(mean), self._by_entry(variance), strict=True)
        return self._of(part.matching(m, v, n_rows) for (part, m), (_, v) in triples)

    def site_energy(self, x: State) -> PerSite:
        return _joined(part.site_energy(own) for part, own in self._by_entry(x))

    def site_log_normalizer(self, field: Field) -> PerSite:
        return _joined(part.site_log_normalizer(own) for part, own in self._by_entry(field))

    def mean(self, field: Field) -> State:
        return _joined(part.mean(own) for part, own in self._by_entry(field))

    def sample(self, key: Key, field: Field) -> State:
        keyed = zip(jax.random.split(key, len(self.parts)), self._by_entry(field), strict=True)
        return _joined(part.sample(key, own) for key, (part, own) in keyed)

    def proposal(self, field: Field) -> tuple[Self, Field]:
        parts, fields = zip(
            *(part.proposal(own) for part, own in self._by_entry(field)), strict=True
        )
        return self._of(parts), _joined(fields)

    def embed(self, values: PerSite) -> State:
        return _joined(part.embed(own) for part, own in self._by_site(values))

    def values(self, x: State) -> PerSite:
        return _joined(part.values(own) for part, own in self._by_entry(x))

    def spell(self, letters: PerSite) -> State:
        return _joined(part.spell(own) for part, own in self._by_site(letters))

    def site_sum(self, x: State) -> PerSite:
        return _joined(part.site_sum(own) for part, own in self._by_entry(x))

    def spread(self, x: PerSite) -> State:
        return _joined(part.spread(own) for part, own in self._by_site(x))

    def shifted(self, field: Field) -> Self:
        return self._of(part.shifted(own) for part, own in self._by_entry(field))

    def blend(self, base: Self, beta: Array) -> Self:
        return self._of(a.blend(b, beta) for a, b in zip(self.parts, base.parts, strict=True))

    def scaled(self, beta: float) -> Self:
        return self._of(part.scaled(beta) for part in self.parts)

    def updated(self, update: Self) -> Self:
        return self._of(a.updated(b) for a, b in zip(self.parts, update.parts, strict=True))

    def _of(self, parts: Iterable[AbstractPlainUnits]) -> Self:
        return replace(self, parts=tuple(parts))

    def _by_entry(self, x: State) -> list[tuple[AbstractPlainUnits, State]]:
        return self._cut(x, lambda part: len(part.bias))

    def _by_site(self, x: PerSite) -> list[tuple[AbstractPlainUnits, PerSite]]:
        return self._cut(x, lambda part: part.n_sites)

    def _cut(self, x: Array, length: Callable[[AbstractPlainUnits], int]) -> list[Any]:
        spans = pairwise(accumulate(map(length, self.parts), initial=0))
        return [(part, x[..., a:b]) for part, (a, b) in zip(self.parts, spans, strict=True)]


def _joined(pieces: Iterable[Array]) -> Array:
    first, *rest = pieces
    return first.__array_namespace__().concat([first, *rest], axis=-1)
