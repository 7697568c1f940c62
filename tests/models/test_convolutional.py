"""Pooled units, convolution and the convolutional RBM, against loops and enumeration."""

import itertools

import equinox as eqx
import jax
import numpy as np
import pytest
from scipy.signal import correlate
from scipy.special import logsumexp, softmax

from reverie.estimators.rbm_parameters import single
from reverie.keys import key_from
from reverie.likelihood.exact import exact_log_partition
from reverie.models.convolutional import Convolution, ConvolutionalRBM
from reverie.sampling.gibbs import sweep
from reverie.units import Pooled
from reverie.units.categorical import IMPOSSIBLE
from tests.oracles import LEAST_P, p_value


def test_pooled_units_against_their_states(rng):
    bias, field = rng.normal(size=(2, 2, 3, 2))  # places, detectors, maps
    bias[1, 1] = IMPOSSIBLE
    units, field = single(Pooled(bias.ravel(), 3, 2)), single(field.ravel())
    grids = np.reshape(list(itertools.product([0.0, 1.0], repeat=12)), (-1, 2, 3, 2))
    states = grids[(grids.sum(2) <= 1).all((1, 2)) & ~grids[:, 1, 1].any(1)].reshape(-1, 12)
    log_mass = states @ (bias.ravel() + field)
    chances = softmax(log_mass)

    @jax.jit
    def measured(field):
        samples = units.sample(key_from((0,)), field + np.zeros((20_000, 1), np.float32))
        return *jax.value_and_grad(units.log_normalizer)(field), units.mean(field), samples

    value, slope, mean, samples = measured(field)
    assert value == pytest.approx(logsumexp(log_mass), abs=1e-5)
    np.testing.assert_allclose([slope, mean], [chances @ states] * 2, atol=1e-6)
    assert p_value(samples, states, chances) > LEAST_P
    assert all(np.isfinite(each).all() for each in measured(500 * field))
    assert units.n_values.prod() == len(states)
    np.testing.assert_array_equal(units.embed(units.values(states)), states)
    found = units.matching(chances @ states, None, 1e9)
    np.testing.assert_allclose(softmax(states @ found.bias), chances, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "size", "pool"),
    [((7, 6), (3, 2), (2, 3)), ((9, 1), (3, 1), (3, 1)), ((4, 4), (2, 2), (1, 1))],
)
def test_convolution_is_a_valid_correlation_and_down_is_its_adjoint(shape, size, pool, rng):
    filters, image = single((rng.normal(size=(*size, 2, 3)), rng.normal(size=(*shape, 2))))
    coupling = Convolution(filters, shape, pool)
    hidden = single(rng.normal(size=np.prod([*coupling.grid, *pool, 3])))
    both = jax.jit(lambda v, h: (coupling.up(v), coupling.down(h), coupling.within()))
    up, down, within = jax.device_get(both(image.ravel(), hidden))
    maps, within = (e.reshape(*coupling.grid, *pool, 3).swapaxes(1, 2) for e in (up, within))
    expected = np.dstack([correlate(image, filters[..., at], "valid") for at in range(3)])
    np.testing.assert_allclose(maps[within], expected.ravel(), atol=1e-5)
    assert up @ hidden == pytest.approx(image.ravel() @ down, abs=1e-4)


def test_free_energy_log_z_and_samples_against_enumeration(rng):
    """A binary image of 4 x 2 has three detectors in each of two maps: a block, and half of one."""
    weights, bias, hidden_bias = rng.normal(size=(2, 2, 2)), rng.normal(size=8), rng.normal(size=2)
    offset, activity = rng.random(8), np.array([0.1, 0.3])
    parts = weights[:, :, None], bias, None, hidden_bias, offset, activity, 0.0
    model = single(ConvolutionalRBM(*parts, (4, 2), (2, 1)))
    visible = np.array(list(itertools.product([0.0, 1.0], repeat=8)))
    hidden = np.reshape(list(itertools.product([0.0, 1.0], repeat=6)), (-1, 3, 2))
    hidden = hidden[(hidden[:, :2].sum(1) <= 1).all(1)]
    images = (visible - offset).reshape(-1, 4, 2)
    fields = np.stack([np.tensordot(images[:, y : y + 2], weights) for y in range(3)], 1)
    coupled = np.tensordot(fields, hidden - activity, ((1, 2), (1, 2)))
    log_mass = logsumexp(coupled + hidden.sum(1) @ hidden_bias, 1) + visible @ bias

    energy = jax.device_get(model.plain())
    free = jax.jit(lambda states: energy.free_energy(states))(single(visible))
    found = -np.asarray(free) - exact_log_partition(energy)
    np.testing.assert_allclose(found, log_mass - logsumexp(log_mass), atol=1e-4)
    draw = eqx.filter_jit(lambda start: sweep(key_from((0,)), model.energy(), start, 30))
    assert p_value(draw(np.ones((10_000, 8), np.float32)), visible, softmax(log_mass)) > LEAST_P
