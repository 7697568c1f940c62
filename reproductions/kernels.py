"""The kernels for training's chains, compared at equal time on validation rows.

All use the same model, optimiser and prior, with no held-out checks. Compilation is not counted.
"""

import time
from dataclasses import replace

import jax

from reproductions import trajectory
from reproductions.data import load
from reproductions.density import RECORDS
from reproductions.record import Record
from reverie import RBM
from reverie.encoding.kinds import uniform_encoding
from reverie.encoding.rows import Rows
from reverie.estimators.rbm_compiled import apply, free_energies
from reverie.estimators.rbm_fit import Fit
from reverie.estimators.rbm_recipe import Outline, Recipe
from reverie.likelihood.estimate import log_partition
from reverie.training.contrastive import Particles
from reverie.training.history import History
from reverie.training.loop import Run
from reverie.training.prior import Prior

SECONDS = {
    **dict.fromkeys([*RECORDS, "planted", "blobs"], 4),
    "genomes": 12,
    "silhouettes": 12,
    "mnist": 12,
}
KERNELS = {"pcd": "pcd", "jumps": "jumps", "pt": "pt", "jumps+pt": "jumps", "ptt": "pcd"}


def train(rows, encoding, kernel, seconds):
    settings = RBM(method=KERNELS[kernel], n_iter=10**6, max_time=seconds)
    recipe = Recipe.of(settings, Outline(encoding, len(rows), len(rows)))
    recipe = replace(recipe, tempering=kernel.endswith("pt"))
    state = recipe.start((0,), recipe.fresh((1,), encoding, encoding.moments(rows)))
    batches = encoding.batches(rows, recipe.batch_size, (2,))
    run = Run(recipe.learner, state, batches, (3,), recipe.n_rows, recipe.rate)
    run.deadline = time.monotonic() + seconds
    fit = Fit(run, History("", False), None, True, Prior(recipe.weight_decay))
    if kernel == "ptt":
        trajectory.train(run, fit.prior, seconds)
        run.state = run.state._replace(carry=Particles(*run.state.carry[:3]))
    else:
        fit.plain()
    return fit


def compare(data, kernel, seconds):
    rows = Rows.of(data.training)
    encoding = uniform_encoding(rows, "auto", None)
    train(rows, encoding, kernel, 1.0 if kernel == "ptt" else 1e-3)  # compiles
    fit = train(rows, encoding, kernel, seconds)
    path = jax.device_get(fit.run.state.model).path()
    log_z = log_partition((4,), path, fit.atlas(fit.run.state), "auto", None, 1024)
    energies = apply(free_energies, path.model, Rows.of(data.validation), encode=encoding.encode)
    return {
        "score": -energies.mean() - encoding.log_volume - log_z.value,
        "width": log_z.upper - log_z.lower,
        "updates": fit.run.step,
    }


if __name__ == "__main__":
    record = Record(__doc__)
    for name, seconds in SECONDS.items():
        for kernel in KERNELS:
            record.measure(f"{name} {kernel}", compare, load(record.folder, name), kernel, seconds)
