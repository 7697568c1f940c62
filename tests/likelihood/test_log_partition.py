import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

from reverie import RBM
from reverie.likelihood import ais, exact
from reverie.likelihood.bounds import bracket
from reverie.sampling.annealing import anneal, anneal_from_base
from reverie.sampling.atlas import Atlas, mixer
from reverie.sampling.paths import Path
from reverie.units import Bernoulli
from tests import oracles
from tests.oracles import KINDS, make_energy, make_path, two_modes

NO_ATLAS = Atlas(*np.empty((2, 0, 3), np.float32))


@pytest.mark.parametrize("n_hidden", [1, 7])
@pytest.mark.parametrize("hidden", ["bernoulli", "spin"])
@pytest.mark.parametrize("visible", KINDS)
def test_exact_over_either_layer(visible, hidden, n_hidden, rng):
    energy = make_energy(visible, rng, hidden, n_hidden=n_hidden, scale=0.5)
    assert exact.exact_log_partition(energy) == pytest.approx(
        oracles.log_partition(energy), abs=1e-4
    )


def test_exact_in_blocks_that_do_not_divide_the_states(rng, monkeypatch):
    monkeypatch.setattr(exact, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(exact, "_BLOCKS_PER_CALL", 3)
    energy = make_energy("categorical", rng, n_visible=5, n_hidden=9)
    assert exact.exact_log_partition(energy) == pytest.approx(
        oracles.log_partition(energy), abs=1e-4
    )


def test_exact_refuses_a_large_model_at_once():
    rbm = RBM.from_parameters(np.zeros((40, 50)), np.zeros(50), np.zeros(40))
    with pytest.raises(ValueError, match=r"50 visible and 40 hidden.*ais"):
        rbm.log_partition("exact")


@pytest.mark.parametrize("visible", KINDS)
def test_weights_are_unbiased_in_both_directions_even_on_a_coarse_schedule(visible, rng):
    energy, n_chains = make_energy(visible, rng, scale=0.5), 50_000
    path, betas = make_path(energy), np.array([0, 0.3, 0.8, 1])
    kernel = mixer(rng.normal(size=(4, 3)).astype(np.float32), 0.5)
    ratio = oracles.log_partition(energy) - float(path.base_log_partition())
    states, probabilities = oracles.hidden_marginal(energy)
    samples = states[rng.choice(len(states), n_chains, p=probabilities)].astype(np.float32)
    forward = anneal_from_base((0,), path, kernel, n_chains, betas).log_weights - ratio
    reverse = anneal((1,), path, kernel, samples, betas[::-1]).log_weights + ratio
    for weights in np.exp([forward, reverse]):
        assert abs(weights.mean() - 1) < 4 * weights.std() / np.sqrt(n_chains)


@pytest.mark.parametrize("visible", KINDS)
def test_the_interval_holds_the_exact_value(visible, rng):
    energy = make_energy(visible, rng)
    found = ais.AtlasAnnealer((0,), make_path(energy), NO_ATLAS).log_partition()
    assert found.lower <= oracles.log_partition(energy) <= found.upper < found.lower + 0.25


@pytest.mark.parametrize("share", [0.5, 0.01, 1e-9])
def test_a_model_with_far_modes(share):
    rbm = RBM.from_parameters(*two_modes(200, share=share), random_state=0)
    found, truth = rbm.log_partition("ais"), rbm.log_partition("exact").value
    assert found.lower <= truth <= found.upper
    assert found.value == pytest.approx(truth, abs=0.2)


def test_a_narrow_mode_that_annealing_misses_does_not_flatter_the_score():
    """The hidden units turn on for one pattern only, which holds nearly all the mass."""
    weights, hidden = np.full((20, 100), 5.0), np.full(20, -500 + (100 * np.log(2) + 10) / 20)
    energy = RBM.from_parameters(weights, np.zeros(100), hidden)._model()
    path = Path(energy, energy.visible, Bernoulli(np.full(20, -50, np.float32)))
    truth = exact.exact_log_partition(energy)
    lost = Atlas(np.zeros((8, 20), np.float32), np.empty((0, 20), np.float32))
    blind = ais.AtlasAnnealer((0,), path, lost).log_partition(512)
    assert blind.forward < truth - 9  # what plain annealing would report
    scouted = lost._replace(scouts=np.ones((1, 20), np.float32))
    found = ais.AtlasAnnealer((0,), path, scouted).log_partition(512)
    assert found.lower <= truth <= found.upper
    assert found.value > truth - 0.5


def test_a_spent_budget_is_reported(rng, monkeypatch):
    monkeypatch.setattr(ais, "_FIRST_TEMPERATURES", 64)
    monkeypatch.setattr(ais, "_MAX_TEMPERATURES", 64)
    rbm = RBM.from_parameters(rng.normal(size=(300, 300)) * 3, np.zeros(300), np.zeros(300))
    with pytest.warns(ConvergenceWarning, match="pessimistic"):
        found = rbm.set_params(random_state=0).log_partition()
    assert found.value == max(found.forward, found.reverse)


def test_bracket_on_gaussian_work(rng):
    """Crooks's relation fixes both distributions, given their spread and the answer."""
    answer, spread = 7.0, 1.5
    forward = rng.normal(answer - spread**2 / 2, spread, 4000)
    reverse = rng.normal(-answer - spread**2 / 2, spread, 4000)
    found = bracket(forward, reverse)
    assert found.lower < answer < found.upper
    assert found.value == pytest.approx(answer, abs=0.05)
    assert found.forward == pytest.approx(logsumexp(forward) - np.log(4000))
