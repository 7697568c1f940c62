"""Training by HMC beside plain PyTorch and torchebm, on the same energies. The data are made up."""

import jax
import numpy as np

import reverie
from benchmarks import hamiltonian_peers as peers
from benchmarks.race import race
from reproductions.record import Record
from reverie.training.hamiltonian import SmoothContrastive
from reverie.training.learners import OPTIMIZERS, GradientLearner
from reverie.training.loop import Run

DEVICE = "cuda" if jax.default_backend() == "gpu" else "cpu"
BATCH, N_LEAPFROGS, N_STEPS = 128, 20, 40


def steps(estimator, width, *energies):
    """Updates a second, of the loop that `fit` runs. Ours also makes a jump in each."""
    X = np.random.default_rng(0).laplace(size=(BATCH * N_STEPS, width)).astype(np.float32)
    settings = {"n_axes": width, "n_iter": 0, "leapfrog_steps": N_LEAPFROGS, "random_state": 0}
    fitted = estimator.set_params(**settings).fit(X)
    model, encoding, rows = fitted._model, fitted._encoding, fitted._rows(X)
    learner = GradientLearner(SmoothContrastive(encoding.projection), OPTIMIZERS["rmsprop"])
    batches, white = encoding.batches(rows, BATCH, (0,)), X / X.std(0)

    def ours():
        return list(Run(learner, learner.init(model, fitted._walkers), batches, (0,), len(X), 1e-3))

    theirs = {}
    for energy in energies:
        module = energy(model).to(DEVICE)
        expected = model.free_energy(white[:BATCH])
        np.testing.assert_allclose(peers.energies(module, white[:BATCH]), expected, 1e-3, 1e-3)
        for name, train in (("PyTorch", peers.plain), ("torchebm", peers.library)):
            job = train(energy(model).to(DEVICE), white, BATCH, N_LEAPFROGS)
            theirs[f"{name}, {energy.__name__}"] = job, N_STEPS
    return race((ours, N_STEPS), theirs)


if __name__ == "__main__":
    record = Record(__doc__)
    mcrbm = reverie.MeanCovarianceRBM(144, 81, n_factors=900)
    record.measure("mcRBM", steps, mcrbm, 105, peers.DensePools, peers.SparsePools)
    stack = reverie.DeepEnergyModel((128, 128), pretrain_iter=0)
    record.measure("Student-t stack", steps, stack, 64, peers.Stack)
