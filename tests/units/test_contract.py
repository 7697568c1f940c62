"""One contract for every kind of unit, plain and wrapped."""

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

from reverie.estimators.rbm_parameters import single
from reverie.keys import key_from
from reverie.units import Centred, Clamped, Tempered
from tests.oracles import KINDS, LEAST_P, make_units, p_value, support, unit_energy

N = 40_000


@pytest.fixture(params=KINDS)
def units(request, rng):
    return make_units(request.param, 2, rng)


@pytest.fixture
def field(units, rng):
    return single(rng.normal(size=units.bias.shape))


@pytest.fixture(params=["plain", "centred", "tempered"])
def case(request, units, field):
    """Units, all their states, and the log of each state's unnormalised mass under the field."""
    states, volume = support(units)
    offset, beta = np.full_like(field, 0.3), np.float32(0.6)
    wrapped, coupling = {
        "plain": (units, states @ field),
        "centred": (Centred(units, offset), (states - offset) @ field),
        "tempered": (Tempered(units, beta), beta * states @ field),
    }[request.param]
    return wrapped, states, coupling - unit_energy(units, states) + volume


def test_energy(units):
    states, _ = support(units)
    np.testing.assert_allclose(units.energy(single(states)), unit_energy(units, states), atol=1e-3)


def test_log_normalizer_and_mean(case, field):
    units, states, log_mass = case
    assert units.log_normalizer(field) == pytest.approx(logsumexp(log_mass), abs=1e-5)
    np.testing.assert_allclose(units.mean(field), softmax(log_mass) @ states, atol=1e-5)


def test_samples(case, units, field):
    wrapped, states, log_mass = case
    samples = np.asarray(wrapped.sample(key_from((0,)), np.tile(field, (N, 1))))
    if np.isfinite(units.n_values).all():
        assert p_value(samples, states, softmax(log_mass)) > LEAST_P
    else:
        scores = (samples - softmax(log_mass) @ states) * np.exp(-units.log_variance / 2)
        assert stats.kstest(scores.ravel(), "norm").pvalue > LEAST_P


@pytest.mark.parametrize("size", [0.0, 1.0, 500.0])
def test_mean_is_the_slope_of_the_log_normalizer_however_strong_the_field(units, field, size):
    value, slope = jax.value_and_grad(units.log_normalizer)(field * np.float32(size))
    assert np.isfinite(value)
    np.testing.assert_allclose(slope, units.mean(field * np.float32(size)), atol=1e-4, rtol=1e-5)


def test_shifted_absorbs_a_field(units, field):
    np.testing.assert_allclose(units.shifted(field).mean(0 * field), units.mean(field), atol=1e-6)


@pytest.mark.parametrize("kind", [*KINDS, "drelu"])
def test_blend_is_a_geometric_mixture_and_scaled_a_power(kind, rng):
    units, base = make_units(kind, 2, rng), make_units(kind, 2, rng)
    states = support(units)[0][::2]
    expected = 0.3 * unit_energy(units, states) + 0.7 * unit_energy(base, states)
    gap = np.asarray(units.blend(base, np.float32(0.3)).energy(single(states))) - expected
    assert np.ptp(gap) < 1e-3
    cooled = single(units.scaled(1.5)).energy(single(states))
    np.testing.assert_allclose(cooled, 1.5 * unit_energy(units, states), atol=1e-3)


def test_matching_recovers_the_units(units):
    states, _ = support(units)
    probabilities = softmax(-unit_energy(units, states))
    mean = probabilities @ states
    found = single(units.matching(mean, probabilities @ (states - mean) ** 2, 1e9))
    np.testing.assert_allclose(softmax(-unit_energy(found, states)), probabilities, atol=1e-5)


def test_values_undo_embed(units, field):
    states = units.sample(key_from((0,)), np.tile(field, (50, 1)))
    np.testing.assert_array_equal(units.embed(units.values(states)), states)


def test_clamped_sums_over_the_free_sites_alone(units, field):
    states, volume = support(units)
    state = single(states[len(states) // 2])
    held = np.array([True, False])
    entries = np.asarray(units.spread(held))
    agree = np.isclose(states[:, entries], state[entries]).all(1)
    expected = logsumexp((states @ field - unit_energy(units, states))[agree]) + volume / 2
    clamped = Clamped(units, held, state)
    assert clamped.log_normalizer(field) == pytest.approx(expected, abs=1e-5)
    samples = np.asarray(clamped.sample(key_from((0,)), np.tile(field, (200, 1))))
    assert (samples[:, entries] == state[entries]).all()
    assert samples[:, ~entries].std(0).max() > 0
