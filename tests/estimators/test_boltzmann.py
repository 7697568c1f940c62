"""Every model here has 16 units, so that they share their compiled code."""

import doctest

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import expit, logsumexp, softmax
from sklearn.base import clone

import reverie
from reverie import BoltzmannMachine
from reverie.estimators import boltzmann
from reverie.keys import key_from
from reverie.plot.couplings import couplings
from reverie.sampling.pairwise import sweep_units
from tests.oracles import LEAST_P, clusters, p_value

N = 16
BITS = (np.arange(1 << N)[:, None] >> np.arange(N) & 1).astype(np.float64)


def states_and_masses(machine):
    """Every state of all the units, and minus its energy."""
    states = 2 * BITS - 1 if machine.visible_ == "spin" else BITS
    return states, states @ machine.biases_ + ((states @ machine.couplings_) * states).sum(1) / 2


def given_row(machine, row):
    """The row's log-probability, and the probability of each state given its present cells."""
    states, masses = states_and_masses(machine)
    known = np.flatnonzero(row == row)
    allowed = np.where((states[:, known] == row[known]).all(1), masses, -np.inf)
    return logsumexp(allowed) - logsumexp(masses), softmax(allowed)


def fair(samples, states, probabilities):
    """Whether the first four columns have the right joint distribution."""
    kinds, index = np.unique(states[:, :4], axis=0, return_inverse=True)
    return p_value(samples[:, :4], kinds, np.bincount(index, probabilities)) > LEAST_P


def random_machine(visible="bernoulli", n_hidden=0):
    rng = np.random.default_rng(3)
    upper = np.triu(rng.normal(size=(N, N)), 1) * (0.25 if visible == "spin" else 0.8)
    biases = rng.normal(size=N) / 2
    return BoltzmannMachine.from_parameters(
        upper + upper.T, biases, visible, n_hidden=n_hidden, random_state=0
    )


@pytest.fixture(scope="module")
def clustered():
    X = clusters(np.random.default_rng(0), 3000, N, noise=0.02)
    return X, BoltzmannMachine(random_state=0).fit(X)


def test_a_sweep_draws_coupled_units_in_turn_within_and_across_groups():
    """Four units among 35 repel each other so that drawing any two at once would oscillate."""
    chosen, couplings = np.array([0, 1, 17, 34]), np.zeros((35, 35), np.float32)
    couplings[chosen[:, None], chosen] = inner = -3 * (1 - np.eye(4))
    biases = np.full((1, 35), 2, np.float32)
    biases[0, 5] = -np.inf
    sweep, states = jax.jit(sweep_units), np.ones((4000, 35), np.float32)
    for step in range(30):
        states = np.asarray(sweep(key_from((step,)), couplings, biases, states))
    kinds = BITS[:16, :4]
    masses = 2 * kinds.sum(1) + ((kinds @ inner) * kinds).sum(1) / 2
    assert p_value(states[:, chosen], kinds, softmax(masses)) > LEAST_P
    assert not states[:, 5].any()


@pytest.mark.parametrize(("visible", "n_hidden"), [("bernoulli", 0), ("spin", 3)])
def test_scores_features_and_gaps_equal_enumeration(visible, n_hidden, rng):
    machine, n_visible = random_machine(visible, n_hidden), N - n_hidden
    states, masses = states_and_masses(machine)
    assert machine.log_partition().value == pytest.approx(logsumexp(masses), abs=1e-4)
    X = states[rng.choice(len(states), 6, p=softmax(masses)), :n_visible]
    X[2, :3] = X[3, 4:12] = X[4, 1:] = X[5] = np.nan  # the last two need AIS
    scores, posteriors = zip(*(given_row(machine, row) for row in X), strict=True)
    means, tolerance = np.array(posteriors) @ states, np.repeat([1e-4, 0.25], [4, 2])
    assert (abs(machine.score_samples(X) - scores) < tolerance).all()
    np.testing.assert_array_equal(machine.score_samples(X[4:5]), machine.score_samples(X)[4:5])
    expected = (
        means[:, n_visible:] if n_hidden else expit(machine.biases_ + means @ machine.couplings_)
    )
    assert (abs(machine.transform(X) - expected)[:4] < 1e-4).all()
    low = states.min()
    assert (machine.impute(X) == np.where(means > (low + 1) / 2, 1, low)[:, :n_visible])[:4].all()
    on = (means[2:5, 4] - low) / (1 - low)
    np.testing.assert_allclose(machine.column_proba(X, 4)[3:5, 1], on[1:], atol=0.1)
    draws = np.array(machine.impute(X[[2, 4]], 600, random_state=0))
    assert fair(draws[:, 0], states, posteriors[2])
    assert fair(draws[:, 1], states, posteriors[4])


def test_ais_brackets_the_exact_log_partition():
    machine = random_machine("spin")
    found = machine.log_partition("ais", n_temperatures=256)
    assert found.lower < logsumexp(states_and_masses(machine)[1]) < found.upper < found.lower + 0.2


def test_samples_follow_the_model_at_a_temperature_and_given_values():
    machine = random_machine("spin", 3)
    states, masses = states_and_masses(machine)
    assert fair(machine.sample(2048), states, softmax(masses))
    samples = machine.sample(2048, given={1: -1, 9: 1}, temperature=2)
    allowed = (states[:, 1] == -1) & (states[:, 9] == 1)
    assert samples.shape == (2048, 13)
    assert fair(samples, states, softmax(masses / 2) * allowed)


def test_clusters_keep_their_proportion_and_the_likelihood_is_near_the_truth(clustered, tmp_path):
    machine = clustered[1]
    states, masses = states_and_masses(machine)
    assert softmax(masses) @ (states.mean(1) > 0.5) == pytest.approx(0.2, abs=0.02)
    test = clusters(np.random.default_rng(1), 3000, N, noise=0.02)
    wrong = np.stack([test.sum(1), N - test.sum(1)], 1)
    truth = logsumexp(wrong * np.log(0.02) + (N - wrong) * np.log(0.98), 1, [0.8, 0.2]).mean()
    assert truth - 0.1 < machine.score(test) < truth + 0.01
    machine.save(tmp_path / "machine.rvr")
    loaded = reverie.load(tmp_path / "machine.rvr")
    np.testing.assert_array_equal(loaded.score_samples(test), machine.score_samples(test))
    assert (loaded.sample(2048).mean(1) > 0.5).mean() == pytest.approx(0.2, abs=0.04)
    assert {"seconds", "training", "validation"} <= set(loaded.history_)


def test_only_local_minima_are_kept_and_no_rows(clustered):
    machine = clustered[1]
    chains, scouts = machine._learned.atlas
    assert not len(chains)
    assert ((2 * scouts - 1) * (machine.biases_ + scouts @ machine.couplings_) > 0).all()


def test_maximum_likelihood_matches_the_moments_and_finds_planted_couplings(rng):
    planted = random_machine("spin")
    states, masses = states_and_masses(planted)
    X = states[rng.choice(len(states), 5000, p=softmax(masses))].astype(np.int8)
    machine = BoltzmannMachine(weight_decay=0, n_iter=60, random_state=0).fit(X)
    weighted = states.T * softmax(states_and_masses(machine)[1])
    np.testing.assert_allclose(weighted.sum(1), X.mean(0), atol=0.015)
    np.testing.assert_allclose(weighted @ states, X.T @ (X / len(X)), atol=0.015)
    np.testing.assert_allclose(machine.couplings_, planted.couplings_, atol=0.15)
    assert machine.sample(n_steps=1).dtype == np.int8


def test_hidden_units_learn_a_rule_of_three_columns_from_a_frame_with_gaps(rng, tmp_path):
    bits = rng.random((2000, 8)) < 0.5
    bits[:, 2] = bits[:, 0] ^ bits[:, 1]  # which no pair of columns shows
    whole = pd.DataFrame(np.where(bits, "yes", "no"), columns=list("abcdefgh"))
    whole = whole.assign(g=bits[:, 6], h="same")
    X = whole.assign(c=whole.c.mask(rng.random(2000) < 0.1))
    BoltzmannMachine(8, n_iter=150, random_state=0).fit(X).save(tmp_path / "machine.rvr")
    machine = reverie.load(tmp_path / "machine.rvr")
    assert machine.score(whole) > -6.3 * np.log(2)  # six free bits, where pairs would give seven
    pd.testing.assert_frame_equal(machine.impute(X), whole)
    samples = machine.sample(200, given={"a": "yes"}, n_steps=200)
    assert (samples.dtypes == whole.dtypes).all()
    assert (set(samples.a), set(samples.h)) == ({"yes"}, {"same"})
    assert (samples.b != samples.c).mean() > 0.9
    assert machine.transform(X).shape == (2000, len(machine.get_feature_names_out())) == (2000, 8)
    with pytest.raises(ValueError, match="Row index 0, column 'b' holds neither"):
        machine.score(whole.assign(b="perhaps"))


def test_all_spellings_of_the_data_give_one_distribution(clustered):
    X, machine = clustered[0][500:700], BoltzmannMachine(n_iter=5, random_state=0)
    expected = clone(machine).fit(X).score_samples(X)
    words = pd.DataFrame(np.where(X, "yes", "no")).assign(patient_id=range(200))
    for other in (X > 0, 2 * X - 1, scipy.sparse.csr_array(X), pd.DataFrame(X), words):
        np.testing.assert_allclose(machine.fit(other).score_samples(other), expected, atol=1e-4)


def test_the_strongest_couplings_are_listed_and_drawn_by_name(rng):
    X = pd.DataFrame(rng.random((1000, N)) < 0.5).add_prefix("q")
    machine = BoltzmannMachine(n_iter=30, random_state=0).fit(X.assign(q9=~X.q4))
    (first, second, coupling), runner_up = machine.strongest_couplings(2).to_numpy()
    assert (first, second) == ("q4", "q9")
    assert coupling == machine.couplings_[4, 9] < -5 * abs(runner_up[2])
    assert [label.get_text() for label in couplings(machine).get_yticklabels()] == list(X)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[0, 1], [1, 0.5]], "0.5 at row index 1, column index 1: every value must be 0 or 1"),
        ([[-1, 1], [1, 2]], "2 at row index 1, column index 1: every value must be -1 or 1"),
        ([[0, 1], [1, np.inf]], "column index 1"),
        ([[np.nan, np.nan]], "Every value is missing"),
        (pd.DataFrame({"a": [0, 1, 1] * 3, "size": list("SML") * 3}), "'size' has more than two"),
        (pd.DataFrame({"a": [0, 1, 1], "age": [1.5, 2, 7]}), "'age' has more than two"),
        (["cats purr", "cats sleep"], "not sequences or texts"),
        (np.zeros((1, 4097)), "at most 4,096 units"),
    ],
)
def test_bad_data(X, message):
    with pytest.raises(ValueError, match=message):
        BoltzmannMachine().fit(X)


def test_bad_parameters():
    for matrix, message in (([[0, 1], [0, 0]], "symmetric"), (np.eye(2), "zero"), ([0], "square")):
        with pytest.raises(ValueError, match=message):
            BoltzmannMachine.from_parameters(matrix, [0, 0])
    with pytest.raises(ValueError, match="30 units"):
        BoltzmannMachine.from_parameters(np.zeros((30, 30)), np.zeros(30)).log_partition("exact")


def test_docstring():
    failed, attempted = doctest.testmod(boltzmann)
    assert attempted > failed == 0
