import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from reverie.estimators.rbm_parameters import single
from reverie.keys import key_from
from reverie.sampling.hmc import ACCEPTANCE, HMC, Warp, leapfrog
from reverie.sampling.kernel import Chains, Cycle
from reverie.sampling.smooth import AbstractSmooth, Mixture

N = 4000
COVARIANCE = np.array([[1.0, 0.8], [0.8, 1.0]])


class Normal(AbstractSmooth):
    precision: jax.Array
    wall: jax.Array  # past which the energy is `beyond`
    beyond: jax.Array

    def free_energy(self, x):
        return jnp.where(x[:, 0] > self.wall, self.beyond, (x @ self.precision * x).sum(1) / 2)


def normal(wall=np.inf, beyond=0.0):
    return single(Normal(np.linalg.inv(COVARIANCE), wall, beyond))


def hmc(size):
    return HMC(np.array(size, np.float32), np.array(8, np.int32))


@eqx.filter_jit
def _walk(kernel, target, x, n_steps, key):
    return kernel.run(key, target, Chains.at(target, x), n_steps).hidden


def walk(kernel, target, x, n_steps, seed=0):
    return np.asarray(_walk(kernel, target, np.float32(x), np.array(n_steps), key_from((seed,))))


def test_leapfrog_reverses_and_is_of_second_order(rng):
    x, momentum = np.float32(rng.normal(size=(2, 100, 2)))
    target, run, errors = normal(), jax.jit(leapfrog), []
    for size, n_steps in ((0.1, 10), (0.05, 20)):
        end, last = run(target, x, momentum, size, n_steps)
        np.testing.assert_allclose(run(target, end, -last, size, n_steps)[0], x, atol=1e-4)
        kinetic = (last**2 - momentum**2).sum(1) / 2
        errors.append(abs(target.free_energy(end) - target.free_energy(x) + kinetic).mean())
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize(("offset", "n_steps"), [(0, 3), (4, 40)], ids=["exact start", "bad start"])
def test_hmc_gives_a_gaussians_moments(rng, offset, n_steps):
    start = rng.multivariate_normal([offset, -offset], COVARIANCE, N)
    found = walk(hmc(0.55), normal(), start, n_steps)  # so long a step needs its rejections
    np.testing.assert_allclose(found.mean(0), 0, atol=4 / N**0.5)
    np.testing.assert_allclose(np.cov(found.T), COVARIANCE, atol=6 / N**0.5)
    assert np.var(found @ [1, -1]) == pytest.approx(0.4, rel=6 / N**0.5)


@pytest.mark.parametrize("beyond", [np.nan, -np.inf, np.inf, -1e6])
def test_a_diverging_trajectory_is_rejected(beyond):
    found = walk(hmc(0.3), normal(0.5, beyond), np.zeros((N, 2)), 5)
    assert found[:, 0].max() <= 0.5 and found.std() > 0.5


@pytest.mark.parametrize("size", [1e-2, 10])
def test_the_step_tunes_itself(rng, size):
    kernel, x = hmc(size), np.float32(rng.multivariate_normal([0, 0], COVARIANCE, N))
    for step in range(300):
        before, x = x, walk(kernel, normal(), x, 1, step)
        moved = np.float32((before != x).any(1).mean())
        kernel = jax.device_get(kernel.tuned(moved))
    assert moved == pytest.approx(ACCEPTANCE, abs=0.04)


def test_jumps_share_chains_out_between_distant_modes(rng):
    means = np.array([[0.0, 0], [20, 20]])
    target = single(Mixture(np.log([0.8, 0.2]), means, np.array([[1.0, 1], [0.3, 0.3]])))
    sketch = single(Mixture(np.log([0.4, 0.6]), means + 0.1, np.array([[1.2, 1], [0.4, 0.3]])))
    start = means[1] + 0.3 * rng.normal(size=(N, 2))
    assert (walk(hmc(0.2), target, start, 40)[:, 0] > 10).all()
    found = walk(Cycle((Warp(sketch), hmc(0.2))), target, start, 40)
    far = found[:, 0] > 10
    assert far.mean() == pytest.approx(0.2, abs=4 * 0.4 / N**0.5)
    assert (found[~far].std(), found[far].std()) == pytest.approx((1, 0.3), rel=0.07)
