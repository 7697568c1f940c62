"""Deep energy models: likelihoods of natural patches, AIS in a plane, and the hybrid classifier."""

import itertools
import zipfile

import numpy as np
from PIL import Image
from scipy.special import logsumexp
from sklearn.datasets import make_circles, make_moons
from sklearn.mixture import GaussianMixture

from reproductions.data import grey_mnist, mnist_labels
from reproductions.record import SEEDS, Record, timed
from reverie import DeepEnergyClassifier, DeepEnergyModel, MeanCovarianceRBM

N_UNITS, EPOCHS = 128, 3
STAGES = {
    "one layer": {"hidden_layer_sizes": N_UNITS, "n_iter": EPOCHS},
    "two layers": {"hidden_layer_sizes": (N_UNITS,) * 2, "pretrain_iter": EPOCHS, "n_iter": 0},
    "joint": {"hidden_layer_sizes": (N_UNITS,) * 2, "pretrain_iter": EPOCHS, "n_iter": EPOCHS},
}


def patches(folder):
    """Grey 8 x 8 patches with uniform noise, from 44 training, 8 validation and 16 test images."""
    with zipfile.ZipFile(folder / "bsd68/bsd68.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        images = [np.asarray(Image.open(archive.open(name)).convert("L")) for name in names]
    rng = np.random.default_rng(0)

    def some(at, count):
        windows = np.lib.stride_tricks.sliding_window_view(images[at], (8, 8))
        found = windows[tuple(rng.integers(side, size=count) for side in windows.shape[:2])]
        return found + rng.uniform(-0.5, 0.5, found.shape)

    parts = zip(np.split(rng.permutation(len(images)), [44, 52]), (5000, 2000, 2000), strict=True)
    return [np.concatenate([some(at, count) for at in part]) for part, count in parts]


def likelihood(training, test, **settings):
    model, seconds = timed(DeepEnergyModel(n_axes=64, random_state=0, **settings).fit, training)
    log_z, energy = model.log_partition(n_temperatures=2048), model.free_energy(test).mean()
    by = {"score": log_z.value, "lowest": log_z.upper, "highest": log_z.lower}
    return {name: -energy - value for name, value in by.items()} | {"seconds": seconds}


def mixture(training, test, n_components):
    """A component has 2,145 parameters. Whitening gives a deep model as many as one of them."""
    model = GaussianMixture(
        n_components, max_iter=50, init_params="random_from_data", random_state=0
    )
    flat = (each.reshape(-1, 64) for each in (training, test))
    return {"score": model.fit(next(flat)).score(next(flat))}


def plane(shape, estimator):
    rng = np.random.default_rng(0)
    X = {
        "moons": make_moons(4000, noise=0.08, random_state=0)[0],
        "rings": make_circles(4000, noise=0.06, factor=0.5, random_state=0)[0],
        "clusters": rng.normal(size=(4000, 2)) + (rng.random((4000, 1)) < 0.2) * 15 / 2**0.5,
    }[shape]
    model = estimator.set_params(random_state=0).fit(X[:3000])
    # The grid is fine near the data, and reaches 200 deviations from them.
    steps = np.linspace(-6, 6, 1500)
    grid = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    areas = np.log(np.cosh(grid) * X.std(0) * (steps[1] - steps[0])).sum(1)
    exact = logsumexp(areas - model.free_energy(X.mean(0) + X.std(0) * np.sinh(grid)))
    return {"error": model.log_partition().value - exact, "score": model.score(X[3000:])}


def hybrid(folder, seed, **settings):
    """On MNIST's test images, from 1,000 training images and no others."""
    X, y = grey_mnist(folder, "train"), mnist_labels(folder, "train")
    chosen = np.random.default_rng(seed).choice(50_000, 1000, replace=False)
    model = DeepEnergyClassifier(random_state=seed, **settings).fit(X[chosen], y[chosen])
    return {
        "error": 100 * (1 - model.score(grey_mnist(folder, "t10k"), mnist_labels(folder, "t10k")))
    }


if __name__ == "__main__":
    record = Record(__doc__)
    training, _, test = patches(record.folder)
    for energy in ("student_t", "sigmoid"):
        for stage, own in STAGES.items():
            record.measure(
                f"patches, {energy}, {stage}", likelihood, training, test, energy=energy, **own
            )
    for n_components in (1, 5, 13):
        record.measure(f"patches, {n_components} Gaussians", mixture, training, test, n_components)
    for shape in ("moons", "rings", "clusters"):
        record.measure(f"plane, {shape}, student_t", plane, shape, DeepEnergyModel())
        record.measure(f"plane, {shape}, sigmoid", plane, shape, DeepEnergyModel(energy="sigmoid"))
        record.measure(f"plane, {shape}, mcRBM", plane, shape, MeanCovarianceRBM())
    kinds = {"hybrid": {}, "discriminative": {"generative_weight": 0, "weight_decay": 0}}
    for seed, name in itertools.product(SEEDS, kinds):
        record.measure(f"classifier, {name}, {seed}", hybrid, record.folder, seed, **kinds[name])
