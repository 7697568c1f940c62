import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.utils import estimator_checks

import reverie
from reverie import DBN, DBMClassifier, DBNClassifier, DBNRegressor
from tests.oracles import patients

QUICK = {"hidden_layer_sizes": (12, 12), "pretrain_iter": 15, "batch_size": 50, "random_state": 0}
NAMES = np.array(["ant", "bee", "cat"])


@pytest.fixture(scope="module")
def data():
    """Three noisy patterns in 24 columns, and the name of each row's."""
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=1500)
    patterns = np.eye(3, dtype=bool).repeat(8, axis=1)
    return 1.0 * (patterns[classes] ^ (rng.random((1500, 24)) < 0.12)), NAMES[classes]


@pytest.fixture(scope="module")
def stack(data):
    return DBN(method="cd", n_iter=0, **QUICK).fit(data[0])


def reloaded(model, tmp_path):
    model.save(tmp_path / "model.rvr")
    return reverie.load(tmp_path / "model.rvr")


@pytest.mark.parametrize("kind", [DBNClassifier, DBMClassifier])
@pytest.mark.slow
def test_words_are_predicted_and_saved(kind, data, tmp_path):
    X, y = data
    model = kind(**QUICK).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) == (model.predict(X[1000:]) == y[1000:]).mean() > 0.98
    loaded = reloaded(model, tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert list(loaded.classes_) == list(NAMES) and loaded.transform(X).shape == (1500, 12)
    assert not hasattr(model, "sample") and not hasattr(model, "confusion_")


@pytest.mark.parametrize("blank", [-1, "-1", None, np.nan])
def test_unlabelled_rows_help(blank, data, stack):
    X, y = data
    few = [label if at < 9 else blank for at, label in enumerate(y)]
    model = DBNClassifier(semi_supervised=True, n_iter=300, **QUICK).fit(X, few, pretrained=stack)
    assert list(model.classes_) == list(NAMES) and model.score(X, y) > 0.97


@pytest.mark.parametrize("generative", [False, True])
def test_wrong_labels_are_found(generative, data, stack, rng, tmp_path):
    X, y = data
    planted, true = (
        np.array([[0.6, 0.3, 0.1], [0, 0.8, 0.2], [0.2, 0.2, 0.6]]),
        NAMES.searchsorted(y),
    )
    given = NAMES[rng.multinomial(1, planted[true]).argmax(1)]
    model = DBNClassifier(noisy_labels=True, generative=generative, n_iter=40, **QUICK)
    model = reloaded(model.fit(X, given, pretrained=stack), tmp_path)
    assert model.score(X, y) > 0.97
    np.testing.assert_allclose(model.confusion_, planted, atol=0.06)
    suspects = model.suspect_labels(X, given)
    assert len(set(suspects.row) ^ set(np.flatnonzero(given != y))) < 40
    assert (suspects.likely == y[suspects.row]).mean() > 0.95
    assert suspects.probability.is_monotonic_decreasing


def test_the_generative_classifier_is_exact_and_draws_each_class(data, stack, tmp_path):
    X, y = data
    before = stack.transform(X)
    model = DBNClassifier(generative=True, discrimination=0, n_iter=60, **QUICK)
    model = reloaded(model.fit(X, y, pretrained=stack), tmp_path)
    np.testing.assert_array_equal(stack.transform(X), before)
    up, top = model._stack.recognition_[0], model._stack.rbms_[-1]
    features = expit(X @ up.components.T + up.intercept_hidden)
    states = np.stack([np.column_stack([features, np.tile(e, (1500, 1))]) for e in np.eye(3)], 1)
    fields = states @ top.components_.T + top.intercept_hidden_
    masses = states @ top.intercept_visible_ + np.logaddexp(0, fields).sum(-1)
    np.testing.assert_allclose(model.predict_proba(X), softmax(masses, 1), atol=1e-4)
    assert model.score(X, y) > 0.98
    for at, name in enumerate(NAMES):
        blocks = model.sample(200, label=name, n_steps=100).reshape(-1, 3, 8).mean((0, 2))
        np.testing.assert_allclose(blocks, np.where(np.arange(3) == at, 0.88, 0.12), atol=0.1)
    with pytest.raises(ValueError, match="no class 'dog'"):
        model.sample(label="dog")


def test_several_targets_share_a_network(data, stack):
    X, y = data
    targets = pd.DataFrame({"name": y, "first": X[:, 0].astype(int)})
    model = DBNClassifier(n_iter=60, input_dropout=0, **QUICK).fit(X, targets, pretrained=stack)
    assert [each.shape[1] for each in model.predict_proba(X)] == [3, 2]
    assert (model.predict(X) == targets).all(axis=1).mean() == model.score(X, targets) > 0.95


def test_random_labels_are_not_learned_by_heart(data, stack, rng):
    X, y = data[0][:300], rng.permutation(data[1][:300])
    model = DBNClassifier(dropout=0, input_dropout=0, learning_rate=0.05, **QUICK)
    assert model.fit(X, y, pretrained=stack).predict_proba(X).max(1).mean() < 0.55
    assert model.set_params(n_iter=200).fit(X, y, pretrained=stack).score(X, y) > 0.6


def test_a_rare_class_with_right_labels_is_not_taken_for_noise(data, stack):
    X, y = data
    kept = (y != "cat") | (np.arange(1500) < 45)
    model = DBNClassifier(noisy_labels=True, **QUICK).fit(X[kept], y[kept], pretrained=stack)
    assert model.score(X[y == "cat"], y[y == "cat"]) > 0.8
    assert len(model.suspect_labels(X[kept], y[kept])) < 5


def test_a_spent_time_limit_still_leaves_a_trained_model(data, stack):
    model = DBNClassifier(max_time=1e-3, n_iter=10**6, **QUICK).fit(*data, pretrained=stack)
    assert model.score(*data) > 0.95


def test_a_few_rows_are_all_learned_and_other_labels_are_refused(data, stack):
    X, y = data
    model = DBNClassifier(**QUICK).fit(X[:15], y[:15] == "cat", pretrained=stack)
    assert model.score(X, y == "cat") == model.score(X, (y == "cat").astype(str)) > 0.95
    with pytest.raises(ValueError, match="but the model's classes are False, True"):
        model.score(X, y)


@pytest.mark.slow
def test_numbers_of_any_scale_are_predicted_from_a_table(rng, tmp_path):
    frame = patients(rng, 600)[["sex", "height"]]
    y = np.column_stack([1e-9 * frame.height, 1e12 + 1e6 * (frame.sex == "M"), np.full(600, 7.0)])
    frame.loc[:20, "height"], y[30:60, 1] = np.nan, np.nan
    model = reloaded(DBNRegressor(semi_supervised=True, **QUICK).fit(frame, y), tmp_path)
    errors = (model.predict(frame) - y)[60:]
    assert (abs(errors).mean(0) <= 0.1 * y[60:].std(0)).all()
    assert model.score(frame, y) > 0.97


@pytest.mark.parametrize(
    ("kind", "y", "message"),
    [
        (DBNClassifier, [0, 1, np.nan, 1], "missing value .NaN. at row index 2"),
        (DBNClassifier, ["a", "b", np.nan, "a"], "missing value .NaN. at row index 2"),
        (DBMClassifier, pd.Series(["a"] * 4, name="kind"), "'kind' has only one class, 'a'"),
        (DBNClassifier, [0, 1, 1], "X has 4 rows but y has 3"),
        (DBNClassifier, [0.5, 1, 2, 3], "use DBNRegressor"),
        (DBNClassifier, np.array([1, "a", 2, "b"], object), "mixes words"),
        (DBNClassifier, None, "requires y"),
        (
            DBNRegressor,
            [[1, 2], [1, 2], [1, 2], [1, np.nan]],
            r"y\[:, 1\] has a missing .* index 3",
        ),
        (DBNRegressor, [1, np.inf, 2, 3], "inf at row index 1"),
        (DBNRegressor, ["1", "2", "tall", "3"], "'tall' at row index 2"),
    ],
)
def test_bad_targets_are_refused(kind, y, message):
    model = kind()
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(4), y)
    assert not model.__sklearn_is_fitted__()


@pytest.mark.parametrize("kind", [DBNClassifier, DBNRegressor, DBMClassifier, DBN, reverie.DBM])
def test_parameters_follow_scikit_learn_s_rules(kind):
    model = kind((5, 4), n_iter=3)
    estimator_checks.check_no_attributes_set_in_init(kind.__name__, model)
    estimator_checks.check_set_params(kind.__name__, model)
    estimator_checks.check_estimators_unfitted(kind.__name__, model)
    assert clone(model).get_params() == model.get_params()
    assert model._parameter_constraints.keys() == model.get_params().keys()


def test_unlabelled_rows_of_many_columns_teach_without_making_it_too_sure(rng, monkeypatch):
    y = rng.integers(2, size=1000)
    X = rng.normal(size=(1000, 256)) + 0.15 * (2 * y[:, None] - 1)
    settings = {"semi_supervised": True, "pretrain_iter": 0, "n_iter": 300, "random_state": 0}

    def chances():
        model = DBNClassifier((12,), **settings).fit(X, np.where(np.arange(1000) < 40, y, -1))
        return model.predict_proba(X)[np.arange(1000), y]

    taught = chances()
    monkeypatch.setattr("reverie.estimators.backprop.Plan.teaches_itself", False)
    alone = chances()
    assert (taught < 0.5).mean() < 0.6 * (alone < 0.5).mean()
    assert np.log(taught).mean() > np.log(alone).mean()
