"""CIFAR-10 by logistic regression on unsupervised features of patches."""

import functools
import time

import jax
import jax.numpy as jnp
import numpy as np
import optax
from matplotlib.figure import Figure
from sklearn.utils.extmath import randomized_svd

from reproductions.data import cifar
from reproductions.record import Record
from reverie import RBM, DeepEnergyModel, MeanCovarianceRBM, PatchFeatures, plot

PENALTIES = np.float32([0.001, 0.003, 0.01, 0.03, 0.1])
BATCH, EPOCHS = 250, 12


def logistic(X, y, rate):
    """The weights and biases of a regression for each of the `PENALTIES`, by minibatches."""
    n_steps = EPOCHS * (len(X) // BATCH)
    optimizer = optax.sgd(optax.linear_schedule(rate, 0, n_steps), momentum=0.9)
    model = jnp.zeros((X.shape[1], len(PENALTIES) * 10)), jnp.zeros(len(PENALTIES) * 10)

    def loss(model, X, y):
        logits = (X @ model[0] + model[1]).reshape(BATCH, -1, 10)
        surprise = optax.softmax_cross_entropy(logits, jax.nn.one_hot(y, 10)[:, None])
        return surprise.sum(1).mean() + (model[0] ** 2).sum(0) @ PENALTIES.repeat(10) / 2

    @jax.jit
    def step(model, state, X, y):
        update, state = optimizer.update(jax.grad(loss)(model, X, y), state)
        return optax.apply_updates(model, update), state

    state, rng = optimizer.init(model), np.random.default_rng(0)
    for _ in range(EPOCHS):
        for rows in rng.permutation(len(X)).reshape(-1, BATCH):
            model, state = jax.block_until_ready(step(model, state, X[rows], y[rows]))
    return jax.device_get(model)


def accuracies(model, X, y):
    return ((X @ model[0] + model[1]).reshape(len(X), -1, 10).argmax(2) == y[:, None]).mean(0)


def standardise(X, *others):
    mean, deviation = X[:10_000].mean(0), X[:10_000].std(0)
    for each in (X, *others):
        each -= mean
        each /= deviation + 0.1 * deviation.mean()


def flatten(X, *others):
    """Shrink the strongest directions to the variance of the 200th, which becomes one.

    Pooled features are so correlated that the regression would otherwise not converge.
    """
    _, strengths, axes = randomized_svd(X[:5000], 200, n_iter=1, random_state=0)
    shrink = (1 - strengths[-1] / strengths)[:, None] * axes
    for block in (part for each in (X, *others) for part in np.split(each, len(each) // 1000)):
        block -= block @ axes.T @ shrink
        block /= strengths[-1] / 5000**0.5


def classified(features, y, new, truth, pooled):
    """The penalty is chosen on the last 10,000 training images, which then rejoin the others."""
    standardise(features, new)
    if pooled:
        flatten(features, new)
    rate = 0.1 if pooled else 60 / features.shape[1]
    held = accuracies(logistic(features[:40_000], y[:40_000], rate), features[40_000:], y[40_000:])
    found = accuracies(logistic(features, y, rate), new, truth)[held.argmax()]
    return {"accuracy": found, "validation": held.max(), "penalty": PENALTIES[held.argmax()]}


def row(record, models, top=None):
    """The features of all the ``models`` side by side, or those of a ``top`` model of them."""
    (X, y), (new, truth) = cifar(record.folder, "data"), cifar(record.folder, "test")
    fitted = [record.model(f"cifar {n}", functools.partial(e.fit, X)) for n, e in models.items()]
    started = time.perf_counter() - sum(seconds for _, seconds in fitted)
    features, new = (np.hstack([model.transform(each) for model, _ in fitted]) for each in (X, new))
    if top is not None:
        features, new = top.fit_transform(features), top.transform(new)
    found = classified(features, y, new, truth, pooled=bool(fitted[0][0].pooling))
    return found | {"features": features.shape[1], "minutes": (time.perf_counter() - started) / 60}


def tiled(n_covariance, n_mean, **settings):
    """The published layout: 225 units on 49 patches of 8 x 8."""
    settings = {"n_iter": 3, "leapfrog_steps": 5, "weight_decay": 0.002} | settings
    layout = {"patch_size": 8, "stride": 4, "pooling": None, "normalize": False}
    model = MeanCovarianceRBM(n_covariance, n_mean, **settings)
    return PatchFeatures(model, **layout, n_patches=300_000, random_state=0)


def pooled():
    """Three models at stride 1, whose features differ enough to add to each other."""
    experts = DeepEnergyModel(512, n_iter=2, leapfrog_steps=5)
    sparse = RBM(512, method="cd", n_iter=3, sparsity_target=0.02)
    layout = {"pooling": 4, "random_state": 0}
    return {
        "raw experts": PatchFeatures(experts, patch_size=5, normalize=False, **layout),
        "levelled experts": PatchFeatures(experts, **layout),
        "levelled RBM": PatchFeatures(sparse, **layout),
    }


def picture(record, patches):
    X = cifar(record.folder, "data")[0]
    model = record.model("cifar mcRBM", functools.partial(patches.fit, X))[0].estimator_
    figure = Figure((12, 6.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot.topography(model, left).set_title("Factors")
    plot.redraws(model, X[:400, 10:18, 10:18], right, n_draws=6)
    right.set_title("Patches, above six draws from one hidden state")
    figure.savefig("docs/pictures/topography.png", dpi=95)
    return {}


if __name__ == "__main__":
    record, mcrbm = Record(__doc__), tiled(144, 81, n_factors=900)
    for name, model in {
        "mcRBM": mcrbm,
        "Gaussian RBM": tiled(0, 225, weight_decay="auto"),
        "covariance RBM, 225 factors": tiled(225, 0, pool_size=9),
        "covariance RBM, 900 factors": tiled(225, 0, n_factors=900),
    }.items():
        record.measure(name, row, record, {name: model})
    record.measure("picture", picture, record, mcrbm)
    record.measure("pooled", row, record, pooled())
    top = RBM(8192, method="cd", n_iter=1, batch_size=200, weight_decay=0, random_state=0)
    record.measure(
        "deep", row, record, {"mcRBM": mcrbm}, top.set_params(visible="bernoulli", verbose=1)
    )
