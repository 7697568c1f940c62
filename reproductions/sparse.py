"""Sparse models on 14 x 14 grey patches of BSD68, and on planted sources."""

import zipfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy.optimize import linear_sum_assignment
from sklearn.feature_extraction.image import extract_patches_2d

import reverie
from reproductions.record import SEEDS, Record, timed
from reverie import PredictiveSparseDecomposition, SparseAutoencoder

SIDE, N_UNITS = 14, 100
MODELS = {"reconstruction ICA": SparseAutoencoder, "PSD": PredictiveSparseDecomposition}


def patches(folder):
    """Of 58 images for training and of ten for testing, each less its own mean."""
    with zipfile.ZipFile(folder / "bsd68/bsd68.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        images = [np.float32(Image.open(archive.open(name)).convert("L")) for name in names]
    cut = [extract_patches_2d(e, (SIDE, SIDE), max_patches=1500, random_state=0) for e in images]
    cut = np.concatenate(cut)
    return np.split(cut - cut.mean((1, 2), keepdims=True), [58 * 1500])


def orientation(filters):
    """The length of the mean doubled angle under each power spectrum: 0 if round, 1 for stripes."""
    power = abs(np.fft.fft2(filters.reshape(-1, SIDE, SIDE), (64, 64))) ** 2
    angles = np.arctan2(*np.meshgrid(*[np.fft.fftfreq(64)] * 2))
    return abs((power * np.exp(2j * angles)).sum((1, 2))) / power.sum((1, 2))


def fitted(record, name, n_units=N_UNITS):
    model = MODELS[name]((n_units,), n_iter="auto" if n_units == N_UNITS else 10, random_state=0)
    return record.model(f"{name} {n_units}", lambda: model.fit(patches(record.folder)[0]))


def filters(record, name):
    model, seconds = fitted(record, name)
    # Random mixtures of the filters have their spectrum, and no structure.
    mixed = np.random.default_rng(0).normal(size=(N_UNITS, N_UNITS)) @ model.components_
    shares = ((orientation(each) > 0.5).mean() for each in (model.components_, mixed))
    return {"oriented": next(shares), "by chance": next(shares), "seconds": seconds}


def encoder(record, n_units):
    """Beside our own compiled solver, which starts from the encoder's guess."""
    model, test = fitted(record, "PSD", n_units)[0], patches(record.folder)[1]
    guess, best = model.transform(test), model.solve(test)
    quick, slow = (min(timed(e, test)[1] for _ in range(3)) for e in (model.transform, model.solve))
    return {
        "ratio": slow / quick,
        "patches a second": len(test) / quick,
        "correlation": np.corrcoef(guess.ravel(), best.ravel())[0, 1],
        "zeros": (guess == 0).mean(),
        "zeros when solved": (best == 0).mean(),
    }


def planted(name, seed):
    """The worst correlation of 20 mixed Laplace sources with the units that they are matched to."""
    rng = np.random.default_rng(seed)
    sources = rng.laplace(size=(20_000, 20))
    codes = MODELS[name](random_state=seed).fit_transform(sources @ rng.normal(size=(20, 20)))
    likeness = abs(np.corrcoef(sources.T, codes.T)[:20, 20:])
    return {"worst": likeness[linear_sum_assignment(-likeness)].min()}


def picture(record):
    figure, path = Figure((9, 5), layout="constrained"), "docs/pictures/edges.png"
    for name, ax in zip(MODELS, figure.subplots(1, 2), strict=True):
        reverie.plot.filters(fitted(record, name)[0], ax).set_title(name)
    figure.savefig(Path(__file__).parents[1] / path, dpi=90)
    return {"path": path}


if __name__ == "__main__":
    record = Record(__doc__)
    for name in MODELS:
        record.measure(f"filters, {name}", filters, record, name)
        for seed in SEEDS:
            record.measure(f"planted, {name}, {seed}", planted, name, seed)
    for n_units in (N_UNITS, 400):
        record.measure(f"encoder, {n_units} atoms", encoder, record, n_units)
    record.measure("picture", picture, record)
