import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from reverie import RBM
from reverie.sampling import equilibrium
from reverie.sampling.diagnostics import memory
from tests.oracles import LEAST_P, p_value, two_modes


def test_memory_sees_a_slow_mode_under_fast_noise(rng):
    cluster = 3 * (rng.random((256, 1)) < 0.2)
    before, after = rng.normal(size=(2, 256, 30))
    assert memory(before + cluster, after + cluster) > 0.9
    assert memory(before + cluster, after + cluster[::-1]) < equilibrium.FORGOTTEN
    assert memory(0 * before, 0 * after) == 0


def test_samples_follow_the_model(rng):
    rbm = RBM.from_parameters(rng.normal(size=(3, 4)) * 2, rng.normal(size=4), rng.normal(size=3))
    states = (np.arange(16)[:, None] >> np.arange(4)) & 1
    probabilities = np.exp(rbm.score_samples(states))
    assert p_value(rbm.sample(5000, random_state=0), states, probabilities) > LEAST_P
    agree = states[:, 2] == 1
    samples = rbm.sample(5000, given={2: 1}, random_state=0)
    assert p_value(samples, states[agree], probabilities[agree]) > LEAST_P


@pytest.mark.parametrize("share", [0.2, 0.97])
def test_far_modes_come_in_the_model_s_proportions(share):
    rbm = RBM.from_parameters(*two_modes(200, share=share), random_state=0)
    assert (rbm.sample(4000).mean(1) > 0.5).mean() == pytest.approx(share, abs=0.02)


def test_chains_that_do_not_mix_are_reported(monkeypatch):
    monkeypatch.setattr(equilibrium, "_JUMP_RATE", 0.0)
    monkeypatch.setattr(equilibrium, "_LONGEST_LAG", 64)
    weights, visible, hidden = two_modes(share=0.5)
    with pytest.warns(ConvergenceWarning, match="had not mixed"):
        RBM.from_parameters(weights, visible, hidden, random_state=0).sample()
