"""Choosing rows to hold out, so that no row has a twin or a relative on the other side."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reverie.keys import Seed
from reverie.training.batches import Batches, Indices

_PROBE_ROWS = 20_000
_MOST_HELD = 2_000
_FEWEST_FAMILIES = 10
_N_SURVEYED = 100
_BLOCK_CELLS = 1 << 20

Hashes = NDArray[np.uint64]


class Split(NamedTuple):
    """Rows to leave out of training, and a weighted sample of rows to judge the model on.

    A row with many copies cannot be held out without changing the distribution, so it stays
    in training. It is watched all the same, lest the model be judged on rare rows alone.
    """

    held_out: Indices
    watched: Indices
    weights: NDArray[np.float64]


def split(seed: Seed, batches: Batches, groups: Indices | None = None) -> Split:
    """Hold out about a tenth of the rows, in whole families of equal rows and shared groups."""
    rng = np.random.default_rng(seed)
    family_of = _content_hash(rng, batches)
    if groups is not None:
        family_of = _joined(_everywhere(family_of, batches), groups).__getitem__
    probe = batches.draw(0, min(batches.n_rows, _PROBE_ROWS))  # in proportion to the weights
    families, first, member_of, counts = np.unique(
        _everywhere(family_of, batches, probe), True, True, True
    )
    wanted = min(len(probe) * (0.2 if len(probe) < 200 else 0.1), _MOST_HELD)
    if groups is None:
        too_large = counts > _most_copies(counts, batches.rows(probe[first[:_N_SURVEYED]]))
    else:
        too_large = counts > len(probe) / 2
    candidates = rng.permutation(np.flatnonzero(~too_large))
    chosen = np.zeros(len(families), bool)
    if len(candidates) >= (_FEWEST_FAMILIES if groups is None else 2):
        sizes = np.cumsum(counts[candidates])
        n_chosen = np.searchsorted(sizes, min(wanted, sizes[-1] / 5), "right")
        chosen[candidates[: max(1, n_chosen)]] = True
    if not chosen.any():
        watched = probe[:_MOST_HELD]
        return Split(np.empty(0, np.int64), watched, np.full(len(watched), 1 / len(watched)))

    rare = probe[chosen[member_of]][:_MOST_HELD]
    common = first[too_large] if groups is None else first[:0]
    shares = counts[member_of[common]] / len(probe)
    weights = np.concatenate([np.full(len(rare), (1 - shares.sum()) / len(rare)), shares])
    held_out = [rows[np.isin(family_of(rows), families[chosen])] for rows in _blocks(batches)]
    return Split(np.concatenate(held_out), np.concatenate([rare, probe[common]]), weights)


def _most_copies(counts: Indices, distinct: np.ndarray) -> float:
    """The most copies that a row can have and still count as one observation.

    Equal rows are copies if there are many kinds of row, and far more that could have been.
    Otherwise they are patterns that really recur, and that new data will hold too.
    """
    n_values = 1 + (np.diff(np.sort(distinct, axis=0), axis=0) != 0).sum(0)
    roomy = len(counts) >= 30 and np.log(n_values).sum() > np.log(len(counts)) + 10
    return 3 * float(np.median(counts)) if roomy else 3


def _content_hash(rng: np.random.Generator, batches: Batches) -> Callable[[Indices], Hashes]:
    multipliers = rng.integers(1 << 64, size=batches.n_columns, dtype=np.uint64) | np.uint64(1)

    def content_hash(rows: Indices) -> Hashes:
        values = batches.rows(rows) + np.float32(0)  # the sum turns -0.0 into 0.0
        return values.view(np.uint32).astype(np.uint64) @ multipliers

    return content_hash


def _blocks(batches: Batches, rows: Indices | None = None) -> "map[Indices]":
    size, stop = (
        max(1, _BLOCK_CELLS // batches.n_columns),
        batches.n_rows if rows is None else len(rows),
    )

    def block(start: int) -> Indices:
        positions = np.arange(start, min(start + size, stop))
        return positions if rows is None else rows[positions]

    return map(block, range(0, stop, size))


def _everywhere(
    family_of: Callable[[Indices], Hashes], batches: Batches, rows: Indices | None = None
) -> Hashes:
    return np.concatenate([family_of(block) for block in _blocks(batches, rows)])


def _joined(hashes: Hashes, groups: Indices) -> Hashes:
    """Families in which groups that share a row are one.

    If shared rows chain most groups together, as they do when few distinct rows are possible,
    equal rows are coincidences and not copies, and the groups alone are the families.
    """
    from scipy.sparse import coo_array, csgraph

    n_groups, contents = groups.max() + 1, np.unique(hashes, return_inverse=True)[1]
    n_nodes = n_groups + contents.max() + 1
    links = coo_array((np.ones(len(groups), bool), (groups, n_groups + contents)), (n_nodes,) * 2)
    families = csgraph.connected_components(links, directed=False)[1][groups]
    return (groups if np.bincount(families).max() > len(groups) / 2 else families).astype(np.uint64)
