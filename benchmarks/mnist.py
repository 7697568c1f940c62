"""Time to a good likelihood on MNIST with each pixel sampled once, beside scikit-learn."""

import jax
from sklearn.neural_network import BernoulliRBM

from reproductions.data import load, sampled_mnist
from reproductions.record import Record, fit_and_score, timed
from reverie import RBM

ROUGH = {"n_temperatures": 2048}  # enough for models that are tens of nats apart
# Learning rate, batch size and epochs.
SETTINGS = [(0.01, 20, 10), *((rate, 100, 20) for rate in (0.01, 0.02, 0.05, 0.1))]
ROWS = [20_000, 30_000, 40_000, 55_000]


def scores(rbm, direction, **parts):
    log_z = getattr(rbm.log_partition(**ROUGH), direction)
    return {name: float(-rbm.free_energy(X).mean() - log_z) for name, X in parts.items()}


def scikit_learn(training, parts, **settings):
    """Scored by forward AIS, which errs in its favour."""
    peer, seconds = timed(BernoulliRBM(500, random_state=0, **settings).fit, training)
    learned = peer.components_, peer.intercept_visible_, peer.intercept_hidden_
    rbm = RBM.from_parameters(*learned, random_state=0)
    return {**scores(rbm, "forward", **parts), "seconds": seconds}


def one_cold_epoch(training, parts):
    jax.clear_caches()
    rbm, seconds = timed(RBM(500, n_iter=1, batch_size=100, random_state=0).fit, training)
    return {**scores(rbm, "value", **parts), "seconds": seconds}


def race(record):
    """Both sides choose their setting on the validation rows."""
    training, validation, test = load(record.folder, "mnist")
    parts = {"validation": validation, "test": test}
    theirs = []
    for rate, batch, epochs in SETTINGS:
        settings = {"learning_rate": rate, "batch_size": batch, "n_iter": epochs}
        theirs.append(record.measure(f"race {settings}", scikit_learn, training, parts, **settings))
    if None in theirs:
        return
    best = max(theirs, key=lambda row: row["validation"])
    for n_rows in ROWS:
        ours = record.measure(
            f"race reverie {n_rows} rows", one_cold_epoch, training[:n_rows], parts
        )
        if ours and ours["validation"] > best["validation"]:
            sooner = best["seconds"] / ours["seconds"]
            print(f"{ours['test']:.1f} against {best['test']:.1f}, {sooner:.1f}x sooner")
            return


def cold_defaults(training, test):
    jax.clear_caches()
    return fit_and_score(training, test, random_state=0)


def plain_pcd(training, test, n_iter):
    """No jumps and no checks, for the cost of the default's safety."""
    jax.clear_caches()
    return fit_and_score(
        training, test, {"n_temperatures": 8192}, method="pcd", n_iter=n_iter, random_state=0
    )


if __name__ == "__main__":
    record = Record(__doc__)
    training, test = sampled_mnist(record.folder)
    record.measure("defaults reverie", cold_defaults, training, test)
    record.measure("defaults scikit-learn", scikit_learn, training, {"test": test})
    for n_iter in (15, 20):
        record.measure(f"plain pcd {n_iter} epochs", plain_pcd, training, test, n_iter)
    race(record)
