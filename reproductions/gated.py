"""Gated RBMs on random dots: shifts, rotations and transparent motion. It needs no data."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

import reverie
from reproductions.record import SEEDS, Record

N_PAIRS = 100_000
ANGLES = np.arange(0, 181, 2)


def fitted(record, make, seed):
    model, name = reverie.GatedRBM(random_state=seed), f"{make.__name__}-{seed}"
    return record.model(name, lambda: model.fit(*make(N_PAIRS, random_state=seed)[:2]))


def shifts(record, seed):
    model, seconds = fitted(record, reverie.shifted_dots, seed)
    before, after, change = reverie.shifted_dots(20_000, random_state=100 + seed)
    features, labels = model.transform(before, after), change @ [5, 1]
    readout = LogisticRegression(max_iter=1000).fit(features[:10_000], labels[:10_000])
    order = np.argsort(labels)  # each pair is the example for the next with the same shift
    examples, new = (each[np.diff(labels[order]) == 0] for each in (order[:-1], order[1:]))
    drawn = model.analogy(before[examples], after[examples], before[new])[:, 2:-2, 2:-2] > 0.5
    true = after[new, 2:-2, 2:-2] > 0
    power = np.square(abs(np.fft.fft2(model.filters_[:100]))).reshape(100, 2, -1)
    peaks = np.argsort(-power.sum(1))[:, None, :8]  # four neighbouring waves and their mirrors
    shares = np.take_along_axis(power, peaks, 2).sum(2) / power.sum(2)
    return {
        "readout": readout.score(features[10_000:], labels[10_000:]),
        "dots found": drawn[true].mean(),
        "dots right": true[drawn].mean(),
        "power in 8 of 169 frequencies": np.median(shares.min(1)),
        "log-likelihood": model.score(before[:256], after[:256]),
        "seconds": seconds,
    }


def rotations(record):
    """A circular or spiral filter has its power at one angular frequency."""
    from scipy.ndimage import map_coordinates

    model, seconds = fitted(record, reverie.rotated_dots, 0)
    rings = np.outer(np.arange(1, 7), np.exp(2j * np.pi * np.arange(64) / 64))
    polar = [
        map_coordinates(e, 6 + np.array([rings.imag, rings.real])) for e in model.filters_[:100, 0]
    ]
    power = np.square(abs(np.fft.rfft(polar))).sum(1)
    return {
        "power at one angular frequency": np.median(power.max(1) / power.sum(1)),
        "seconds": seconds,
    }


def perceiver(record, seed):
    return record.model(f"perceiver-{seed}", reverie.MotionPerceiver(random_state=seed).fit)


def transparency(record, seed):
    """Repulsion is the angle that is seen less the true one."""
    model, seconds = perceiver(record, seed)
    percepts = model.percepts(ANGLES)
    counts = np.array(list(map(len, percepts)))
    first = np.flatnonzero(counts != 2).max() + 1
    repulsion = np.array(list(map(np.ptp, percepts))) - ANGLES
    return {
        "one up to": ANGLES[np.flatnonzero(counts != 1).min() - 1],
        "two from": ANGLES[first],
        "repulsion at first": repulsion[first],
        "repulsion from 60 to 90": repulsion[(ANGLES >= 60) & (ANGLES <= 90)].mean(),
        "repulsion beyond": repulsion[ANGLES > 90].mean(),
        "seconds": seconds,
    }


def picture(record):
    figure = Figure(figsize=(13, 3.2), layout="constrained")
    left, middle, right = figure.subplots(1, 3, width_ratios=(5, 5, 4))
    for ax, make in ((left, reverie.shifted_dots), (middle, reverie.rotated_dots)):
        reverie.plot.filter_pairs(fitted(record, make, 0)[0], ax, most=20)
    reverie.plot.transparency(perceiver(record, 0)[0], ax=right)
    figure.savefig("results/gated.png", dpi=80)
    return {"file": "results/gated.png"}


if __name__ == "__main__":
    record = Record(__doc__)
    for seed in SEEDS:
        record.measure(f"shifts, seed {seed}", shifts, record, seed)
        record.measure(f"transparency, seed {seed}", transparency, record, seed)
    record.measure("rotations", rotations, record)
    record.measure("picture", picture, record)
