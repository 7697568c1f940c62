import jax
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import expit
from sklearn.utils import estimator_checks

import reverie
from reverie import (
    DBNClassifier,
    DeepAutoencoder,
    DenoisingAutoencoder,
    PredictiveSparseDecomposition,
    SemanticHasher,
    SparseAutoencoder,
)
from reverie.estimators.coder_fit import Job
from reverie.estimators.layers import affine
from reverie.estimators.rbm_parameters import single
from reverie.estimators.stacking import Clock, Data, greedy
from reverie.estimators.unrolling import unrolled
from reverie.keys import key_from
from reverie.models.autoencoder import Autoencoder, Reconstruction
from reverie.models.sparse import ReconstructionICA, lasso, normalised
from tests.oracles import patients

QUICK = {"hidden_layer_sizes": (12, 12), "n_iter": 30, "batch_size": 50, "random_state": 0}
STACKS = [
    DeepAutoencoder(pretrain_iter=15, **QUICK),
    DenoisingAutoencoder(pretrain_iter=15, **QUICK),
    SparseAutoencoder(**QUICK),
    SparseAutoencoder(penalty="kl", sparsity_target=0.2, **QUICK),
    PredictiveSparseDecomposition(**QUICK),
]


@pytest.fixture(scope="module")
def data():
    """Three noisy patterns in 24 columns, and which each row is."""
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=1000)
    return 1.0 * (np.eye(3).repeat(8, axis=1)[classes] != (rng.random((1000, 24)) < 0.1)), classes


@pytest.mark.parametrize("real", [False, True])
def test_the_unrolled_network_is_the_stack_s_pass_up_and_down(real, data):
    X = data[0] * 7 + 3 if real else data[0]
    given = Data.of(X, "auto", None, None)
    template = reverie.RBM(method="cd", n_iter=15, batch_size=50)
    lower, top = greedy(given, template, (12, 12), 0, None, top="gaussian")
    network = single(unrolled([lower, top], given.outline.encoding.blank))
    values = given.outline.encoding.encode(X)
    codes = top.transform(lower.transform(X))
    hidden = expit(codes @ top.components_ + top.intercept_visible_)
    np.testing.assert_allclose(network.features(values), codes, atol=1e-3)
    found = given.outline.encoding.expected(np.asarray(network.reconstruction(values)))
    np.testing.assert_allclose(found, lower.inverse_transform(hidden), atol=1e-2)


def linear_map(rng, loss, n_codes):
    """A linear autoencoder after training, as one matrix, and the second moments of its data."""
    X = rng.normal(size=(4000, 5)) @ (np.eye(5) + 0.6 * rng.normal(size=(5, 5)))
    job = Job(DeepAutoencoder(), Data.of(X, "gaussian", None, None), 0, Clock(None))
    up, down = (0.3 * rng.normal(size=shape) for shape in [(n_codes, 5), (5, n_codes)])
    layers = (affine(up, np.zeros(5)),), (affine(down, np.zeros(n_codes)),)
    model = Autoencoder(job.data.outline.encoding.blank, *layers)
    model = job.trained(model, loss, job.batches(), 0.02, 100)
    return model.decoder[0].weights @ model.encoder[0].weights, job.states.T @ job.states / 4000


def test_a_linear_autoencoder_projects_on_the_principal_axes(rng):
    found, moments = linear_map(rng, Reconstruction(), 2)
    axes = np.linalg.eigh(moments)[1][:, -2:]
    np.testing.assert_allclose(found, axes @ axes.T, atol=0.03)


def test_a_linear_denoiser_is_wiener_s_filter(rng):
    found, moments = linear_map(rng, Reconstruction(noise=0.7), 5)
    np.testing.assert_allclose(
        found, moments @ np.linalg.inv(moments + 0.49 * np.eye(5)), atol=0.02
    )


def test_a_linear_denoiser_of_masks_has_its_closed_form(rng):
    found, moments = linear_map(rng, Reconstruction(masking=0.3), 5)
    best = moments @ np.linalg.inv(0.7 * moments + 0.3 * np.diag(moments.diagonal()))
    np.testing.assert_allclose(found / 0.7, best, atol=0.03)  # the kept inputs are scaled up


def test_reconstruction_ica_on_white_data_costs_a_frobenius_norm(rng):
    white = np.float32(np.linalg.qr(rng.normal(size=(50, 4)))[0] * 50**0.5)
    filters = normalised(rng.normal(size=(4, 4)))
    model = single(Autoencoder(None, (affine(filters, np.zeros(4)),), ()))
    found = ReconstructionICA(np.float32(0)).losses(key_from((0,)), model, white).mean()
    assert found == pytest.approx(np.square(filters.T @ filters - np.eye(4)).sum(), rel=1e-4)


def test_the_lasso_meets_its_conditions(rng):
    atoms, x = single((normalised(rng.normal(size=(12, 6))), rng.normal(size=(30, 6))))
    codes = np.asarray(jax.jit(lasso)(atoms, x, 0.3, np.zeros((30, 12), np.float32)))
    pull = (x - codes @ atoms) @ atoms.T
    assert 0.3 < (codes == 0).mean() < 0.9 and abs(pull).max() < 0.301
    np.testing.assert_allclose(pull[codes != 0], 0.3 * np.sign(codes[codes != 0]), atol=1e-3)


def test_orthonormal_atoms_give_a_soft_threshold(rng):
    atoms, x, guess = single(
        (np.linalg.qr(rng.normal(size=(6, 6)))[0], *rng.normal(size=(2, 9, 6)))
    )
    total = x @ atoms.T + guess
    expected = (total - total.clip(-0.3, 0.3)) / 2
    np.testing.assert_allclose(lasso(atoms, x, 0.3, guess, 1.0), expected, atol=1e-3)


@pytest.mark.parametrize("kind", [SparseAutoencoder, PredictiveSparseDecomposition])
def test_planted_sources_are_recovered(kind, rng):
    sources = rng.laplace(size=(4000, 5))
    X = 1e4 * sources @ (mixing := rng.normal(size=(5, 5))) + 1e5
    model = kind(random_state=0).fit(X)
    likeness = abs(np.corrcoef(sources.T, model.transform(X).T)[:5, 5:])
    assert likeness[linear_sum_assignment(-likeness)].min() > 0.93
    assert (np.sort(abs(normalised(model.components_ @ mixing.T)))[:, -1] > 0.99).all()
    if kind is PredictiveSparseDecomposition:
        np.testing.assert_allclose(model.transform(X), model.solve(X), atol=0.15)
        assert (model.solve(X) == 0).mean() > 0.4


@pytest.mark.parametrize("stack", STACKS, ids=repr)
def test_a_stack_reconstructs_is_saved_and_starts_a_classifier(stack, data, tmp_path):
    X, y = data
    stack.fit(X).save(tmp_path / "model.rvr")
    loaded, errors = reverie.load(tmp_path / "model.rvr"), stack.reconstruction_error(X)
    np.testing.assert_array_equal(loaded.transform(X), stack.transform(X))
    np.testing.assert_array_equal(loaded.reconstruct(X), stack.reconstruct(X))
    assert np.square(stack.reconstruct(X) - X).sum(1).mean() <= errors.mean() + 1e-4
    assert (
        errors.mean()
        == -stack.score(X)
        < (0.7 if hasattr(stack, "solve") else 0.45) * X.var(0).sum()
    )
    if getattr(stack, "penalty", None) == "kl":
        assert stack.transform(X).mean() == pytest.approx(0.2, abs=0.05)
    classifier = DBNClassifier(n_iter=10, batch_size=50, random_state=0)
    classifier.fit(X[:800], y[:800], pretrained=loaded).save(tmp_path / "model.rvr")
    assert reverie.load(tmp_path / "model.rvr").score(X[800:], y[800:]) > 0.97


def test_a_curve_gets_a_code_of_one_number_which_pca_cannot_give(rng):
    t = rng.uniform(-1, 1, (1200, 1))
    X = 50 * np.hstack([t, t**2, np.sin(3 * t), np.cos(3 * t), abs(t)])
    model = DeepAutoencoder((24, 1), random_state=0).fit(X[:1000])
    assert -model.score(X[1000:]) < 0.1 * np.linalg.eigvalsh(np.corrcoef(X.T))[:-1].sum()
    X[:, 1] = np.nan
    assert np.isfinite(model.reconstruct(X)).all()


def test_a_table_comes_back_as_a_table(rng):
    table = patients(rng, 300).set_axis(range(5, 305))
    found = DenoisingAutoencoder((24,), n_iter=0, random_state=0).fit(table).reconstruct(table)
    assert isinstance(found, pd.DataFrame) and list(found.index) == list(table.index)
    words = [name for name in found.select_dtypes(exclude="number") if table[name].nunique() < 9]
    assert words and all((found[e] == table[e])[table[e].notna()].mean() > 0.9 for e in words)


def test_mistakes_are_named(data):
    model = SparseAutoencoder(**QUICK).fit(data[0])
    with pytest.raises(ValueError, match="codes have 3 columns, and the model's 12"):
        model.inverse_transform(np.zeros((2, 3)))
    with pytest.raises(ValueError, match="row index 0, column index 0: codes must be finite"):
        model.inverse_transform(np.full((2, 12), np.nan))
    with pytest.raises(ValueError, match="noise_level is a share below 1"):
        DenoisingAutoencoder(noise_level=2).fit(data[0])


@pytest.mark.parametrize("model", [*STACKS[:3], STACKS[-1], SemanticHasher()], ids=repr)
def test_parameters_follow_scikit_learn_s_rules(model):
    model = type(model)()
    estimator_checks.check_parameters_default_constructible("", model)
    estimator_checks.check_no_attributes_set_in_init("", model)
    estimator_checks.check_set_params("", model)
    with pytest.raises(ValueError, match="not fitted"):
        model.transform(np.eye(3))
