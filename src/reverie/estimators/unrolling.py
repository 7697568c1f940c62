"""Unrolling a stack of RBMs into an encoder and a decoder."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reverie.encoding.counts import Counts
from reverie.estimators.coder_fit import Job
from reverie.estimators.layers import plain
from reverie.estimators.rbm import RBM
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.stacking import epochs_of, greedy
from reverie.models.autoencoder import Autoencoder
from reverie.models.network import Layer


def pretrained(job: Job, sizes: Sequence[int], n_iter: Any, top: str) -> Autoencoder:
    """Greedy RBMs, unrolled. The ``top`` one has "gaussian" or "bernoulli" hidden units."""
    data, settings, n_rows = job.data, job.estimator, len(job.data.rows)
    n_iter = unless_auto(n_iter, epochs_of(np.clip(15 * n_rows**0.5, 500, 5000), n_rows))
    template = RBM(visible=settings.visible, method="cd", n_iter=n_iter, verbose=settings.verbose)
    rbms = greedy(data, template, sizes, job.seed, job.clock.seconds(0.3), top=top)
    return unrolled(rbms, data.outline.encoding.blank)


def unrolled(rbms: Sequence[RBM], units: Any) -> Autoencoder:
    """The network whose pass is the stack's own, of means up and then down."""
    encoder: list[Layer] = []
    decoder: list[Layer] = []
    for depth, rbm in enumerate(rbms):
        model = rbm._centred(rbm._model())
        up = replace(
            Layer.of(model), activation="linear" if rbm.hidden_ == "gaussian" else "sigmoid"
        )
        visible, weights = model.visible.units, plain(up).weights
        if isinstance(rbm._encoding, Counts):  # all rows have one length now, so a mean will do
            mean = rbm._encoding.states(rbm._learned.seen.mean[None])[0]
            up = replace(plain(up), bias=up.bias + weights @ mean, offset=mean)
        bias = visible.bias - (0 if depth else units.bias)
        down = Layer((weights / visible.gain).T, bias, model.hidden.offset)
        encoder.append(up)
        decoder.insert(0, down if depth else replace(down, activation="linear"))
    return Autoencoder(units, tuple(encoder), tuple(decoder))
