"""Gated and conditional RBMs beside the same steps in PyTorch. The data are made up."""

from functools import partial

import jax
import numpy as np
from scipy.signal import lfilter

import reverie
from benchmarks import conditional_peers as peers
from benchmarks.race import products, race
from reproductions.record import Record
from reverie.estimators.rbm_parameters import single
from reverie.models.temporal import Prediction
from reverie.training.batches import batches_of
from reverie.training.conditional import ConditionalDivergence
from reverie.training.learners import OPTIMIZERS, GradientLearner
from reverie.training.loop import Run

DEVICE = "cuda" if jax.default_backend() == "gpu" else "cpu"
N_ROWS = 25_600


def epoch(model, loss, rows, batch_size):
    """Of the loop that `fit` runs."""
    learner, batches = GradientLearner(loss, OPTIMIZERS["adam"]), batches_of(rows, batch_size)
    return lambda: list(
        Run(learner, learner.init(single(model), None), batches, (0,), len(rows), 1e-3)
    )


def shapes_of(batch_size, *uses):
    """The products of weights (inputs, outputs) that are used so often forward, back and in all."""
    return [
        shape
        for inputs, outputs, forward, back, gradients in uses
        for shape in [(batch_size, inputs, outputs)] * forward
        + [(batch_size, outputs, inputs)] * back
        + [(inputs, batch_size, outputs)] * gradients
    ]


def gated(batch_size):
    """Pairs a second: 13 x 13 pixels, 200 factors, 100 mapping units."""
    before, after, _ = reverie.shifted_dots(N_ROWS, random_state=0)
    model = reverie.GatedRBM(100, n_factors=200, n_iter=0).fit(before, after)._model
    rows = np.hstack([before, after]).reshape(N_ROWS, -1).astype(np.float32)
    shapes = shapes_of(batch_size, (169, 200, 1, 0, 1), (169, 200, 2, 1, 2), (200, 100, 2, 3, 2))
    return race(
        (epoch(model, ConditionalDivergence(1), rows, batch_size), N_ROWS),
        {"PyTorch": (peers.train_gated(model, rows, batch_size, DEVICE), N_ROWS)},
        {"products": (products(shapes, N_ROWS // batch_size), N_ROWS)},
    )


def styled_model():
    """Of the walks' size: 66 channels, 7 styles, 600 hidden units, 200 factors, 6 past frames."""
    noise = np.random.default_rng(0).standard_normal((7, 1000, 66))
    sequences = lfilter([1], [1, -1.5, 0.7], noise, axis=1)
    model = reverie.FactoredConditionalRBM(600, n_factors=200, n_iter=1, random_state=0)
    return model.fit(sequences, range(7)), sequences[0]


def styled(model, batch_size):
    """Frames a second."""
    rbm, rng = model._model.stack[0].rbm, np.random.default_rng(0)
    rows = np.hstack(
        [rng.standard_normal((N_ROWS, 128 + 66)), rng.choice(np.eye(7), N_ROWS)], dtype="f4"
    )
    once = [(128, 200, 1, 0, 1)] * 2 + [(200, n, 1, 1, 1) for n in (66, 600, 600, 132)]
    shapes = shapes_of(batch_size, *once, (66, 200, 2, 3, 2), (200, 600, 2, 3, 2))
    return race(
        (epoch(rbm, Prediction(1, single(0.3)), rows, batch_size), N_ROWS),
        {"PyTorch": (peers.train_styled(rbm, rows, batch_size, DEVICE), N_ROWS)},
        {"products": (products(shapes, N_ROWS // batch_size), N_ROWS)},
    )


def generation(model, initial, n_steps):
    """Frames a second, of one sequence."""
    theirs = partial(peers.generate, model._model.stack[0], initial[-6:], 500, n_steps, DEVICE)
    return race(
        (partial(model.generate, initial, 3000, style=0, n_steps=n_steps, tether=True), 3000),
        {"PyTorch": (theirs(False), 500), "PyTorch, multiplied out": (theirs(True), 500)},
    )


if __name__ == "__main__":
    record, (model, initial) = Record(__doc__), styled_model()
    record.measure("gated", gated, 100)
    record.measure("styles", styled, model, 100)
    for n_steps in (10, 30):
        record.measure(f"generation, {n_steps} sweeps", generation, model, initial, n_steps)
