from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import expit, log_softmax, logsumexp, softmax

from reverie.estimators.confusions import calibrating, explaining
from reverie.estimators.rbm_parameters import single
from reverie.keys import key_from
from reverie.models.network import Layer, Network
from reverie.training.objectives import Batch
from reverie.training.supervised import Noise, Supervised, confusion

LABELS = np.array([[0, 1], [2, np.nan], [np.nan, 0], [1, 1]])
CLEAN = (np.eye(3), np.eye(2))
COUNTS = (np.array([[7.0, 2, 1], [1, 5, 4], [0, 3, 7]]), np.array([[8.0, 2], [3, 7]]))


def layer(rng, n_inputs, n_outputs):
    return Layer(
        rng.normal(size=(n_outputs, n_inputs)), rng.normal(size=n_outputs), rng.random(n_inputs)
    )


def cross_entropy(outputs, matrices=CLEAN):
    total = 0
    for logits, labels, matrix in zip(np.split(outputs, [3], 1), LABELS.T, matrices, strict=True):
        known = labels == labels
        chances = matrix.T[labels[known].astype(int)]
        total -= logsumexp(log_softmax(logits[known], 1), 1, chances).sum()
    return total


CASES = {
    "numbers": (None, None, lambda outputs: np.nansum((outputs - LABELS) ** 2) / 2),
    "classes": ((3, 2), None, cross_entropy),
    "clean noise": ((3, 2), Noise((1e9 * np.eye(3), 1e9 * np.eye(2)), 1, 0), cross_entropy),
    "noise": ((3, 2), Noise(COUNTS, 1, 0), lambda x: cross_entropy(x, [*map(confusion, COUNTS)])),
}


@pytest.mark.parametrize("case", CASES)
def test_the_gradient_is_that_of_the_loss(case, rng):
    sizes, noise, loss = CASES[case]
    first, last, X = layer(rng, 3, 4), layer(rng, 4, 5 if sizes else 2), rng.normal(size=(4, 3))
    X[0, 1] = np.nan

    def mean_loss(weights):
        hidden = expit(np.nan_to_num(X - first.offset) @ weights.T + first.bias)
        return loss((hidden - last.offset) @ last.weights.T + last.bias) / 4

    shifts = 1e-6 * np.eye(12).reshape(12, 4, 3)
    slopes = [(mean_loss(first.weights + e) - mean_loss(first.weights - e)) / 2e-6 for e in shifts]
    objective, network, noise, batch = single(
        (
            Supervised(2, sizes, (0, 0)),
            Network(None, (first, last)),
            noise,
            Batch(np.hstack([X, LABELS]), np.ones(4)),
        )
    )
    found = jax.jit(Supervised.gradient)(objective, key_from((0,)), network, noise, batch)[0]
    np.testing.assert_allclose(found.layers[0].weights.ravel(), slopes, atol=1e-4)


def test_dropout_keeps_the_mean_field_and_drops_its_share(rng):
    own = single(replace(layer(rng, 3, 3), weights=np.eye(3), bias=np.zeros(3)))
    x = np.full((20_000, 3), 2, np.float32)
    fields = np.asarray(jax.jit(Layer.field)(own, x, key_from((0,)), np.float32(0.3)))
    np.testing.assert_allclose(fields.mean(0), 2 - own.offset, rtol=0.02)
    assert (fields == 0).mean() == pytest.approx(0.3, abs=0.01)


def test_em_recovers_a_planted_confusion_from_true_chances(rng):
    chances, planted = softmax(3 * rng.normal(size=(30_000, 3)), 1), COUNTS[0] / 10
    labels = rng.multinomial(1, chances @ planted).argmax(1)
    np.testing.assert_allclose(explaining(chances, labels, np.ones(30_000)), planted, atol=0.02)
    factor = calibrating(2.5 * np.log(chances), planted, labels, np.ones(30_000))
    assert factor == pytest.approx(0.4, abs=0.05)
