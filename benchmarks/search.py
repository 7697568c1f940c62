"""Two-stage search beside faiss's exhaustive one, over 2 million codes of 256 bits.

It holds 40 shifted and mirrored copies of each CIFAR-10 training image. Queries are test images.
"""

from functools import partial
from itertools import product

import faiss
import numpy as np

import reverie
from benchmarks.race import race
from reproductions.data import cifar
from reproductions.record import Record, timed

N_QUERIES = 2000


def copies(images):
    padded = np.pad(images, [(0, 0), (3, 3), (4, 4), (0, 0)], "reflect")
    for down, across, way in product(range(0, 7, 2), range(0, 9, 2), (1, -1)):
        yield padded[:, down : down + 32, across : across + 32][:, :, ::way]


def filled(images):
    index = reverie.HashIndex(
        reverie.SemanticHasher(256, random_state=0).fit(images), random_state=0
    )
    for each in copies(images):
        index.add(each)
    return index


def searching(record, n_at_once):
    """Queries per second. A result counts if it is as near as the exhaustive search's tenth."""
    index, seconds = record.model("two-million", lambda: filled(cifar(record.folder, "data")[0]))
    queries = index.hasher_.transform(cifar(record.folder, "test")[0][:N_QUERIES])
    flat, packed = faiss.IndexBinaryFlat(256), np.packbits(queries, axis=1)
    flat.add(np.packbits(index.codes_, axis=1))
    found, building = timed(index.search, queries, 10, two_stage=True)
    distances, ids = flat.search(packed, 10)

    def job(search, queries):
        batches = [queries[at : at + n_at_once] for at in range(0, len(queries), n_at_once)]
        return lambda: [search(each, 10) for each in batches], len(queries)

    counting = faiss.clone_binary_index(flat)
    counting.use_heap = False
    peers = {"faiss, heap": flat, "faiss, counting": counting}
    return {
        **race(
            job(partial(index.search, two_stage=True), queries),
            {name: job(each.search, packed[:200]) for name, each in peers.items()},
        ),
        "recall": (found.distances <= distances[:, -1:]).mean(),
        "recall of the same items": (found.ids[:, None] == ids[..., None]).any(2).mean(),
        "seconds to build": building,
        "seconds to hash": seconds,
    }


if __name__ == "__main__":
    record = Record(__doc__)
    record.measure("all queries at once", searching, record, N_QUERIES)
    record.measure("one at a time", searching, record, 1)
