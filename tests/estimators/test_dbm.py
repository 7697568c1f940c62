import copy

import equinox as eqx
import jax
import numpy as np
import pytest
import scipy.sparse
from scipy.special import entr, logsumexp, softmax

import reverie
from reverie import DBM
from reverie.estimators.rbm_parameters import single
from reverie.keys import key_from
from reverie.models.dbm import CentredDBM, DeepMachine
from reverie.models.rbm import CentredRBM
from reverie.training.contrastive import Contrastive, Particles
from reverie.training.objectives import Batch
from reverie.units import Bernoulli
from tests.deep_oracles import all_bits, deep_machine
from tests.oracles import LEAST_P, clusters, independent_score, p_value

ROWS, SIZES = all_bits(4), (3, 3, 2)


@pytest.fixture(scope="module")
def data():
    return clusters(np.random.default_rng(0), 600, 4, share=0.3, noise=0.1)


@pytest.fixture(scope="module")
def trained(data):
    return DBM(SIZES, pretrain_iter=40, n_iter=60, batch_size=20, random_state=0).fit(data)


@pytest.fixture(scope="module")
def dbm(trained):
    """With strong random weights in every layer."""
    dbm, rng = copy.deepcopy(trained), np.random.default_rng(1)
    dbm.components_ = [rng.normal(size=each.shape) for each in dbm.components_]
    return dbm


def enumerated(dbm):
    return deep_machine(dbm.components_, [dbm.intercept_visible_, *dbm.intercepts_hidden_])


def test_training_comes_near_the_best_likelihood(trained, data):
    masses = logsumexp(enumerated(trained)[1], 1)
    counts = (data[:, None] == ROWS).all(-1).mean(0)
    exact = counts @ (masses - logsumexp(masses))
    assert -entr(counts).sum() - 0.06 < exact > independent_score(data, data) + 0.4
    assert trained.score(data) == pytest.approx(exact, abs=0.03)


@pytest.mark.slow
def test_a_run_whose_layers_lock_starts_again(rng):
    X, settings = clusters(rng, 400, 24, share=0.5), {"pretrain_iter": 15, "batch_size": 50}
    dbm = DBM((12, 12), n_iter=150, learning_rate=1.0, random_state=0, **settings).fit(X)
    assert dbm.history_["learning_rate"][1, 1] < 0.3
    assert dbm.score(X) > independent_score(X, X) + 8


def test_log_z_by_enumeration_and_by_annealing(dbm):
    exact = logsumexp(enumerated(dbm)[1])
    assert dbm.log_partition().value == pytest.approx(exact, abs=1e-4)
    assert dbm.log_partition("ais", n_temperatures=128).value == pytest.approx(exact, abs=0.05)


def test_the_bounds_lie_just_below_the_likelihood(dbm):
    masses = logsumexp(enumerated(dbm)[1], 1)
    exact, others, variational, weighted = masses - logsumexp(masses), copy.copy(dbm), [], []
    for others._own_seed in range(40):
        variational.append(others.variational_bound(ROWS))
        weighted.append(others.score_samples(ROWS))
    shortfall = exact - np.mean(variational, 0)
    assert -0.01 < shortfall.min() < shortfall.max() < 0.1
    np.testing.assert_allclose(np.exp(weighted).mean(0), np.exp(exact), rtol=0.04)


def test_mean_field_never_lowers_its_bound_which_is_tight_without_upper_weights(dbm):
    def bounds(dbm, steps):
        settle = jax.jit(lambda machine, n: machine.mean_field(np.float32(ROWS), n, False)[0])
        for n_steps in steps:
            means = list(map(np.float64, settle(dbm._machine(), n_steps)))
            total = ROWS @ dbm.intercept_visible_
            layers = zip(means, means[1:], dbm.components_, dbm.intercepts_hidden_, strict=False)
            for below, own, weights, bias in layers:
                total += (own * (below @ weights.T + bias) + entr(own) + entr(1 - own)).sum(1)
            yield total

    rising = np.array(list(bounds(dbm, range(1, 8))))
    assert (np.diff(rising, axis=0) > -1e-5).all() and (rising[-1] > rising[0] + 1e-3).any()
    assert (rising[-1] < logsumexp(enumerated(dbm)[1], 1)).all()
    shallow = copy.deepcopy(dbm)
    shallow.components_[1:] = [0 * each for each in dbm.components_[1:]]
    exact = logsumexp(enumerated(shallow)[1], 1)
    np.testing.assert_allclose(next(bounds(shallow, [2])), exact, atol=1e-4)


def test_the_gradient_is_near_the_exact_one_and_recentring_changes_nothing(dbm, rng):
    weights = [each / 2 for each in dbm.components_]
    biases = [rng.normal(size=n) / 2 for n in (4, *SIZES)]
    offsets = [rng.uniform(0.3, 0.7, len(each)) for each in biases]
    machine = DeepMachine.centred(list(map(Bernoulli, biases)), tuple(weights), offsets)
    bottom = CentredRBM(*machine.layers[:2], weights[0], Bernoulli(biases[0]))
    model, n_rows = single(CentredDBM(bottom, machine.layers[2:], tuple(weights[1:]), 5)), 64_000
    objective = Contrastive(True, np.array(15, np.int32), gap_sweeps=np.array(0, np.int32))
    chains = np.zeros((n_rows, 5), np.float32)
    batch = Batch(np.resize(np.float32(ROWS[:5]), (n_rows, 4)), np.ones(n_rows, np.float32))
    found = eqx.filter_jit(objective.gradient)(
        key_from((0,)), model, Particles(chains, chains), batch
    )[0]

    layers, masses = deep_machine(weights, biases)
    contrast = softmax(masses) - softmax(masses, 1) * (np.arange(16) < 5)[:, None] / 5
    shown = [layer - offset for layer, offset in zip(layers, offsets, strict=True)]
    for own, below, above in zip(
        [found.bottom.weights, *found.weights], shown, shown[1:], strict=False
    ):
        np.testing.assert_allclose(own, above.T * contrast.ravel() @ below, atol=0.012)

    moved = model.recentred(single(rng.random(7)), single(rng.random(5))).machine().plain()
    for units, bias in zip(moved, biases, strict=True):
        np.testing.assert_allclose(units.bias, bias, atol=1e-5)


def test_samples_and_in_painting_follow_the_machine(dbm):
    probabilities = softmax(logsumexp(enumerated(dbm)[1], 1))
    assert p_value(dbm.sample(5000, random_state=0), ROWS, probabilities) > LEAST_P
    row, fits = np.array([[1, np.nan, np.nan, 0]]), (ROWS[:, 0] == 1) & (ROWS[:, 3] == 0)
    drawn = np.concatenate(dbm.impute(np.repeat(row, 300, 0), 8, random_state=0))
    assert p_value(drawn[:300], ROWS[fits], probabilities[fits]) > LEAST_P
    share = np.average(ROWS[fits, 1], weights=probabilities[fits])
    assert dbm.column_proba(row, 1)[0, 1] == pytest.approx(share, abs=1e-4)
    assert dbm.score_samples(row)[0] == pytest.approx(np.log(probabilities[fits].sum()), abs=0.2)


def test_a_saved_machine_is_the_same(trained, tmp_path):
    trained.save(tmp_path / "dbm.rvr")
    loaded = reverie.load(tmp_path / "dbm.rvr")
    np.testing.assert_array_equal(loaded.score_samples(ROWS), trained.score_samples(ROWS))
    np.testing.assert_array_equal(loaded.sample(20), trained.sample(20))
    assert loaded.layer_features(ROWS, 1).shape == (16, 3)


def test_word_counts_are_refused():
    with pytest.raises(ValueError, match="use a DBN"):
        DBM().fit(scipy.sparse.csr_array(3 * ROWS))
