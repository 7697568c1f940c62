"""Smooth energies against closed forms, quadrature and finite differences."""

import itertools
from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import gammaln, logsumexp, softmax

from reverie.estimators.rbm_parameters import single
from reverie.keys import key_from
from reverie.likelihood.ais import SmoothAnnealer
from reverie.models.deep_energy import Bowl, DeepEnergy, Experts
from reverie.models.mean_covariance import Given, Torus
from reverie.sampling.kernel import Chains
from reverie.training.hamiltonian import Projection, SmoothContrastive
from reverie.training.objectives import Batch
from tests import smooth_oracles as oracles


def states(n_units):
    return np.array(list(itertools.product((0.0, 1.0), repeat=n_units)))


def test_an_mcrbm_is_a_mixture_of_gaussians(rng):
    model = oracles.mean_covariance(rng, normalised=False)
    masses = [oracles.gaussian_given(model, each[:3], each[3:])[0] for each in states(5)]
    assert oracles.quadrature(model) == pytest.approx(logsumexp(masses), abs=1e-4)


def test_a_hidden_state_gives_its_gaussian(rng):
    model, state = oracles.mean_covariance(rng, normalised=False), np.float32([1, 0, 1, 0, 1])
    _, mean, covariance = oracles.gaussian_given(model, state[:3], state[3:])
    target, (x, hmc, _) = Given(model, state[None]), oracles.walkers(rng, n_chains=4000)
    found = jax.jit(lambda x: hmc.run(key_from((0,)), target, Chains.at(target, x), 30).hidden)(x)
    np.testing.assert_allclose(found.mean(0), mean, atol=0.06)
    np.testing.assert_allclose(np.cov(found.T), covariance, atol=0.06)


def test_a_square_product_of_student_t_has_its_closed_form(rng):
    weights, gain = rng.normal(size=(2, 2)) + 2 * np.eye(2), np.array([3.0, 4.0])
    layer = Experts(weights, np.zeros(2), gain, np.zeros(2), 1.0, sigmoid=False)
    model = single(DeepEnergy(Bowl(np.full(2, -40), np.zeros(2)), (layer,)))
    each = np.log(np.pi) / 2 + gammaln(gain - 0.5) - gammaln(gain)
    expected = each.sum() - np.linalg.slogdet(weights)[1]
    assert oracles.quadrature(model) == pytest.approx(expected, abs=1e-3)


def test_one_sigmoid_layer_holds_the_gaussian_rbm(rng):
    """With gains of -1, and hidden units of -1/2 and 1/2."""
    weights, bias, zeros = rng.normal(size=(3, 2)), rng.normal(size=3), np.zeros(2)
    layer = Experts(weights, bias, -np.ones(3), zeros, 1.0, sigmoid=True)
    hidden = states(3) - 0.5
    expected = logsumexp(hidden @ bias + np.square(hidden @ weights).sum(1) / 2) + np.log(2 * np.pi)
    model = single(DeepEnergy(Bowl(zeros, zeros), (layer,)))
    assert oracles.quadrature(model) == pytest.approx(expected, abs=1e-4)


def test_pooled_slopes_match_finite_differences(rng):
    model, x = oracles.mean_covariance(rng, normalised=True), rng.normal(size=(4, 2))
    with jax.enable_x64(), jax.numpy_dtype_promotion("standard"):
        own, x = jax.tree.map(np.float64, (model.covariances, x))
        total = jax.jit(lambda both: jax.numpy.sin(both[0].field(both[1])).sum())
        leaves, tree = jax.tree.flatten((own, x))
        for at, slope in enumerate(jax.tree.leaves(jax.jit(jax.grad(total))((own, x)))):
            push = 1e-6 * rng.normal(size=slope.shape)
            ends = [[*leaves[:at], leaves[at] + by, *leaves[at + 1 :]] for by in (push, -push)]
            high, low = (float(total(jax.tree.unflatten(tree, each))) for each in ends)
            assert (high - low) / 2 == pytest.approx(float((slope * push).sum()), rel=1e-5)


@pytest.mark.parametrize("kind", ["sigmoid", "student_t", "mcrbm"])
def test_ais_meets_quadrature(rng, kind):
    model = (
        oracles.mean_covariance(rng, True)
        if kind == "mcrbm"
        else oracles.stack(rng, kind == "sigmoid")
    )
    found = SmoothAnnealer((0,), model, oracles.walkers(rng)).log_partition()
    assert found.value == pytest.approx(exact := oracles.quadrature(model), abs=0.05)
    assert found.lower - 0.01 < exact < found.upper + 0.01


def test_the_sampled_gradient_is_the_exact_one(rng):
    model, carry = oracles.stack(rng, False), oracles.walkers(rng, n_chains=8000)
    data, points = np.float32(rng.normal(1, 0.5, (8000, 2))), np.float32(oracles.plane(8, 200)[0])
    shares = softmax(-np.float64(model.free_energy(points)))
    carry = carry._replace(positions=rng.choice(points, 8000, p=shares))

    def loss(model):
        return model.free_energy(data).mean() + jax.nn.logsumexp(-model.free_energy(points))

    objective = SmoothContrastive(single(Projection(np.eye(2), np.zeros(2))))
    batch = Batch(data, np.ones(8000, np.float32))
    found = jax.jit(SmoothContrastive.gradient)(objective, key_from((0,)), model, carry, batch)[0]
    for ours, exact in zip(
        *(jax.tree.leaves(replace(e, decay=0.0)) for e in (found, jax.jit(jax.grad(loss))(model))),
        strict=True,
    ):
        np.testing.assert_allclose(ours, exact, atol=0.07)


@pytest.mark.parametrize("torus", [Torus(576, 144, 9), Torus(900, 144, 14), Torus(7, 3, 5)])
def test_pools_are_local_and_use_every_factor(torus):
    members = torus.members
    assert len(np.unique(members)) == torus.n_factors
    if torus.pool_size == 9:  # windows of 3 x 3 at stride 2
        assert sorted(members[0]) == [0, 1, 23, 24, 25, 47, 552, 553, 575]
