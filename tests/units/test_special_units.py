"""The units that the common contract cannot cover."""

import itertools

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp, softmax

from reverie.estimators.rbm_parameters import single
from reverie.keys import key_from
from reverie.units import DoubleReLU, Multinomial, NoisyReLU
from tests.oracles import LEAST_P, p_value, unit_energy

N = 20_000


@pytest.mark.parametrize(
    ("field", "gap"), [(0.3, 0.5), (-1, -3), (9, 0), (-25, 1), (2, 14), (0, 7)]
)
def test_drelu_against_quadrature(field, gap):
    units, field = single(DoubleReLU(*np.array([[0.2], [1.4], [0.6], [gap]]))), np.float32([field])
    grid = np.linspace(-60, 20, 400_001)
    log_mass = grid * field - unit_energy(units, grid[:, None])
    value, slope = jax.value_and_grad(units.log_normalizer)(field)
    assert value == pytest.approx(logsumexp(log_mass) + np.log(grid[1] - grid[0]), abs=2e-4)
    np.testing.assert_allclose([units.mean(field), slope], softmax(log_mass) @ grid, atol=2e-4)
    samples = np.asarray(units.sample(key_from((0,)), np.tile(field, (N, 1)))).ravel()
    cumulative = np.cumsum(softmax(log_mass))
    assert stats.kstest(samples, lambda x: np.interp(x, grid, cumulative)).pvalue > LEAST_P


def test_drelu_is_finite_under_every_field():
    units = single(DoubleReLU.standard(np.zeros(1)))
    field = np.linspace(-40, 40, 80_001, dtype=np.float32)[:, None]
    expected = field[:, 0] ** 2 / 2 + np.log(2 * np.pi) / 2
    np.testing.assert_allclose(units.log_normalizer(field), expected, rtol=1e-5, atol=1e-5)
    assert abs(units.sample(key_from((0,)), field) - field).max() < 6


def test_noisy_relu_has_the_mean_and_the_zeros_of_a_rectified_normal():
    x = np.float32([-1, 0.2, 3])
    samples = np.asarray(NoisyReLU(x).sample(key_from((0,)), np.zeros((N, 3), np.float32)))
    deviation = np.sqrt(expit(x))
    mean = x * stats.norm.cdf(x / deviation) + deviation * stats.norm.pdf(x / deviation)
    np.testing.assert_allclose(samples.mean(0), mean, atol=0.02)
    np.testing.assert_allclose((samples == 0).mean(0), stats.norm.cdf(-x / deviation), atol=0.012)


def test_multinomial_against_all_word_sequences(rng):
    units, field = single((Multinomial(rng.normal(size=3), np.array([4])), rng.normal(size=3)))
    counts = np.eye(3)[list(itertools.product(range(3), repeat=4))].sum(1)
    log_mass = counts @ (units.bias + field)
    assert units.log_normalizer(field) == pytest.approx(logsumexp(log_mass), abs=1e-5)
    np.testing.assert_allclose(units.mean(field), softmax(log_mass) @ counts, atol=1e-5)
    bags, which = np.unique(counts, axis=0, return_inverse=True)
    samples = units.sample(key_from((0,)), np.tile(field, (N, 1)))
    assert p_value(samples, bags, np.bincount(which, softmax(log_mass))) > LEAST_P


@pytest.mark.parametrize("n_words", [31, 64, 1500])
def test_each_document_keeps_its_length_and_its_own_shares(n_words, rng):
    lengths, field = (
        np.float32([[0], [90_000], [1], [50_000]]),
        single(rng.normal(size=(4, n_words)) / 2),
    )
    counts = np.asarray(Multinomial(0 * field[0], lengths).sample(key_from((0,)), field), float)
    np.testing.assert_array_equal(counts.sum(1), lengths[:, 0])
    for row in (1, 3):
        expected = softmax(np.float64(field[row])) * counts[row].sum()
        assert stats.chisquare(counts[row], expected).pvalue > LEAST_P
