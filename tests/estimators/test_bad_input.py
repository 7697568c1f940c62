import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.exceptions import NotFittedError

from reverie import RBM

ENDLESS = {"n_iter": 10**9}  # a refusal must come before the work


def with_cell(value, fill=0.0):
    X = np.full((5, 3), fill)
    X[3, 1] = value
    return X


@pytest.mark.parametrize(
    ("X", "visible", "message"),
    [
        (np.empty((0, 3)), "auto", "0 sample"),
        (np.zeros(3), "auto", r"shape \(3,\)"),
        (np.zeros((3, 2), "datetime64[D]"), "auto", "datetime64"),
        (np.empty((3, 0)), "auto", "0 feature"),
        (pd.DataFrame({"a": []}), "auto", "empty"),
        (with_cell(np.inf), "auto", "inf at row index 3, column index 1"),
        (np.full((3, 2), np.nan), "auto", "Every value is missing"),
        (scipy.sparse.csr_array(with_cell(np.nan)), "counts", r"\(NaN\) at row index 3"),
        (
            pd.DataFrame({"b": [*np.arange(40) / 3, "two"]}),
            "auto",
            "'two' at row index 40, column 'b'",
        ),
        (pd.DataFrame({"b": [1, "two"]}), "gaussian", "'two' at row index 1, column 'b'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "auto", "More than one column is named 'a'"),
        (pd.DataFrame({"a": [f"v{n}" for n in range(100_000)]}), "auto", r"a \(identifier\)"),
        (pd.DataFrame({"a": [1, 2]}), {"b": "real"}, "column 'b', which the data lack"),
        (with_cell(2), "bernoulli", "2 at row index 3, column index 1.*from 0 to 1"),
        (with_cell(0, fill=1), "spin", r"0 at row index 3.*-1 or \+1"),
        (with_cell(0.5), "categorical", "0.5 at row index 3.*whole codes"),
        (with_cell(-1), "categorical", "-1 at row index 3.*whole codes"),
        (with_cell(1e9), "categorical", "row index 3.*0 to 4095"),
        (with_cell(1e200), "auto", "column index 1 are too large"),
        (with_cell(0), "binary", "'visible' parameter"),
    ],
)
def test_bad_data(X, visible, message):
    with pytest.raises(ValueError, match=message):
        RBM(visible=visible, **ENDLESS).fit(X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample_weight": [1, -1, 1]}, "row index 1 has -1"),
        ({"sample_weight": [0, 0, 0]}, "zero for every row"),
        ({"sample_weight": [1, 1]}, "3 rows"),
        ({"groups": [1, 1]}, "3 rows"),
        ({"validation": np.eye(2)}, "2 features"),
        ({"validation": 9 * np.eye(3)}, "validation: .*from 0 to 1"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        RBM(**ENDLESS).fit(np.eye(3), **arguments)


def test_changes_that_would_otherwise_pass_unseen(rng):
    frame = pd.DataFrame(rng.random((200, 3)), columns=[10, 20, 30])
    rbm = RBM(2, visible="bernoulli", n_iter=0).fit(frame)
    np.testing.assert_array_equal(rbm.transform(frame[[30, 20, 10]]), rbm.transform(frame))
    with pytest.raises(ValueError, match="-99 at row index 0"):
        rbm.score(frame.mask(np.eye(200, 3, dtype=bool), -99)[:1])
    with pytest.raises(ValueError, match="cannot change n_components"):
        rbm.set_params(n_components=7).partial_fit(frame)


def test_a_model_too_large_is_refused():
    with pytest.raises(ValueError, match=r"GB in training; the limit"):
        RBM(10**8).fit(np.eye(3))


def test_a_refused_fit_leaves_the_model_as_it_was(bits):
    rbm = RBM(4, n_iter=1, batch_size=20).fit(bits)
    before = rbm.transform(bits)
    with pytest.raises(ValueError, match="inf"):
        rbm.fit(with_cell(np.inf))
    np.testing.assert_array_equal(rbm.transform(bits), before)


@pytest.mark.parametrize("method", ["transform", "score", "gibbs", "impute", "inverse_transform"])
def test_unfitted_or_the_wrong_columns(method, fitted):
    with pytest.raises(NotFittedError):
        getattr(RBM(), method)(np.eye(3))
    with pytest.raises(ValueError, match=r"has 3 (features|columns)"):
        getattr(fitted, method)(np.eye(3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rbm: rbm.transform(np.full((1, 12), 255)), "from 0 to 1"),
        (lambda rbm: rbm.sample(0), "n_samples"),
        (lambda rbm: rbm.sample(10**12), "n_samples"),
        (lambda rbm: rbm.sample(given={"age": 1}), "'age'"),
        (lambda rbm: rbm.sample(given={0: 7}), "from 0 to 1"),
        (lambda rbm: rbm.sample(given={0: 0.5}), "must be 0 or 1"),
        (lambda rbm: rbm.log_partition("guess"), "'guess'"),
        (
            lambda rbm: rbm.from_parameters(np.ones((2, 3)), np.ones(2), np.ones(2)),
            "intercept_visible",
        ),
        (lambda rbm: rbm.from_parameters([[np.nan]], [0], [0]), "finite"),
    ],
)
def test_bad_calls(call, message, fitted):
    with pytest.raises(ValueError, match=message):
        call(fitted)


@pytest.mark.parametrize("n_iter", [3, "auto"])
@pytest.mark.parametrize(
    "X",
    [
        np.ones((1, 3)),
        np.full((1, 3), 7.5),
        np.resize(np.eye(4)[:, :3], (13, 3)),
        np.zeros((13, 3)),
    ],
)
def test_odd_data_simply_work(X, n_iter):
    rbm = RBM(2, batch_size=10, n_iter=n_iter, random_state=0).fit(X)
    assert np.isfinite(rbm.score(X))
    assert abs(rbm.sample(500).mean(0) - X.mean(0)).max() < 0.35


def test_a_constant_real_column_stays_constant(rng):
    X = np.column_stack([rng.normal(size=(50, 2)), np.full(50, 0.1)])
    assert (RBM(2, batch_size=10, n_iter=3).fit(X).sample(20)[:, 2] == 0.1).all()


@pytest.mark.filterwarnings("ignore:Training diverged")
def test_an_absurd_rate_still_gives_finite_parameters(rng):
    rbm = RBM(2, learning_rate=1e6, n_iter=20, random_state=0).fit(rng.normal(size=(50, 3)))
    for part in (rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_, rbm.variance_):
        assert np.isfinite(part).all()


@pytest.mark.parametrize("sparse", [False, True])
def test_the_memory_of_a_fit_does_not_grow_with_the_rows(sparse, rng):
    def peak(n_rows):
        X = rng.random((n_rows, 100), np.float32) < 0.05
        X = scipy.sparse.csr_array(X) if sparse else X
        tracemalloc.start()
        RBM(2, n_iter=1, batch_size=100).fit(X)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(100)
    assert peak(400_000) < peak(50_000) + 1e6
