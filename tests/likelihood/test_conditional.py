from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import logsumexp

from reverie.estimators.rbm_parameters import single
from reverie.keys import key_from
from reverie.likelihood import conditional
from reverie.sampling.energy import BlockEnergy, Factored
from reverie.training.batches import batches_of
from reverie.training.conditional import AbstractConditional, ConditionalDivergence
from reverie.units import Bernoulli, Centred

VISIBLE, HIDDEN, FACTORS = 4, 5, 3
STATES = [(np.arange(2**n)[:, None] >> np.arange(n)) & 1 for n in (VISIBLE, HIDDEN)]


class Toy(AbstractConditional):
    """A row is the gates, and then the visible state."""

    coupling: Factored
    visible: Centred
    hidden: Centred

    def given(self, values):
        coupling = replace(self.coupling, gates=values[:, :FACTORS])
        return BlockEnergy(self.visible, self.hidden, coupling), values[:, FACTORS:]

    def penalty(self):
        return 0.0

    def updated(self, update):
        return self


def toy(rng):
    filters = (rng.normal(size=(FACTORS, n)) for n in (VISIBLE, HIDDEN))
    layers = (Centred(Bernoulli(rng.normal(size=n)), rng.random(n)) for n in (VISIBLE, HIDDEN))
    return single(Toy(Factored(*filters, np.zeros(FACTORS)), *layers))


def rows(rng, n):
    return np.hstack([rng.normal(size=(n, FACTORS)), rng.random((n, VISIBLE)) < 0.5]).astype("f4")


def enumerated(model, row):
    v, h = STATES[0] - model.visible.offset, STATES[1] - model.hidden.offset
    weights = model.coupling.visible.T @ np.diag(row[:FACTORS]) @ model.coupling.hidden
    own = (STATES[0] @ model.visible.units.bias)[:, None] + STATES[1] @ model.hidden.units.bias
    table = logsumexp(own + v @ weights @ h.T, axis=1)
    return table[int(row[FACTORS:] @ 2 ** np.arange(VISIBLE))] - logsumexp(table)


@pytest.mark.parametrize(("most_states", "tolerance"), [(64, 1e-5), (1, 0.04)])
def test_scores_match_enumeration(rng, monkeypatch, most_states, tolerance):
    monkeypatch.setattr(conditional, "MAX_STATES", most_states)
    model, values = toy(rng), rows(rng, 300)
    batches = batches_of(values)
    misses = conditional.conditional_scores((0,), model, batches)
    misses -= [enumerated(model, row) for row in values]
    assert abs(misses.mean()) < tolerance
    assert misses.std() < 6 * tolerance


def test_long_chains_give_the_gradient_of_the_likelihood(rng):
    model, values = toy(rng), rows(rng, 4)
    many, loss = np.repeat(values, 5000, axis=0), ConditionalDivergence(30)
    sampled = jax.jit(jax.grad(lambda m: loss.losses(key_from((0,)), m, many).mean()))(model)
    exact = jax.grad(lambda m: -conditional._exact(m, values, VISIBLE, False).mean())(model)
    for ours, truth in zip(jax.tree.leaves(sampled), jax.tree.leaves(exact), strict=True):
        np.testing.assert_allclose(ours, truth, atol=0.03)
