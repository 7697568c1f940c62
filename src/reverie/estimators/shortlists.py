"""The two-stage search: a short address gives a shortlist, which the whole codes rank.

A ball of addresses that holds most of a query's neighbours has about 100,000 of them, nearly all
empty. So the addresses that occur are grouped into cells, each of which lies together in memory.
"""

import math
from typing import Any

import numpy as np

from reverie.estimators.layers import quantiser
from reverie.io.extras import require

ADDRESS_BITS = 28
_ROWS_PER_CELL = 40  # from which the cells are learned
_N_TRIED = 200
_TRIED_RANKS = range(50, 100)  # nearer ones may be copies, which a new query would not have
_RECALL = 0.92
_LEAST_SHARE = 0.01
_CHUNK_CELLS = 1 << 22


class Shortlists:
    """Over the codes in a flat faiss index, with which it keeps up."""

    def __init__(self, flat: Any, seed: int) -> None:
        self._faiss = faiss = require("faiss", "search")
        rng, self.n_learned = np.random.default_rng(seed), flat.ntotal
        n_cells = max(min(int(1.5 * flat.ntotal**0.5), flat.ntotal // _ROWS_PER_CELL), 1)
        chosen = rng.choice(flat.ntotal, min(_ROWS_PER_CELL * n_cells, flat.ntotal), replace=False)
        sample = flat.reconstruct_n()[chosen]
        bits = np.unpackbits(sample[:10_000], axis=1).astype(np.float32)
        onto = quantiser(bits, ADDRESS_BITS, rng)
        every_byte = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
        self._table = np.vstack(every_byte @ onto.weights.T.reshape(-1, 8, ADDRESS_BITS))
        self._offset = onto.weights @ onto.offset
        fields = self._fields(sample)
        means = faiss.Kmeans(
            fields.shape[1], n_cells, niter=6, seed=seed, min_points_per_centroid=1
        )
        means.train(np.sign(fields))
        # Cells are compared with a query's address before that is rounded, and so at its scale.
        self._cells, self._scale = means.index, 1 / max(abs(fields).mean(), 1e-9)
        unused = faiss.IndexBinaryFlat(flat.d)
        unused.add(sample[:n_cells])
        self._lists = faiss.IndexBinaryIVF(unused, flat.d, n_cells)
        self._n_probes = max(self._needed(flat, sample[:_N_TRIED]), _LEAST_SHARE * n_cells)

    def search(
        self, flat: Any, queries: np.ndarray, k: int, effort: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Distances and ids. A query whose shortlist is too short is searched exhaustively."""
        self._catch_up(flat)
        self._lists.nprobe = n_probes = math.ceil(min(effort * self._n_probes, self._lists.nlist))
        distances, ids = self._lists.search_preassigned(
            queries, k, self._nearest_cells(queries, n_probes), None
        )
        if (short := ids[:, -1] < 0).any():
            distances[short], ids[short] = flat.search(queries[short], k)
        return distances, ids

    def _fields(self, codes: np.ndarray) -> np.ndarray:
        """Their signs are the addresses. They are summed from a table, a row for each byte, since
        the threads of a dense product would go on spinning and halve faiss's speed."""
        rows = codes + np.arange(0, len(self._table), 256, dtype=np.int32)
        parts = (rows[at : at + 256].T for at in range(0, max(len(rows), 1), 256))
        return np.vstack([self._table.take(part, 0).sum(0) for part in parts]) - self._offset

    def _cells_of(self, codes: np.ndarray) -> np.ndarray:
        return self._cells.search(np.sign(self._fields(codes)), 1)[1].ravel()

    def _nearest_cells(self, queries: np.ndarray, n_cells: int) -> np.ndarray:
        return self._cells.search(self._scale * self._fields(queries), n_cells)[1]

    def _catch_up(self, flat: Any) -> None:
        pointer = self._faiss.swig_ptr
        while (start := self._lists.ntotal) < flat.ntotal:
            codes = flat.reconstruct_n(start, min(_CHUNK_CELLS // flat.d, flat.ntotal - start))
            cells = self._cells_of(codes)
            self._lists.add_core(len(codes), pointer(codes), None, pointer(cells))

    def _needed(self, flat: Any, queries: np.ndarray) -> float:
        """How many cells hold most of the neighbours of some codes."""
        if flat.ntotal < _TRIED_RANKS.stop:
            return self._lists.nlist
        ids = flat.search(queries, _TRIED_RANKS.stop)[1][:, _TRIED_RANKS]
        cells = self._cells_of(flat.reconstruct_n()[ids.ravel()]).reshape(ids.shape)
        ranks = self._nearest_cells(queries, self._lists.nlist).argsort(1)
        return 1 + float(np.quantile(np.take_along_axis(ranks, cells, 1), _RECALL))
