"""The replicated softmax, and hidden units that are real."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from scipy.special import logsumexp

import reverie
from reverie import RBM
from reverie.estimators import rbm_counts
from tests.oracles import independent_score


@pytest.fixture
def small(rng):
    parameters = (rng.normal(size=shape) / 2 for shape in [(3, 4), 4, 3])
    return RBM.from_parameters(*parameters, "counts", random_state=0)


def test_each_length_is_normalised_over_word_sequences(small):
    for length in (0, 1, 4):
        sequences = np.array(list(itertools.product(range(4), repeat=length)), int)
        assert logsumexp(small.score_samples(np.eye(4)[sequences].sum(1))) == pytest.approx(
            0, abs=1e-4
        )
    exact = small.log_partition(length=30).value
    assert small.log_partition("ais", length=30, n_temperatures=512).value == pytest.approx(
        exact, abs=0.05
    )


def test_log_z_between_the_knots(small):
    lengths = np.array([0, 1, 3, 10, 37, 150])
    exact, rough = (
        rbm_counts.log_partitions(lengths, small._log_z_at, each) for each in (True, False)
    )
    assert (abs(rough - exact) <= 0.01 * lengths + 1e-6).all()


def test_zero_weights_give_the_unigram_perplexity():
    shares, counts = np.array([0.5, 0.3, 0.2]), np.array([[5, 3, 2]])
    rbm = RBM.from_parameters(np.zeros((2, 3)), np.log(shares), np.zeros(2), "counts")
    assert rbm.perplexity(counts, counts) == pytest.approx(np.exp(-shares @ np.log(shares)), 1e-5)


@pytest.mark.slow
def test_topics_are_learned_and_short_documents_have_mild_features(rng):
    topics = rng.dirichlet(np.full(40, 0.2), 3)
    counts = rng.multinomial(rng.integers(5, 80, 900), topics[rng.integers(3, size=900)])
    X = scipy.sparse.csr_array(counts)
    rbm, unigram = (RBM(8, n_iter=n, batch_size=100, random_state=0).fit(X[:700]) for n in (100, 0))
    assert rbm.visible_ == "counts"
    assert rbm.perplexity(X[700:]) < 0.6 * unigram.perplexity(X[700:])
    np.testing.assert_array_equal(rbm.gibbs(counts).sum(1), counts.sum(1))
    assert set(rbm.sample(20, length=9, n_steps=10).sum(1)) == {9}
    assert np.median(abs(rbm.transform(np.eye(40)) - 0.5)) < 0.4
    with pytest.raises(ValueError, match="row index 0, column index 1: counts are whole"):
        rbm.transform(np.eye(40)[1:] / 2)


def test_texts_go_in_and_come_back(rng, tmp_path):
    themes = np.array([["cat", "dog", "pet"], ["sun", "rain", "wind"]])
    texts = [" ".join(rng.choice(themes[n % 2], 12)) for n in range(60)]
    texts[0] += " secret"
    RBM(4, random_state=0).fit(texts).save(tmp_path / "model.rvr")
    rbm = reverie.load(tmp_path / "model.rvr")
    assert sorted(rbm.feature_names_in_) == sorted(themes.ravel())
    assert rbm.perplexity(texts) < 3.6
    assert len(rbm.sample(n_steps=10)[0].split()) == 12


@pytest.mark.parametrize("hidden", ["gaussian", "drelu", "mixed"])
@pytest.mark.slow
def test_real_hidden_units_learn_and_ais_agrees_with_enumeration(hidden, bits, tmp_path):
    RBM(4, hidden=hidden, n_iter=100, batch_size=20, random_state=0).fit(bits).save(tmp_path / "m")
    rbm = reverie.load(tmp_path / "m")
    assert rbm.score(bits) > independent_score(bits, bits) + 2
    found = rbm.log_partition("ais", n_temperatures=512)
    assert found.value == pytest.approx(rbm.log_partition("exact").value, abs=0.1)
    assert rbm.sample(2000).mean() == pytest.approx(bits.mean(), abs=0.05)


def test_two_gaussian_layers_are_factor_analysis(rng):
    X = rng.normal(size=(1000, 1)) * [3, 2, 1] + rng.normal(size=(1000, 3))
    rbm = RBM(2, hidden="gaussian", n_iter=100, random_state=0).fit(X)
    best = -np.linalg.slogdet(2 * np.pi * np.e * np.cov(X.T))[1] / 2
    assert rbm.score(X) == pytest.approx(best, abs=0.1)


def test_noisy_relu_gives_features_and_samples_but_no_likelihood(bits):
    rbm = RBM(4, hidden="noisy_relu", n_iter=100, batch_size=20, random_state=0).fit(bits)
    field = bits @ rbm.components_.T + rbm.intercept_hidden_
    np.testing.assert_allclose(rbm.transform(bits), field.clip(0), atol=1e-4)
    assert abs(rbm.inverse_transform(rbm.transform(bits)) - bits).mean() < 0.15
    assert np.corrcoef(rbm.sample(500, n_steps=50).T)[0, 1] > 0.5
    with pytest.raises(ValueError, match="no likelihood"):
        rbm.score(bits)
