"""The AIS interval against the exact log Z, on 20 trained models with 16 hidden units."""

import statistics

from reproductions.data import load
from reproductions.density import RECORDS
from reproductions.record import SEEDS, Record
from reverie import RBM

# Plain PCD leaves clustered models with lopsided modes, which are the hardest for AIS.
CLUSTERED = ["genomes", "planted", "blobs", "silhouettes"]
MODELS = [
    *((name, "auto") for name in [*RECORDS, *CLUSTERED]),
    *((name, "pcd") for name in [*CLUSTERED, "mushrooms", "pumsb_star"]),
]


def compare(X, method, seed):
    epochs = -(-200_000 // len(X))
    rbm = RBM(16, method=method, n_iter=epochs, random_state=seed).fit(X)
    exact, found = rbm.log_partition("exact").value, rbm.log_partition("ais")
    inside = found.lower <= exact <= found.upper
    return {"inside": inside, "width": found.upper - found.lower, "error": found.value - exact}


if __name__ == "__main__":
    record = Record(__doc__)
    for seed in SEEDS:
        rows = [
            record.measure(
                f"{seed} {name} {method}", compare, load(record.folder, name)[0], method, seed
            )
            for name, method in MODELS
        ]
        if None not in rows:
            print(
                f"Seed {seed}: {sum(row['inside'] for row in rows)} of {len(rows)} inside, "
                f"median width {statistics.median(row['width'] for row in rows):.2f}, "
                f"largest error {max(abs(row['error']) for row in rows):.3f}"
            )
