"""Planted couplings of 50-spin Ising models, learned back with default settings."""

import numpy as np
from scipy.special import expit

from reproductions.record import SEEDS, Record, timed
from reverie import BoltzmannMachine

N_SPINS = 50
N_CHAINS, BURN_IN, SPACING = 1000, 300, 30


def planted(graph, rng):
    """A spin glass at its critical temperature, or about three links of +-0.5 for each spin."""
    shape = N_SPINS, N_SPINS
    if graph == "dense":
        couplings = rng.normal(size=shape) / np.sqrt(N_SPINS)
    else:
        couplings = rng.choice([-0.5, 0.5], shape) * (rng.random(shape) < 3 / N_SPINS)
    couplings = np.triu(couplings, 1)
    return couplings + couplings.T, rng.normal(scale=0.1, size=N_SPINS)


def heat_bath(couplings, biases, n_rows, rng):
    """Samples that owe nothing to the sampler under test."""
    spins, rows = rng.choice([-1.0, 1.0], (N_SPINS, N_CHAINS)), []
    for sweep in range(BURN_IN + SPACING * n_rows // N_CHAINS):
        for at in range(N_SPINS):
            up = expit(2 * (biases[at] + couplings[at] @ spins))
            spins[at] = np.where(rng.random(N_CHAINS) < up, 1, -1)
        if sweep >= BURN_IN and sweep % SPACING == 0:
            rows.append(spins.T.copy())
    return np.concatenate(rows)


def recovery(graph, n_rows, seed):
    rng = np.random.default_rng(seed)
    couplings, biases = planted(graph, rng)
    X = heat_bath(couplings, biases, n_rows, rng)
    machine, seconds = timed(BoltzmannMachine(random_state=seed).fit, X)
    pairs = np.triu_indices(N_SPINS, 1)
    true, learned = couplings[pairs], machine.couplings_[pairs]
    return {
        "correlation": np.corrcoef(true, learned)[0, 1],
        "slope": true @ learned / (true @ true),
        "seconds": seconds,
    }


if __name__ == "__main__":
    record = Record(__doc__)
    for graph in ("dense", "sparse"):
        for n_rows in (10_000, 2000):
            for seed in SEEDS:
                record.measure(f"{graph} {n_rows} {seed}", recovery, graph, n_rows, seed)
