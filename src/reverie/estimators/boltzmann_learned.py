"""What a fitted Boltzmann machine keeps, and how it takes rows with unknown units."""

from dataclasses import replace
from typing import Any

import numpy as np

from reverie.encoding.rows import Rows
from reverie.estimators.blocks import map_blocks
from reverie.estimators.learned import Learned
from reverie.estimators.rbm_parameters import single
from reverie.keys import Seed, key_from
from reverie.likelihood.pairwise import N_CHAINS, Completion, annealed, enumerated
from reverie.sampling.atlas import Atlas
from reverie.sampling.equilibrium import AtlasSampler
from reverie.sampling.pairwise import Pairwise
from reverie.sampling.paths import PairwisePath
from reverie.units import Bernoulli

MOST_ENUMERATED = 13
_BLOCK_CELLS = 1 << 18


class PairwiseLearned(Learned):
    """Its atlas has no chains, whose states could be rows of the data, but only local minima."""

    def located(self, model: Any) -> tuple[Any, Atlas]:
        rates, n_rows = np.full(self.encoding.n_columns, 0.5), 100.0
        if self.moments is not None:
            rates, _, n_rows = self.moments
        base = model.units.matching(np.concatenate([rates, self.activity]), None, n_rows)
        return PairwisePath.to(model, single(base)), self.atlas

    def values(self, block: np.ndarray) -> np.ndarray:
        return with_hidden(self.encoding.encode(block), len(self.activity))

    def sampler(
        self, seed: Seed, model: Any, given: np.ndarray | None = None, temperature: float = 1.0
    ) -> AtlasSampler:
        """The ``given`` units are cut loose, and what is drawn for them means nothing."""
        path, atlas = self.located(model)
        couplings, bias = model.couplings, model.units.bias
        if given is not None:
            free = np.isnan(given)
            bias = np.where(free, bias + couplings @ np.nan_to_num(given), path.base_hidden.bias)
            couplings = couplings * np.outer(free, free)
        target = single(Pairwise(Bernoulli(bias / temperature), couplings / temperature))
        return AtlasSampler(seed, replace(path, model=target), atlas)


def with_hidden(values: np.ndarray, n_hidden: int) -> np.ndarray:
    """Values of all the units, with NaN for the hidden ones."""
    return np.pad(values, [(0, 0), (0, n_hidden)], constant_values=np.nan)


def completions(
    seed: Seed, path: PairwisePath, values: np.ndarray, salted: bool = False
) -> Completion:
    """Exact for rows with few NaN. Equal rows get different draws only if ``salted``."""
    counts, n_units = np.isnan(values).sum(1), values.shape[1]
    out = Completion(np.empty(len(values)), np.empty_like(values), np.empty_like(values))
    chances = np.random.default_rng(seed).random(len(values))

    def put(which: np.ndarray, found: Completion) -> None:
        for whole, part in zip(out, found, strict=True):
            whole[which] = part

    for count in np.unique(counts[counts <= MOST_ENUMERATED]):
        rows = np.flatnonzero(counts == count)
        size = max(_BLOCK_CELLS >> int(count), 64)
        for which in np.split(rows, range(size, len(rows), size)):
            put(which, enumerated(path.model, values[which], chances[which]))
    # Counts are rounded up to powers of two, so that few shapes are compiled.
    widths = np.minimum(2 ** np.ceil(np.log2(counts.clip(1))), n_units).astype(int)
    for most in np.unique(widths[counts > MOST_ENUMERATED]).tolist():
        which = np.flatnonzero((counts > MOST_ENUMERATED) & (widths == most))
        more = (most, np.array(salted)) + (() if salted else (key_from(seed),))
        found = map_blocks(
            annealed,
            path,
            Rows(values[which]),
            *more,
            width=max(most * max(most, 64 * N_CHAINS), n_units),
            dtype=np.float32,
            seed=(*seed, most) if salted else None,
            short_cut=False,
        )
        put(which, found)
    return out
