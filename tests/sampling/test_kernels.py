"""Each kernel keeps exact samples exact, and reaches them from a bad start."""

from dataclasses import replace

import equinox as eqx
import jax
import numpy as np
import pytest
from scipy.special import softmax

from reproductions import trajectory
from reverie.estimators.rbm_parameters import single
from reverie.keys import key_from
from reverie.sampling.atlas import mixer
from reverie.sampling.energy import BlockEnergy, Dense
from reverie.sampling.gibbs import Gibbs, sweep
from reverie.sampling.jumps import ModeJumps
from reverie.sampling.kernel import AbstractKernel, Chains
from reverie.sampling.tempering import ParallelTempering
from reverie.units import Bernoulli, Clamped
from tests import oracles
from tests.oracles import KINDS, LEAST_P, hidden_marginal, make_energy, make_path, p_value

N = 20_000


class MeanFieldGibbs(AbstractKernel):
    """A classic mistake, which these tests must catch: the visible means stand in for a sample."""

    def step(self, key, target, chains):
        field = target.hidden_field(target.visible.mean(chains.field))
        return Chains.at(target, target.hidden.sample(key, field))


@eqx.filter_jit
def run(kernel, target, hidden, n_steps):
    return kernel.run(key_from((0,)), target, Chains.at(target, hidden), n_steps).hidden


def tempering(kernel, energy, n_rungs=4):
    path = make_path(energy)
    betas = single(np.linspace(1, 0, n_rungs))
    return ParallelTempering(kernel, path.base_visible, path.base_hidden, betas)


def p_values(kernel, energy, rng, n_rungs=None):
    states, probabilities = hidden_marginal(energy)
    shape = (N,) if n_rungs is None else (n_rungs, N)
    exact = rng.choice(len(states), N, p=probabilities)
    if n_rungs:  # every rung must start at its own equilibrium
        path = make_path(energy)
        rungs = [path.at(beta).hidden_free_energy(single(states)) for beta in kernel.betas]
        exact = np.array([rng.choice(len(states), N, p=softmax(-np.float64(f))) for f in rungs])
    for start, n_steps in ((exact, 2), (np.full(shape, probabilities.argmin()), 150)):
        ends = run(kernel, energy, single(states[start]), np.array(n_steps))
        yield p_value(ends if n_rungs is None else ends[0], states, probabilities)


@pytest.mark.parametrize("hidden", ["bernoulli", "spin"])
@pytest.mark.parametrize("visible", KINDS)
@pytest.mark.parametrize("name", ["gibbs", "jumps"])
def test_kernel(name, visible, hidden, rng):
    energy = make_energy(visible, rng, hidden, scale=0.5)
    kernel = Gibbs() if name == "gibbs" else ModeJumps(single(rng.normal(size=(5, 3)) * 2))
    assert min(p_values(kernel, energy, rng)) > LEAST_P


@pytest.mark.parametrize("visible", ["bernoulli", "gaussian"])
@pytest.mark.parametrize("inner", ["gibbs", "mixer"])
def test_tempering_around_any_kernel(inner, visible, rng):
    energy = make_energy(visible, rng)
    kernel = Gibbs() if inner == "gibbs" else mixer(single(rng.normal(size=(5, 3))), 0.5)
    assert min(p_values(tempering(kernel, energy), energy, rng, n_rungs=4)) > LEAST_P


def test_a_biased_sampler_is_rejected(rng):
    assert max(p_values(MeanFieldGibbs(), make_energy("bernoulli", rng, scale=2), rng)) < LEAST_P


@pytest.mark.parametrize("name", ["gibbs", "jumps", "tempering"])
def test_only_jumps_and_tempering_cross_between_modes(name):
    weights, visible, hidden = single(oracles.two_modes())
    energy = BlockEnergy(Bernoulli(visible), Bernoulli(hidden), Dense(weights))
    landmarks = np.asarray(energy.hidden_field(single(np.repeat([[0], [1]], 40, axis=1))))
    flat = replace(energy, visible=Bernoulli(0 * visible))
    kernel = {
        "gibbs": Gibbs(),
        "jumps": ModeJumps(landmarks),
        "tempering": tempering(Gibbs(), flat, 16),
    }
    start = np.zeros((16, 3000, 4) if name == "tempering" else (3000, 4), np.float32)
    ends = run(kernel[name], energy, start, np.array(300)).reshape(-1, 3000, 4)[0]
    assert ends.mean() == pytest.approx(0 if name == "gibbs" else 0.2, abs=0.03)


@pytest.mark.parametrize("kind", ["bernoulli", "categorical"])
def test_clamped_sweeps_sample_the_conditional(kind, rng):
    energy = make_energy(kind, rng, n_visible=3)
    states, _, log_mass = oracles.joint(energy)
    held, start = np.array([False, True, False]), single(states[-1])
    entries = np.asarray(energy.visible.spread(held))
    agree = (states[:, entries] == start[entries]).all(1)
    target = replace(energy, visible=Clamped(energy.visible, held, start))
    ends = jax.jit(sweep)(key_from((0,)), target, np.tile(start, (N, 1)), 50)
    assert p_value(ends, states[agree], np.exp(log_mass).sum(1)[agree]) > LEAST_P


def test_trajectory_swaps_keep_both_models_exact_and_correct_a_bad_start(rng):
    live, earlier = (make_energy("bernoulli", rng, scale=0.5) for _ in range(2))
    (states, now), (_, before) = hidden_marginal(live), hidden_marginal(earlier)
    swap = jax.jit(trajectory.swap)

    def draw(probabilities, *shape):
        return single(states[rng.choice(8, shape, p=probabilities)])

    hidden, reservoir, _ = swap(key_from((0,)), live, earlier, draw(now, N), draw(before, 1, N))
    assert min(p_value(hidden, states, now), p_value(reservoir[0], states, before)) > LEAST_P
    assert swap(key_from((0,)), live, live, hidden, reservoir)[2] == 1
    hidden = 0 * hidden
    for step in range(60):
        hidden, *_ = swap(key_from((step,)), live, earlier, hidden, draw(before, 1, N))
    assert p_value(hidden, states, now) > LEAST_P
