"""Greedy stacks of autoencoders: each layer learns from the clean features of the one below."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from reverie.encoding.base import Moments
from reverie.estimators.coder_fit import Job
from reverie.estimators.layers import after, plain, whitening
from reverie.models.autoencoder import Autoencoder, Reconstruction
from reverie.models.network import Layer
from reverie.models.sparse import normalised
from reverie.training.descent import AbstractLoss
from reverie.units import Bernoulli

_DECAY = 5.0  # over the number of rows

Stage = Callable[[Layer, np.ndarray, Callable[..., Autoencoder]], Layer]
"""From a whitening, random atoms and a way to train, a layer of signed units on white rows."""


def sigmoid_stack(
    job: Job, sizes: Sequence[int], losses: Sequence[Reconstruction], n_iter: Any, share: float
) -> Autoencoder:
    """Trained within a ``share`` of the time that is left."""
    encoding, n_rows = job.data.outline.encoding, len(job.data.rows)
    encoder: list[Layer] = []
    decoder: list[Layer] = []
    for depth, (size, loss) in enumerate(zip(sizes, losses, strict=True)):
        x = job.surveyed(encoder)
        moments = Moments(x.mean(0, np.float64), x.var(0), len(x))
        units = Bernoulli(np.zeros(x.shape[1])) if depth else encoding.blank
        basis = encoding.basis(moments) if encoding.kind == "table" and not depth else None
        weights = job.rng.standard_normal((size, x.shape[1]), np.float32)
        weights *= 0.3 / max(moments.variance.sum(), 1) ** 0.5
        activity = np.full(size, 0.5 if loss.sparsity is None else loss.sparsity[0])
        up = Layer(weights, np.log(activity / (1 - activity)), moments.mean, basis)
        bias = units.matching(*moments).bias - units.bias
        down = Layer(plain(up).weights.T, bias, activity, activation="linear")
        model = Autoencoder(units, (up,), (down,), np.array(_DECAY / n_rows))
        own = share / (len(sizes) - depth * share)
        options: Any = {"n_steps": job.n_layer_steps, "share": own}
        model = job.trained(model, loss, job.above(encoder), 2 * job.rate(model), n_iter, **options)
        encoder += model.encoder
        decoder.insert(0, replace(model.decoder[0], activation="sigmoid" if depth else "linear"))
    return Autoencoder(encoding.blank, tuple(encoder), tuple(decoder), model.decay)


def linear_stack(job: Job, sizes: Sequence[int], stage: Stage) -> Autoencoder:
    """Each layer whitens its input, and hands on the positive and negative parts of its codes."""

    def train(batches: Any, share: float, loss: AbstractLoss, up: Layer, *down: Layer) -> Any:
        model = Autoencoder(Bernoulli(up.offset), (up,), down)
        rate, n_iter = 0.05 / len(up.offset) ** 0.5, job.estimator.n_iter
        options: Any = {"n_steps": job.n_layer_steps, "share": share}
        return job.trained(model, loss, batches, rate, n_iter, **options)

    encoder: list[Layer] = []
    for depth, size in enumerate(sizes):
        encoder = [replace(each, activation="relu") for each in encoder]
        white = whitening(job.surveyed(encoder), size)
        atoms = normalised(job.rng.standard_normal((size, len(white.bias))))
        own = partial(train, job.above([*encoder, white], 200), 1 / (len(sizes) - depth))
        encoder.append(after(stage(white, atoms, own), white))
    return job.linear(encoder, job.surveyed(encoder))
