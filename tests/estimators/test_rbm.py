"""The public interface, against the formulas in the guide."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from scipy import integrate
from scipy.special import expit, logsumexp
from sklearn.datasets import load_digits

from reverie import RBM
from tests.oracles import clusters, independent_score

QUICK = {"n_components": 4, "n_iter": 100, "batch_size": 20, "random_state": 0}


def test_the_attributes_give_the_plain_free_energy_and_a_normalised_likelihood(fitted):
    X = np.array(list(itertools.product([0, 1], repeat=12)))
    field = X @ fitted.components_.T + fitted.intercept_hidden_
    free_energy = -X @ fitted.intercept_visible_ - np.logaddexp(0, field).sum(1)
    np.testing.assert_allclose(fitted.free_energy(X), free_energy, atol=1e-4)
    np.testing.assert_allclose(fitted.transform(X), expit(field), atol=1e-5)
    assert logsumexp(fitted.score_samples(X)) == pytest.approx(0, abs=1e-4)
    means = expit(expit(field) @ fitted.components_ + fitted.intercept_visible_)
    np.testing.assert_allclose(fitted.inverse_transform(expit(field)), means, atol=1e-5)


def test_categorical_parameters_are_by_site_and_letter(rng):
    weights, visible, hidden = (rng.normal(size=shape) for shape in [(2, 3, 4), (3, 4), 2])
    rbm = RBM.from_parameters(weights, visible, hidden, "categorical", random_state=0)
    X, sites = np.array(list(itertools.product(range(4), repeat=3))), np.arange(3)
    field = weights[:, sites, X].sum(-1).T + hidden
    expected = visible[sites, X].sum(1) + np.logaddexp(0, field).sum(1)
    np.testing.assert_allclose(rbm.score_samples(X), expected - logsumexp(expected), atol=1e-4)
    moved = rbm.gibbs(np.tile(X, (200, 1)), n_steps=30)
    frequencies = np.bincount(moved @ [16, 4, 1], minlength=64) / len(moved)
    np.testing.assert_allclose(frequencies, np.exp(rbm.score_samples(X)), atol=0.012)


@pytest.mark.parametrize(("centre", "scale"), [(0, 1), (1e6, 1), (1e6, 1e6), (0, 1e-6)])
def test_a_gaussian_density_is_in_the_data_s_own_units(centre, scale, rng):
    z = rng.normal(size=(600, 1)) + 6 * (rng.random((600, 1)) < 0.3)
    X = centre + scale * z
    rbm = RBM(**QUICK).fit(X)
    grid = centre + scale * np.linspace(-10, 20, 3001)
    assert integrate.trapezoid(np.exp(rbm.score_samples(grid[:, None])), grid) == pytest.approx(
        1, 1e-3
    )
    assert rbm.score(X) + np.log(scale) == pytest.approx(-2.03, abs=0.12)
    field = (X / rbm.variance_) @ rbm.components_.T + rbm.intercept_hidden_
    own = (X - rbm.intercept_visible_) ** 2 / rbm.variance_ / 2
    expected = own.sum(1) - np.logaddexp(0, field).sum(1)
    np.testing.assert_allclose(rbm.free_energy(X), expected, atol=1e-3)
    assert rbm.sample(2000).mean() == pytest.approx(X.mean(), abs=0.4 * scale)


def test_the_score_of_grey_values_bounds_that_of_binary_rows_drawn_from_them(fitted, rng):
    grey = rng.random((1, 12))
    assert fitted.score(grey) < fitted.score(rng.random((5000, 12)) < grey)


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "cd", "gibbs_steps": 5},
        {"method": "pcd", "learning_rate": 0.1},
        {"method": "pt"},
        {"optimizer": "adam", "hidden": "spin"},
        {"optimizer": optax.adamw(0.01), "precision": "bfloat16"},
    ],
)
def test_every_method_learns(settings, bits):
    assert RBM(**QUICK, **settings).fit(bits).score(bits) > independent_score(bits, bits) + 2


@pytest.mark.parametrize(
    ("kind", "recode"),
    [("spin", lambda X: 2 * X - 1), ("bernoulli", lambda X: (255 * X).astype(np.uint8))],
)
def test_other_spellings_of_bits_are_recognised(kind, recode, bits, fitted):
    X = recode(bits)
    rbm = RBM(**QUICK).fit(X)
    samples = rbm.sample(50)
    assert (rbm.visible_, samples.dtype, set(samples.ravel())) == (kind, X.dtype, set(X.ravel()))
    assert rbm.score(X) == pytest.approx(fitted.score(bits), abs=0.2)


def test_categorical_data_are_learned(rng):
    X = (rng.integers(4, size=(600, 1)) + np.arange(3)) % 4
    rbm = RBM(**QUICK | {"n_iter": 300}, visible="categorical").fit(X)
    assert rbm.components_.shape == (4, 3, 4)
    assert rbm.score(X) > -np.log(4) - 0.4
    np.testing.assert_array_equal(rbm.inverse_transform(rbm.transform(X)), X)


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda rng: rng.poisson(2, (50, 4)).astype(np.uint8), "gaussian"),
        (lambda rng: rng.normal(170, 8, (50, 4)).astype(np.uint8), "gaussian"),
        (lambda rng: rng.integers(200, size=(50, 2, 2), dtype=np.uint8), "bernoulli"),
        (lambda rng: 1e-6 * (1 + rng.random((50, 4))), "gaussian"),
        (lambda rng: np.linspace(0, 1 + 1e-7, 200).reshape(50, 4), "bernoulli"),
    ],
)
def test_the_kind_of_unit_that_is_chosen(make, kind, rng):
    assert RBM(2, n_iter=0).fit(make(rng)).visible_ == kind


def test_learning_is_blind_to_which_value_is_on(bits, fitted):
    assert RBM(**QUICK).fit(1 - bits).score(1 - bits) == pytest.approx(fitted.score(bits), abs=0.1)


@pytest.mark.parametrize("convert", [scipy.sparse.csr_array, scipy.sparse.coo_matrix, jnp.asarray])
def test_the_same_seed_gives_the_same_model_from_any_container(convert, bits, fitted):
    rbm = RBM(**QUICK).fit(convert(bits))
    np.testing.assert_array_equal(rbm.components_, fitted.components_)
    np.testing.assert_allclose(rbm.transform(convert(bits)), fitted.transform(bits))


def test_another_seed_gives_another_model(bits, fitted):
    assert (RBM(**QUICK | {"random_state": 1}).fit(bits).components_ != fitted.components_).all()


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_come_back_as_frames(library, bits):
    columns = {f"c{index}": column.astype(int) for index, column in enumerate(bits.T)}
    frame = library.DataFrame(columns | {"c0": bits[:, 0] > 0})
    samples = RBM(**QUICK).fit(frame).sample(300, given={"c3": 1, "c4": 1})
    assert type(samples) is library.DataFrame
    assert (list(samples.columns), list(samples.dtypes)) == (
        list(frame.columns),
        list(frame.dtypes),
    )
    assert samples["c3"].min() == 1
    assert samples["c0"].mean() > 0.7


def test_images_keep_their_shape(bits):
    assert RBM(**QUICK).fit(bits.reshape(-1, 3, 4)).sample(2).shape == (2, 3, 4)


def test_impute_fills_the_gaps_and_nothing_else(bits, fitted, rng):
    gaps = rng.random(bits.shape) < 0.3
    frame = pd.DataFrame(np.where(gaps, np.nan, bits), index=np.arange(600) + 7)
    filled = fitted.impute(frame)
    assert filled.index.equals(frame.index)
    np.testing.assert_array_equal(filled.to_numpy()[~gaps], bits[~gaps])
    assert (filled.to_numpy() == bits)[gaps].mean() > 0.92


def test_gibbs_draws_afresh_on_each_call_and_for_each_row(fitted):
    start = np.zeros((1200, 12))
    first, second = fitted.gibbs(start), fitted.gibbs(start)
    assert (first != second).any()
    assert (first[:200] != first[500:700]).any()
    assert fitted.gibbs(start[0]).shape == (12,)


def test_weights_shift_the_distribution(bits):
    weights = np.where(np.arange(600) < 120, 16, 1)
    assert RBM(**QUICK).fit(bits, sample_weight=weights).sample(2000).mean() == pytest.approx(
        0.77, abs=0.05
    )


@pytest.mark.slow
def test_sparsity_and_weight_decay_do_their_jobs(bits):
    X = load_digits().data > 7
    free, sparse = (RBM(**QUICK, sparsity_target=0.1, sparsity_cost=c).fit(X) for c in (1e-9, 5))
    assert abs(sparse.transform(X).mean(0) - 0.1).max() < 0.06 < free.transform(X).mean() - 0.1
    norms = [np.linalg.norm(RBM(**QUICK, weight_decay=d).fit(bits).components_) for d in (0, 0.3)]
    assert norms[1] < norms[0] / 2


def test_an_explicit_n_iter_is_run_exactly_and_recorded(fitted, bits, capsys):
    assert fitted.n_iter_ == fitted.history_["reconstruction"][-1, 0] == 100
    rbm = RBM(**QUICK, verbose=True).fit(bits, validation=bits[:50])
    assert rbm.history_["validation"][-1, 1] == pytest.approx(rbm.score(bits[:50]), abs=1e-4)
    assert "100%" in capsys.readouterr().err


def test_max_time_cuts_a_run_and_a_generous_one_changes_nothing(bits, fitted):
    cut = RBM(**QUICK | {"n_iter": 10**7}, max_time=0.5).fit(bits)
    assert cut.n_iter_ < 10**7
    assert cut.history_["learning_rate"][0, 1] > 0.01
    np.testing.assert_array_equal(
        RBM(**QUICK, max_time=600).fit(bits).components_, fitted.components_
    )


def test_changed_attributes_count(bits):
    rbm = RBM(**QUICK).fit(bits)
    rbm.score(bits)
    rbm.components_[:] = rbm.intercept_visible_[:] = 0
    assert rbm.score(bits) == pytest.approx(-12 * np.log(2), abs=1e-4)


@pytest.mark.parametrize("size", [1, 13, 600])
@pytest.mark.slow
def test_partial_fit_learns_from_chunks_of_any_size(size, rng):
    X, rbm = rng.permutation(clusters(rng, 600, 12)), RBM(4, learning_rate=0.1, random_state=0)
    for start in range(0, 3000, size):
        rbm.partial_fit(X[np.arange(start, start + size) % 600])
    assert rbm.score(X) > independent_score(X, X) + 2


def test_partial_fit_finds_the_scale_when_the_first_chunk_is_one_row(rng):
    X, rbm = 1e3 * rng.normal(size=(300, 1)), RBM(4, random_state=0)
    for row in X:
        rbm.partial_fit(row[None])
    assert rbm.score(X) == pytest.approx(-1.42 - np.log(1e3), abs=0.15)


def test_partial_fit_learns_a_column_that_begins_constant(rng):
    X = rng.normal(size=(600, 2)) * [100, 1]
    rbm = RBM(4, random_state=0).partial_fit(X[:200] * [0, 1]).partial_fit(X[200:])
    assert rbm.sample(500)[:, 0].std() == pytest.approx(100, rel=0.6)


def test_masked_cells_are_gaps(fitted):
    assert fitted.impute(np.ma.masked_equal([[-999] + [1] * 11], -999))[0, 0] == 1


def test_partial_fit_goes_on_from_a_fitted_model(bits):
    rbm = RBM(**QUICK).fit(bits)
    before = rbm.score(bits)
    assert 0 < abs(rbm.partial_fit(bits[100:200:5]).score(bits) - before) < 0.3


def test_a_second_model_and_other_row_counts_compile_nothing(bits, fitted, caplog):
    fitted.transform(bits)
    with jax.log_compiles():
        RBM(**QUICK | {"n_iter": 3, "random_state": 5}).fit(bits[:333]).transform(bits[:7])
    assert "Compiling" not in caplog.text
