"""The capacity of the Hebbian rule, and ten MNIST digits recalled with default settings."""

import warnings

import numpy as np
from matplotlib import colormaps

import reverie
from reproductions.data import grey_mnist
from reproductions.pictures import save
from reproductions.record import SEEDS, Record
from reverie import HopfieldNetwork
from reverie.plot.couplings import recall

PUBLISHED = 0.138
LOADS = np.arange(10, 23) / 100
N_NETWORKS = {250: 16, 500: 8, 1000: 4, 2000: 2, 4000: 1}
N_PROBES = 25  # for each network
FLIPPED, N_TRIALS = 0.15, 100


def retrieved(n_units, load, seed):
    """The share of stored patterns from which recall ends at an overlap above 0.9."""
    rng = np.random.default_rng([n_units, round(1000 * load), seed])
    patterns = rng.choice([-1, 1], (round(load * n_units), n_units))
    with warnings.catch_warnings(action="ignore"):  # overloading it is the point
        network = HopfieldNetwork("hebbian", random_state=seed).fit(patterns)
    probes = patterns[:N_PROBES]
    return np.mean((network.recall(probes) * probes).mean(1) > 0.9)


def curve(n_units):
    """The share at each load, up to the first at which it is 0, and where it falls through 1/2."""
    shares = []
    for load in LOADS:
        seeds = range(N_NETWORKS[n_units])
        shares.append(float(np.mean([retrieved(n_units, load, seed) for seed in seeds])))
        if not shares[-1]:
            break
    at = int(np.argmax(np.array(shares) < 0.5))
    transition = np.interp(0.5, [shares[at], shares[at - 1]], LOADS[[at, at - 1]])
    return {"transition": transition, "shares": shares}


def limit(curves):
    """Of infinitely many units, by a straight line through the transitions against N**-0.5."""
    transitions = [each["transition"] for each in curves.values()]
    line, covariance = np.polyfit(np.array(list(curves)) ** -0.5, transitions, 1, cov=True)
    save("capacity.png", (6, 3.4), lambda ax: draw(curves, ax))
    return {"transition": line[1], "error": covariance[1, 1] ** 0.5}


def draw(curves, ax):
    colours = colormaps["Blues"](np.linspace(0.35, 1, len(curves)))
    for (n_units, each), colour in zip(curves.items(), colours, strict=True):
        shares = each["shares"]
        ax.plot(LOADS[: len(shares)], shares, ".-", color=colour, label=f"N = {n_units:,}")
    ax.axvline(PUBLISHED, color="#d6604d", linestyle="--", label=f"N = ∞: {PUBLISHED}")
    ax.set(xlabel="patterns per unit", ylabel="share of patterns retrieved")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="lower left", handlelength=1.4)


def digits(folder, seed, **settings):
    """One test image of each digit, and how many noisy copies come back without a wrong pixel."""
    rng, images = np.random.default_rng(seed), grey_mnist(folder, "t10k")
    labels = reverie.read(folder / "mnist/t10k-labels-idx1-ubyte.gz").ravel()
    chosen = images[[rng.choice(np.flatnonzero(labels == digit)) for digit in range(10)]]
    with warnings.catch_warnings(action="ignore" if settings else "error"):
        network = HopfieldNetwork(random_state=seed, **settings).fit(chosen)
    clean = np.tile(chosen > 127, (N_TRIALS, 1))
    flipped = rng.random(clean.shape).argsort(1) < round(FLIPPED * clean.shape[1])
    probes = np.uint8(255) * (clean ^ flipped)
    if not (seed or settings):
        save("recall.png", (8, 1.7), lambda ax: recall(network, probes, ax))
    return {"exact": ((network.recall(probes) > 0) == clean).all(1).mean()}


if __name__ == "__main__":
    record = Record(__doc__)
    for seed in SEEDS:
        record.measure(f"digits default {seed}", digits, record.folder, seed)
        record.measure(f"digits hebbian {seed}", digits, record.folder, seed, rule="hebbian")
    curves = {n: record.measure(f"capacity {n}", curve, n) for n in N_NETWORKS}
    if all(curves.values()):
        record.measure("capacity limit", limit, curves)
