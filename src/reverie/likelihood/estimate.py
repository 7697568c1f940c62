"""Choosing how to find log Z."""

from reverie.keys import Seed
from reverie.likelihood.ais import AtlasAnnealer
from reverie.likelihood.bounds import LogPartition
from reverie.likelihood.exact import enumeration_cost, exact_log_partition
from reverie.sampling.atlas import Atlas
from reverie.sampling.paths import AbstractUnitsPath

EXACT_WORK = 1 << 34
"""Enumerate while states times units stay under this: 24 binary units beside 1,000 others."""


def log_partition(
    seed: Seed,
    path: AbstractUnitsPath,
    atlas: Atlas,
    method: str = "auto",
    n_chains: int | None = None,
    n_temperatures: int | None = None,
    exact_work: float = EXACT_WORK,
) -> LogPartition:
    """Log Z of the path's model: exact if that is asked for or cheap, else by AIS."""
    if method == "exact" or (method == "auto" and enumeration_cost(path.model) <= exact_work):
        return LogPartition.exact(exact_log_partition(path.model))
    return AtlasAnnealer(seed, path, atlas, n_chains).log_partition(n_temperatures)
