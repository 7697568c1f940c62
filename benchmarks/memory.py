"""Peak memory of default fits: for ever more rows, and for two large inputs. Needs Linux."""

import subprocess
import sys

from reproductions.record import Record, timed

SCRIPT = """
import resource
import numpy as np, scipy.sparse
import reverie

rng = np.random.default_rng(0)
{}
print(n_bytes, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
DENSE = """
X = np.empty(({}, 784), np.float32)
for start in range(0, len(X), 1000):
    X[start : start + 1000] = rng.random((1000, 784)) < 0.13
reverie.RBM(500, max_time=10, random_state=0).fit(X)
n_bytes = X.nbytes
"""
ALIGNMENT = """
codes = rng.integers(21, size=(500, 300), dtype=np.int8)[rng.integers(500, size=100_000)]
for block in np.split(codes, 100):
    np.copyto(block, rng.integers(21, size=block.shape), "unsafe", rng.random(block.shape) < 0.1)
reverie.RBM(random_state=0).fit(reverie.Alignment.from_codes(codes, "ACDEFGHIKLMNPQRSTVWY-"))
n_bytes = codes.nbytes
"""
SPARSE = """
rows = np.arange(100_000).repeat(60)
words = (rng.zipf(1.3, len(rows)) + 200 * (rows % 100)) % 20_000
X = scipy.sparse.csr_array((np.ones(len(rows), np.float32), (rows, words)))
reverie.RBM(random_state=0).fit(X)
n_bytes = X.data.nbytes + X.indices.nbytes
"""


def megabytes(job):
    output, seconds = timed(subprocess.check_output, [sys.executable, "-c", SCRIPT.format(job)])
    data, peak = (int(word) / 1e6 for word in output.split())
    return {"input": data, "beyond": peak - data, "seconds": seconds}


if __name__ == "__main__":
    record = Record(__doc__)
    for n_rows in (30_000, 300_000, 1_000_000):
        record.measure(f"{n_rows} rows", megabytes, DENSE.format(n_rows))
    record.measure("alignment", megabytes, ALIGNMENT)
    record.measure("sparse", megabytes, SPARSE)
