from dataclasses import replace

import equinox as eqx
import jax
import numpy as np
import pytest
from scipy.special import logsumexp

from reverie.estimators.rbm_parameters import single
from reverie.keys import key_from
from reverie.models.rbm import CentredRBM
from reverie.training.contrastive import Contrastive, Particles
from reverie.training.objectives import Batch
from reverie.units import Centred
from tests import oracles
from tests.oracles import KINDS, make_energy

N = 100_000


def centred(kind, rng, **options):
    energy = make_energy(kind, rng, scale=0.5)
    visible, hidden = (
        Centred(u, rng.random(u.bias.shape)) for u in (energy.visible, energy.hidden)
    )
    return single(CentredRBM(visible, hidden, energy.coupling.weights, energy.visible, **options))


def loss(model, chosen):
    """The mean negative log-likelihood of the visible states with those indices, in float64."""
    _, _, log_mass = oracles.joint(jax.tree.map(np.float64, model).plain())
    return logsumexp(log_mass) - logsumexp(log_mass[chosen], axis=1).mean()


def exact_gradient(model, chosen, where):
    def nudged(index, step):
        leaf = np.array(where(model), np.float64)
        leaf[index] += step
        return loss(eqx.tree_at(where, model, leaf), chosen)

    indices = np.ndindex(where(model).shape)
    return np.array([(nudged(index, 1e-4) - nudged(index, -1e-4)) / 2e-4 for index in indices])


@pytest.mark.parametrize("kind", KINDS)
def test_centring_and_recentring_change_no_probability(kind, rng):
    model = centred(kind, rng)
    states = model.visible.sample(key_from((0,)), np.zeros((20, model.weights.shape[1]), "f"))
    moved = model.recentred(None, single(rng.random(3)))
    assert (moved.hidden.offset != model.hidden.offset).all()
    for other in (model.plain(), moved.energy()):
        assert np.ptp(model.energy().free_energy(states) - other.free_energy(states)) < 1e-4


@pytest.mark.parametrize(
    ("kind", "objective"),
    [
        *((kind, Contrastive(True)) for kind in KINDS),
        ("bernoulli", Contrastive(True, np.array(2), np.float32(1))),
        ("bernoulli", Contrastive(False, np.array(30))),
    ],
)
def test_the_sampled_gradient_is_the_exact_one(kind, objective, rng):
    model = centred(kind, rng)
    states, _, log_mass = oracles.joint(model.plain())
    chosen = np.argsort(-logsumexp(log_mass, 1))[[0, 1, 1, 3]]
    values = np.tile(model.visible.units.values(single(states[chosen])), (N // 4, 1))
    hidden, probabilities = oracles.hidden_marginal(model.plain())
    chains = hidden[rng.choice(len(hidden), N, p=probabilities)]
    carry, batch = single((Particles(chains, rng.normal(size=(4, 3))), Batch(values, np.ones(N))))
    gradient, _ = eqx.filter_jit(objective.gradient)(key_from((0,)), model, carry, batch)
    parts = [lambda m: m.weights, lambda m: m.visible.units.bias, lambda m: m.hidden.units.bias]
    if kind == "side by side":
        parts[1] = lambda m: m.visible.units.parts[1].bias
    if kind == "gaussian":
        parts.append(lambda m: m.visible.units.log_variance)
    for where in parts:
        expected = exact_gradient(model, chosen, where)
        np.testing.assert_allclose(where(gradient).ravel(), expected, atol=0.02)


def test_padding_rows_do_not_count(rng):
    model, weights = centred("bernoulli", rng), single(np.arange(8) < 3)
    carry = single(Particles(np.ones((8, 3)), np.zeros((8, 3))))

    def gradient(padding):
        batch = Batch(single(np.where(weights[:, None], [1, 0], padding)), weights)
        return Contrastive(True).gradient(key_from((0,)), model, carry, batch)[0].weights

    np.testing.assert_array_equal(gradient(0), gradient(1))


def test_the_prior_is_weight_decay_near_zero_and_spares_large_weights(rng):
    model = replace(centred("bernoulli", rng, decay=0.1), weights=np.float32([[0.01, 10]] * 3))
    plain = jax.grad(CentredRBM.penalty)(model).weights[0]
    prior = jax.grad(CentredRBM.penalty)(replace(model, heavy_tailed=True)).weights[0]
    np.testing.assert_allclose(plain, [0.001, 1], rtol=1e-5)
    np.testing.assert_allclose(prior, [0.001, 1 / 401], rtol=1e-3)
