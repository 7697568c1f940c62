import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import neural_network
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from reverie import RBM, BernoulliRBM

MINIBATCHES = "a minibatch learner sees repeated and weighted rows in different orders"
EXPECTED = {
    "check_sample_weight_equivalence_on_dense_data": MINIBATCHES,
    "check_sample_weight_equivalence_on_sparse_data": MINIBATCHES,
}


@parametrize_with_checks([RBM(3, n_iter=2)], expected_failed_checks=lambda _: EXPECTED)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_a_script_for_scikit_learn_s_rbm_does_as_well_with_only_its_import_changed():
    X, y = load_digits(return_X_y=True)

    def script(BernoulliRBM):
        rbm = BernoulliRBM(100, learning_rate=0.06, n_iter=10, random_state=0)
        pipeline = make_pipeline(MinMaxScaler(), rbm, LogisticRegression(alpha=0.01, max_iter=2000))
        pipeline.fit(X[:1000], y[:1000])
        assert pipeline[0].transform(X[1000:]).max() > 1
        assert rbm.components_.shape == (100, 64)
        return pipeline.score(X[1000:], y[1000:])

    assert script(BernoulliRBM) > script(neural_network.BernoulliRBM) - 0.02


def test_a_grid_search_in_two_processes_chooses_by_likelihood(bits, rng):
    search = GridSearchCV(
        RBM(4, batch_size=20, random_state=0), {"n_iter": [0, 50]}, cv=2, n_jobs=2
    )
    assert search.fit(rng.permutation(bits)).best_params_ == {"n_iter": 50}


def test_set_output(bits, fitted):
    frame = pd.DataFrame(bits[:5], index=list("abcde"))
    features = copy.deepcopy(fitted).set_output(transform="pandas").transform(frame)
    assert (list(features.index), list(features)) == (list("abcde"), [f"rbm{i}" for i in range(4)])
    np.testing.assert_array_equal(features, fitted.transform(frame))


def test_importing_changes_no_jax_setting_and_64_bit_mode_works():
    script = (
        "import jax; jax.config.update('jax_enable_x64', True); before = dict(jax.config.values);"
        "import numpy as np; from reverie import RBM;"
        "assert all(jax.config.values[name] == value for name, value in before.items());"
        "rbm = RBM(2, n_iter=1, method='pt').fit(np.eye(3) * 1.5);"
        "rbm.sample(); rbm.score(np.eye(3));"
        "rbm.log_partition('ais', n_temperatures=9); rbm.gibbs(np.eye(3)); rbm.impute(np.eye(3))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
