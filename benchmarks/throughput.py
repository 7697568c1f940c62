"""Training, Gibbs sampling and AIS beside scikit-learn, rbms and learnergy."""

from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.race import products, race
from reproductions.data import sampled_mnist
from reproductions.record import Record
from reverie import RBM

N_CHAINS = 1000


def training(X, batch_size):
    """Rows per second. Slower jobs get fewer rows, which costs them nothing."""
    settings = {"method": "pcd", "learning_rate": 0.01, "batch_size": batch_size, "n_iter": 1}
    few = X[: 100 * batch_size]
    shapes = [(batch_size, 500, 784), (2 * batch_size, 784, 500), (500, 2 * batch_size, 784)]
    trainers = {
        "scikit-learn": peers.train_scikit_learn,
        "rbms": peers.train_rbms,
        "learnergy": peers.train_learnergy,
    }
    return race(
        (partial(RBM(500, **settings).fit, X), len(X)),
        {name: (train(few, 500, batch_size, 0.01), len(few)) for name, train in trainers.items()},
        {
            "bfloat16": (partial(RBM(500, precision="bfloat16", **settings).fit, few), len(few)),
            "products": (products(shapes, 100), len(few)),
        },
    )


def random_parameters(*shape):
    rng = np.random.default_rng(0)
    return [rng.normal(0, 0.1, part).astype(np.float32) for part in (shape, shape[1:], shape[:1])]


def sweep_shapes(n_chains, parameters):
    n_visible, n_hidden = parameters[1].size, parameters[2].size
    return [(n_chains, n_visible, n_hidden), (n_chains, n_hidden, n_visible)]


def gibbs(X, parameters, visible, n_steps):
    """Sweeps of one chain per second, in calls of ``n_steps`` sweeps."""
    rbm, n_calls = RBM.from_parameters(*parameters, visible), 50 // n_steps
    samplers = {"rbms": peers.gibbs_rbms}
    if visible == "bernoulli":
        samplers |= {"scikit-learn": peers.gibbs_scikit_learn, "learnergy": peers.gibbs_learnergy}
    return race(
        (lambda: [rbm.gibbs(X, n_steps) for _ in range(n_calls)], 50 * len(X)),
        {name: (job(parameters, X, 25), 25 * len(X)) for name, job in samplers.items()},
        {"products": (products(sweep_shapes(len(X), parameters), 25), 25 * len(X))},
    )


def ais(n_chains=100, n_temperatures=2000):
    """Temperatures per second. We run both directions and rbms one, at a tenth of the length."""
    parameters = random_parameters(500, 784)
    effort = {"n_chains": n_chains, "n_temperatures": n_temperatures}
    ours = partial(RBM.from_parameters(*parameters).log_partition, "ais", **effort)
    short = n_temperatures // 10
    return race(
        (ours, 2 * n_temperatures),
        {"rbms": (peers.ais_rbms(parameters, n_chains, short), short)},
        {"products": (products(sweep_shapes(n_chains, parameters), short), short)},
    )


if __name__ == "__main__":
    record = Record(__doc__)
    images = sampled_mnist(record.folder)[0]
    codes = np.random.default_rng(0).integers(21, size=(N_CHAINS, 53))
    record.measure("pcd batch 100", training, images, 100)
    record.measure("pcd batch 10", training, images[:30_000], 10)
    for n_steps in (50, 1):
        binary, categorical = random_parameters(500, 784), random_parameters(100, 53, 21)
        record.measure(
            f"gibbs binary, {n_steps} a call",
            gibbs,
            images[:N_CHAINS],
            binary,
            "bernoulli",
            n_steps,
        )
        record.measure(
            f"gibbs categorical, {n_steps} a call",
            gibbs,
            codes,
            categorical,
            "categorical",
            n_steps,
        )
    record.measure("ais", ais)
