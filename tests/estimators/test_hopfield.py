import doctest
import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.exceptions import NotFittedError

import reverie
from reverie import HopfieldNetwork
from reverie.estimators import hopfield
from reverie.plot.couplings import couplings, energy_traces, recall

RULES = ["projection", "hebbian"]


def spins(rng, n_patterns, n_units=100):
    return rng.choice([-1, 1], (n_patterns, n_units))


def flips(rng, shape, share=0.1):
    return rng.random(shape) < share


@pytest.fixture
def correlated(rng):
    """Eight patterns that each differ from one prototype in a fifth of their cells."""
    return flips(rng, 144, 0.5) ^ flips(rng, (8, 144), 0.2)


@pytest.mark.parametrize("rule", RULES)
def test_couplings_and_energy_equal_their_closed_forms(rule, rng):
    X, states = spins(rng, 5), spins(rng, 7)
    expected = X.T @ X / 100 if rule == "hebbian" else np.linalg.pinv(X) @ X
    np.fill_diagonal(expected, 0)
    network = HopfieldNetwork(rule).fit(X)
    np.testing.assert_allclose(network.couplings_, expected, atol=1e-12)
    np.testing.assert_allclose(network.energy(states), -np.diag(states @ expected @ states.T) / 2)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("rule", RULES)
def test_from_every_state_energy_falls_one_unit_at_a_time_to_a_local_minimum(rule, rng):
    network = HopfieldNetwork(rule, random_state=0).fit(spins(rng, 3, 9))
    states = np.array(list(itertools.product([-1, 1], repeat=9)))
    ends, traces, J = network.recall(states), network.energy_trace(states), network.couplings_
    assert (ends * (ends @ J) > -1e-9).all()
    resting = (states * (states @ J) > -1e-9).all(1)  # ties included
    np.testing.assert_array_equal(resting, (ends == states).all(1))
    for state, end, trace in zip(states, ends, traces, strict=True):
        np.testing.assert_allclose(
            trace[[0, -1]], [-s @ J @ s / 2 for s in (state, end)], atol=1e-9
        )
        assert (np.diff(trace) < 0).all()
        if len(trace) > 1:  # the first step is the flip of a single unit
            assert np.isclose(trace[1] - trace[0], 2 * state * (J @ state)).any()
    np.testing.assert_array_equal(network.recall(states[::-7]), ends[::-7])


def test_the_default_recalls_correlated_patterns_where_hebb_s_rule_fails_aloud(correlated, rng):
    probes = correlated ^ flips(rng, correlated.shape)
    network = HopfieldNetwork(random_state=0).fit(correlated)
    np.testing.assert_array_equal(network.recall(probes), correlated)
    assert network.identify([*probes, ~correlated[0]]).tolist() == [*range(8), -1]
    with pytest.warns(UserWarning, match="8 of the 8 patterns are not fixed points.*projection"):
        assert not HopfieldNetwork("hebbian").fit(correlated).stable_.any()


def test_hebbian_memory_collapses_past_its_capacity(rng):
    def overlap(X):
        return (HopfieldNetwork("hebbian", random_state=0).fit(X).recall(X[:20]) * X[:20]).mean()

    assert overlap(spins(rng, 20, 400)) > 0.99
    with pytest.warns(UserWarning, match="0.138"):
        assert overlap(spins(rng, 100, 400)) < 0.7


def test_an_overfull_projection_says_so(rng):
    with pytest.warns(UserWarning, match="only .* of patterns return"):
        HopfieldNetwork().fit(spins(rng, 80))
    with pytest.raises(ValueError, match="span all 100 units"):
        HopfieldNetwork().fit(spins(rng, 120))


@pytest.mark.parametrize("rule", RULES)
def test_duplicates_are_stored_once_and_one_pattern_is_enough(rule, rng):
    X = spins(rng, 3)
    repeated = HopfieldNetwork(rule).fit(X[[0, 1, 0, 0, 2]])
    np.testing.assert_array_equal(repeated.patterns_, X)
    np.testing.assert_allclose(repeated.couplings_, HopfieldNetwork(rule).fit(X).couplings_)
    probe = np.where(flips(rng, 100, 0.3), -X[0], X[0])
    np.testing.assert_array_equal(HopfieldNetwork(rule).fit(X[:1]).recall(probe), X[0])


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X * 1.0,
        lambda X: (2 * X - 1).astype(np.int8),
        lambda X: (255 * X).astype(np.uint8).reshape(-1, 12, 12),
        lambda X: pd.DataFrame(X, index=list("abcdefgh")),
        lambda X: pd.DataFrame(np.where(X, "yes", "no")).add_prefix("q"),
    ],
)
def test_results_have_the_form_of_the_probes_after_loading_too(form, correlated, rng, tmp_path):
    X, probes = form(correlated), form(correlated ^ flips(rng, correlated.shape))
    HopfieldNetwork(random_state=0).fit(X).save(tmp_path / "memory.rvr")
    network = reverie.load(tmp_path / "memory.rvr")
    if isinstance(X, pd.DataFrame):
        pd.testing.assert_frame_equal(network.transform(probes), X)
    else:
        np.testing.assert_array_equal(network.transform(probes), X, strict=True)
    assert len(network.get_feature_names_out()) == 144


def test_grey_and_sparse_patterns(correlated, rng):
    grey = np.where(correlated, 0.55, 0) + 0.4 * rng.random(correlated.shape)
    for X in (grey, scipy.sparse.csr_array(correlated)):
        np.testing.assert_array_equal(HopfieldNetwork().fit(X).recall(X), correlated)


def test_unknown_cells_are_recalled_and_impute_keeps_the_known_ones(correlated):
    network, probes = HopfieldNetwork(random_state=0).fit(correlated), correlated * 1.0
    probes[:, 80:], probes[:, 0] = np.nan, 1 - probes[:, 0]
    np.testing.assert_array_equal(network.recall(probes), correlated)
    np.testing.assert_array_equal(network.impute(probes), correlated ^ (np.arange(144) == 0))
    last = [trace[-1] for trace in network.energy_trace(probes)]
    np.testing.assert_allclose(last, network.energy(correlated))
    assert np.isin(network.recall(np.full((1, 144), np.nan)), [0, 1]).all()


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[0, 1, 3.5]], "3.5 at row index 0, column index 2"),
        ([[0, 1, np.nan]], "column index 2: a pattern to store must be whole"),
        ([[0.1, 0.2, 0.3]], "every pattern is blank"),
        (np.ones((1, hopfield.MAX_UNITS + 1), bool), "at most 262,144 units"),
        (np.arange(6000)[:, None] >> np.arange(13) & 1, "at most 5,000 distinct patterns"),
    ],
)
def test_bad_patterns(X, message):
    with pytest.raises(ValueError, match=message):
        HopfieldNetwork().fit(X)


def test_bad_probes(correlated):
    with pytest.raises(NotFittedError):
        HopfieldNetwork().recall(correlated)
    with pytest.raises(ValueError, match="-1 at row index 0"):
        HopfieldNetwork().fit(correlated).recall(2 * correlated - 1)


def test_pictures(correlated):
    network = HopfieldNetwork(random_state=0).fit(correlated)
    first = recall(network, correlated).images[0].get_array()[15:27, 1:13]
    np.testing.assert_array_equal(first.ravel(), correlated[0])
    ends = [line.get_ydata()[-1] for line in energy_traces(network).lines]
    np.testing.assert_allclose(np.median(ends), network.energy(correlated))
    np.testing.assert_array_equal(couplings(network).images[0].get_array(), network.couplings_)


def test_docstring():
    failed, attempted = doctest.testmod(hopfield)
    assert attempted > failed == 0
