"""Clustered data with default settings: genomes, and clusters planted 80:20."""

import tempfile
from pathlib import Path

import numpy as np

import reverie
from reproductions.data import load
from reproductions.record import SEEDS, Record, fit_and_score, likelihood

N_SAMPLES = 10_000


def share_after_loading(folder, name, seed):
    """The share of samples nearer the rare cluster, whose rows come first, and the likelihood."""
    training, _, test = load(folder, name)
    with tempfile.TemporaryDirectory() as scratch:
        reverie.RBM(random_state=seed).fit(training).save(Path(scratch) / "model.rvr")
        rbm = reverie.load(Path(scratch) / "model.rvr")
    samples, centres = rbm.sample(N_SAMPLES), np.split(training, [len(training) // 5])
    rare, common = (np.linalg.norm(samples - rows.mean(0), axis=1) for rows in centres)
    return {"rare": float(np.mean(rare < common)), **likelihood(rbm, test)}


if __name__ == "__main__":
    record = Record(__doc__)
    training, validation, test = load(record.folder, "genomes")
    training = np.concatenate([training, validation])
    people = np.arange(len(training)) // 2
    for seed in SEEDS:
        for size in (16, "auto"):
            settings = {"groups": people, "n_components": size, "random_state": seed}
            record.measure(f"genomes {size} {seed}", fit_and_score, training, test, **settings)
        for name in ("planted", "blobs"):
            record.measure(f"{name} {seed}", share_after_loading, record.folder, name, seed)
