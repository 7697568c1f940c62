"""A spike raster, split in blocks of time: the likelihood, and the number of spikes in a bin."""

import numpy as np

import reverie
from reproductions.record import SEEDS, Record

BLOCK = 200  # bins, of a tenth of a second


def synchrony(raster):
    """The share of bins in which 0, 1, 2... units fire."""
    return np.bincount(raster.sum(1).astype(int), minlength=raster.shape[1] + 1) / len(raster)


def compare(folder, seed):
    raster = reverie.read(folder / "spikes/linear_track.npz", key="counts") > 0
    blocks = np.arange(len(raster)) // BLOCK
    held = blocks % 5 == seed
    training, test = raster[~held], raster[held]
    rbm = reverie.RBM(random_state=seed).fit(training, groups=blocks[~held])
    rates = (training.sum(0) + 0.5) / (len(training) + 1)
    others = {
        "samples": rbm.sample(100_000),
        "independent": np.random.default_rng(seed).random((100_000, len(rates))) < rates,
        "held-out": test,
    }
    return {
        "score": rbm.score(test),
        "independent score": np.mean(test @ np.log(rates) + ~test @ np.log1p(-rates)),
        **{
            f"{k} distance": abs(synchrony(v) - synchrony(training)).sum() / 2
            for k, v in others.items()
        },
        **{
            f"{k} bursts": synchrony(v)[6:].sum()
            for k, v in {"training": training, **others}.items()
        },
    }


if __name__ == "__main__":
    record = Record(__doc__)
    for seed in SEEDS:
        record.measure(f"seed {seed}", compare, record.folder, seed)
