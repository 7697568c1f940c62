import copy

import equinox as eqx
import jax
import numpy as np
import pytest
import scipy.sparse
from scipy import stats
from scipy.special import logsumexp

import reverie
from reverie import DBN, RBM
from reverie.estimators.belief import Belief
from reverie.estimators.dbn_tuning import up_down
from reverie.estimators.stacking import Data
from reverie.keys import key_from
from reverie.training.objectives import Batch
from tests.deep_oracles import all_bits, belief_net, top_marginal
from tests.oracles import LEAST_P, clusters, independent_score, p_value, patients

ROWS = all_bits(4)
QUICK = {"method": "pcd", "pretrain_iter": 40, "batch_size": 20, "random_state": 0}


@pytest.fixture(scope="module")
def data():
    return clusters(np.random.default_rng(0), 600, 4, share=0.3, noise=0.1)


@pytest.fixture(scope="module")
def dbn(data):
    return DBN((3, 3), n_iter=40, **QUICK).fit(data)


def enumerated(dbn):
    return belief_net(dbn.recognition_[0], dbn.generation_[0], top_marginal(dbn.rbms_[-1]))


def test_the_bounds_fall_short_of_the_likelihood_by_the_divergence_and_by_less(dbn, data):
    joint, recognition = enumerated(dbn)
    likelihood = logsumexp(joint, 1)
    divergence = (np.exp(recognition) * (recognition - joint + likelihood[:, None])).sum(1)
    others, variational, weighted = copy.copy(dbn), [], []
    for others._own_seed in range(60):
        variational.append(others.variational_bound(ROWS))
        weighted.append(others.score_samples(ROWS))
    error = stats.sem(variational) + 1e-4
    assert (abs(np.mean(variational, 0) - (likelihood - divergence)) < 4.5 * error).all()
    assert (np.array(weighted) >= np.array(variational) - 1e-6).all()
    np.testing.assert_allclose(np.exp(weighted).mean(0), np.exp(likelihood), rtol=0.1)
    assert dbn.score(data) > independent_score(data, data) + 0.4


def test_a_transposed_second_layer_leaves_the_first_s_likelihood(rng):
    weights, visible, hidden = rng.normal(size=(3, 4)), rng.normal(size=4), rng.normal(size=3)
    first, second = (
        RBM.from_parameters(*parts)
        for parts in [(weights, visible, hidden), (weights.T, hidden, visible)]
    )
    dbn = DBN()
    dbn._adopt_form(first._form, first._encoding)
    dbn._belief, dbn.rbms_, dbn._own_seed = Belief([first, second]), [first, second], 0
    np.testing.assert_allclose(dbn.variational_bound(ROWS), top_marginal(first), atol=1e-4)


def test_samples_follow_the_generative_model(dbn):
    probabilities = np.exp(logsumexp(enumerated(dbn)[0], 1))
    assert p_value(dbn.sample(5000, random_state=0), ROWS, probabilities) > LEAST_P


def test_wake_and_sleep_follow_the_gradients_of_their_objectives(dbn, data, rng):
    n_rows, tied = 60_000, [dbn.recognition_[0]._replace(components=rng.normal(size=(3, 4)))]
    belief = Belief(dbn.rbms_, tied, [tied[0]._replace(components=rng.normal(size=(3, 4)))])
    settings = RBM(method="pcd", gibbs_steps=30, batch_size=n_rows, n_iter=1)
    learner, (model, carry, _), _ = up_down(belief, Data.of(data, "auto", None, None), settings, 0)
    batch = Batch(np.resize(np.float32(ROWS), (n_rows, 4)), np.ones(n_rows, np.float32))
    gradient = eqx.filter_jit(learner.objective.gradient)(key_from((0,)), model, carry, batch)[0]
    up, down, prior = belief.recognition[0], belief.generation[0], top_marginal(dbn.rbms_[-1])
    joint, recognition = belief_net(up, down, prior)

    def wake(shift):  # with the offsets held, as in training
        moved = down._replace(
            components=down.components + shift,
            intercept_visible=down.intercept_visible - model.generation[0].hidden.offset @ shift,
        )
        return (np.exp(recognition) * belief_net(up, moved, prior)[0]).sum(1).mean()

    def sleep(shift):
        moved = up._replace(
            components=up.components + shift,
            intercept_hidden=up.intercept_hidden - shift @ model.recognition[0].visible.offset,
        )
        return (np.exp(joint) * belief_net(moved, down, prior)[1]).sum()

    penalty = jax.grad(type(model).penalty)(model).generation[0].weights
    found = gradient.generation[0].weights - penalty, gradient.recognition[0].weights
    for objective, own in zip((wake, sleep), found, strict=True):
        shifts = 1e-4 * np.eye(12).reshape(12, 3, 4)
        slopes = [(objective(each) - objective(-each)) / 2e-4 for each in shifts]
        np.testing.assert_allclose(-own.ravel(), slopes, atol=0.006)


def test_gaps_are_summed_out_of_the_bound(dbn):
    rows = np.array([[1, 1, np.nan, 0], [np.nan, 0, 0, np.nan], [np.nan] * 4])
    likelihood = logsumexp(enumerated(dbn)[0], 1)
    exact = [logsumexp(likelihood[((row == ROWS) | (row != row)).all(1)]) for row in rows]
    np.testing.assert_allclose(dbn.score_samples(rows), exact, atol=0.3)
    assert not np.isnan(dbn.impute(rows)).any()


def test_features_go_up_and_down(dbn):
    first, top = dbn.recognition_[0], dbn.rbms_[-1]
    hidden = 1 / (1 + np.exp(-ROWS @ first.components.T - first.intercept_hidden))
    np.testing.assert_allclose(dbn.layer_features(ROWS, 0), hidden, atol=1e-5)
    np.testing.assert_allclose(dbn.transform(ROWS), top.transform(hidden), atol=1e-5)
    low, high = dbn.inverse_transform(dbn.transform(ROWS[[0, -1]]))
    assert (high > low).all()
    with pytest.raises(ValueError, match="layer must be from 0 to 1"):
        dbn.layer_features(ROWS, 2)


def test_a_saved_net_is_the_same(dbn, tmp_path):
    dbn.save(tmp_path / "dbn.rvr")
    loaded = reverie.load(tmp_path / "dbn.rvr")
    assert loaded.get_params() == dbn.get_params()
    np.testing.assert_array_equal(loaded.score_samples(ROWS), dbn.score_samples(ROWS))
    np.testing.assert_array_equal(loaded.sample(20), dbn.sample(20))


def test_real_values_are_scored_in_their_own_units(data, rng):
    X = 50 * (data + rng.normal(size=data.shape) / 3) + 1000
    dbn = DBN((3, 3), n_iter=5, **QUICK).fit(X)
    down, hidden = dbn.generation_[0], all_bits(3)
    means = down.intercept_visible + hidden @ down.components
    densities = stats.norm.logpdf(X[:, None], means, np.sqrt(down.variance)).sum(-1)
    exact = logsumexp(densities + top_marginal(dbn.rbms_[-1]), 1).mean()
    assert exact - 0.1 < dbn.score(X) < exact + 0.02


@pytest.mark.slow
def test_a_table_with_gaps_gives_a_table(rng):
    frame = patients(rng, 400)[["sex", "height"]]
    frame.loc[::7, "height"] = np.nan
    dbn = DBN((8, 4), n_iter=20, **{**QUICK, "pretrain_iter": 60}).fit(frame)
    drawn = dbn.sample(500, n_steps=50, random_state=0)
    assert drawn.dtypes.equals(frame.dtypes)
    assert np.diff(drawn.groupby("sex").height.mean()).item() > 10
    assert dbn.score(frame) == pytest.approx(dbn.rbms_[0].score(frame), abs=0.3)


@pytest.mark.slow
def test_word_counts_have_a_likelihood_at_each_length(rng):
    topics = np.array([[0.7, 0.2, 0.1], [0.1, 0.1, 0.8]])[rng.integers(2, size=300)]
    counts = scipy.sparse.csr_array(rng.multinomial(rng.integers(3, 9, 300), topics))
    dbn = DBN((3, 3), n_iter=5, **{**QUICK, "method": "cd"}).fit(counts)
    pairs = (np.eye(3)[:, None] + np.eye(3)).reshape(9, 3)  # all documents of two words
    assert np.exp(dbn.score_samples(pairs)).sum() == pytest.approx(1, abs=0.1)
    assert (dbn.sample(5, length=7, n_steps=5).sum(1) == 7).all()


@pytest.mark.parametrize("sizes", [(), (0, 3), (2.5,), (3,) * 17, (10**5, 10**5)])
def test_wrong_sizes_are_refused(sizes):
    with pytest.raises(ValueError, match=r"hidden_layer_sizes must|the limit is"):
        DBN(sizes).fit(ROWS)
