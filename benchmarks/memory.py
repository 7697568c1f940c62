"""Peak memory of a default fit beyond its input, for ever more rows. Needs Linux."""

import subprocess
import sys

from reproductions.record import Record

SCRIPT = """
import resource, sys
import numpy as np
import reverie

X = np.empty((int(sys.argv[1]), 784), np.float32)
for start in range(0, len(X), 1000):
    X[start : start + 1000] = np.random.default_rng(start).random((1000, 784)) < 0.13
reverie.RBM(500, max_time=10, random_state=0).fit(X)
print(X.nbytes, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def megabytes(n_rows):
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, str(n_rows)])
    data, peak = (int(word) / 1e6 for word in output.split())
    return {"input": data, "beyond": peak - data}


if __name__ == "__main__":
    record = Record(__doc__)
    for n_rows in (30_000, 300_000, 1_000_000):
        record.measure(f"{n_rows} rows", megabytes, n_rows)
