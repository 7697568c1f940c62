"""A fit with no settings, on data that break plain PCD."""

import numpy as np
import pytest

import reverie
from reverie import RBM
from tests.oracles import clusters, independent_score


@pytest.mark.slow
def test_far_clusters_keep_their_proportions_also_after_loading(rng, tmp_path):
    X = clusters(rng, 800, 60)
    RBM(16, random_state=0).fit(X).save(tmp_path / "model.rvr")
    rbm = reverie.load(tmp_path / "model.rvr")
    assert (rbm.sample(4000).mean(1) > 0.5).mean() == pytest.approx(0.2, abs=0.03)
    assert rbm.score(clusters(rng, 2000, 60)) == pytest.approx(-0.5 - 60 * 0.1985, abs=0.5)


@pytest.mark.slow
def test_tight_blobs_are_both_kept(rng):
    X = rng.normal(size=(800, 2)) + 15 / 2**0.5 * (np.arange(800) < 160)[:, None]
    samples = RBM(16, random_state=0).fit(X).sample(4000).sum(1) / 2**0.5
    assert (samples > 7.5).mean() == pytest.approx(0.2, abs=0.03)
    assert (abs(samples - 7.5) < 3).mean() < 0.01


@pytest.mark.parametrize("n_copies", [1, 10])
def test_noise_gives_no_worse_than_independent_columns(n_copies, rng):
    X, test = rng.random((2, 100, 60)) < 0.3
    X = X.repeat(n_copies, axis=0)
    rbm = RBM(16, random_state=0).fit(X)
    assert rbm.score(test) > independent_score(1.0 * X, 1.0 * test) - 0.05
    assert rbm.transform(test).std(0).min() > 0


@pytest.mark.slow
def test_a_small_alphabet_of_recurring_rows_is_learned_whole(rng):
    states, probabilities = (np.arange(16)[:, None] >> np.arange(4)) & 1, rng.dirichlet([3] * 16)
    rbm = RBM(random_state=0).fit(states[rng.choice(16, 3000, p=probabilities)])
    assert probabilities @ (np.log(probabilities) - rbm.score_samples(states)) < 0.02


def test_given_validation_rows_decide(rng):
    X, unlike = clusters(rng, 800, 60, share=0.5), rng.random((200, 60)) < 0.5
    rbm = RBM(16, random_state=0).fit(X, validation=unlike)
    assert rbm.score(unlike) > independent_score(X, 1.0 * unlike) - 0.05
    assert rbm.history_["validation"][-1, 1] == pytest.approx(rbm.score(unlike), abs=0.01)


def test_groups_expose_the_overfitting_that_near_copies_hide(rng):
    people = rng.random((40, 60)) < 0.5
    X = np.repeat(people, 10, axis=0) ^ (rng.random((400, 60)) < 0.03)
    strangers = rng.random((500, 60)) < 0.5
    careless = RBM(16, random_state=0).fit(X).score(strangers)
    careful = RBM(16, random_state=0).fit(X, groups=np.arange(400) // 10).score(strangers)
    assert careful > independent_score(1.0 * X, 1.0 * strangers) - 0.5 > careless
