"""MeanCovarianceRBM, DeepEnergyModel and DeepEnergyClassifier."""

import equinox as eqx
import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.base import clone

import reverie
from reverie import DeepEnergyClassifier, DeepEnergyModel, MeanCovarianceRBM
from reverie.cli import main
from reverie.estimators.sketch import sketch
from tests.smooth_oracles import plane

SCALE, CENTRE = np.array([1000, 0.01]), np.array([1e6, -3])


@pytest.fixture(scope="module")
def clusters():
    """Two, in the proportion 80:20 and in awkward units; and which is which."""
    rng = np.random.default_rng(0)
    rare = rng.random(1500) < 0.2
    return (rng.normal(size=(1500, 2)) + 8 * rare[:, None]) * SCALE + CENTRE, rare


@pytest.fixture(scope="module")
def deep(clusters):
    frame = pd.DataFrame(clusters[0][:1000], columns=["mass", "charge"])
    return DeepEnergyModel((8, 8), random_state=0).fit(frame)


@pytest.fixture(scope="module")
def patches():
    """Bytes of 3 x 3 x 3 with varied contrast, some flat, and one constant channel."""
    rng = np.random.default_rng(0)
    contrast = rng.choice([0, 3, 30], (3000, 1, 1, 1), p=[0.1, 0.45, 0.45])
    values = 128 + rng.normal(0, 10, (3000, 1, 1, 1)) + contrast * rng.normal(size=(3000, 3, 3, 3))
    values[..., 2] = 7
    return values.clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def mcrbm(patches):
    settings = {"n_factors": 16, "n_axes": 16, "n_iter": 30, "random_state": 0}
    return MeanCovarianceRBM(4, 3, **settings).fit(patches[:2500])


def test_the_density_is_normalised_in_the_datas_units(deep, clusters):
    points, area = plane(20, 400)
    total = (
        logsumexp(deep.score_samples((points + 4) * SCALE + CENTRE)) + area + np.log(SCALE).sum()
    )
    assert total == pytest.approx(0, abs=0.05)
    truth = -np.log(2 * np.pi * np.e * SCALE.prod()) + 0.8 * np.log(0.8) + 0.2 * np.log(0.2)
    assert deep.score(clusters[0][1000:]) == pytest.approx(truth, abs=0.2)


def test_samples_keep_clusters_in_proportion(deep, clusters):
    drawn = deep.sample(1500, random_state=0)
    assert list(drawn) == ["mass", "charge"]
    rare = drawn["mass"] > CENTRE[0] + 4 * SCALE[0]
    assert rare.mean() == pytest.approx(clusters[1][:1000].mean(), abs=0.05)
    np.testing.assert_allclose(drawn[~rare].std(), SCALE, rtol=0.2)


def test_dropped_axes_are_gaussian(rng):
    """Untrained, the units hardly matter, so all that is left is the whitening."""
    X = rng.normal(size=(2000, 5)) @ rng.normal(size=(5, 5)) * [1, 10, 100, 1, 1] + 50
    model = DeepEnergyModel((8, 8), n_axes=2, pretrain_iter=0, n_iter=0, random_state=0).fit(X)
    for layer in model._model.layers:
        layer.gain[:] = 0
    gaussian = multivariate_normal(X.mean(0), np.cov(X.T, bias=True))
    np.testing.assert_allclose(model.score_samples(X), gaussian.logpdf(X), atol=0.1)
    drawn = model.sample(2000, random_state=0)
    assert gaussian.logpdf(drawn).mean() == pytest.approx(-gaussian.entropy(), abs=0.2)


def test_greedy_training_leaves_lower_layers_alone(clusters):
    settings = {"pretrain_iter": 2, "n_iter": 0, "random_state": 0}
    first, both = (DeepEnergyModel(s, **settings).fit(clusters[0]) for s in ((8, 8), (8, 8, 2)))
    for layer in (0, 1):
        found = (each.layer_features(clusters[0], layer) for each in (first, both))
        np.testing.assert_allclose(*found, rtol=1e-5, atol=1e-6)


def test_an_mcrbm_takes_flat_patches_and_constant_channels(mcrbm, patches):
    features = mcrbm.transform(patches)
    assert features.shape == (3000, 7) and ((features >= 0) & (features <= 1)).all()
    contrast = patches[..., :2].std((1, 2, 3))
    assert features[contrast < 1, :4].mean() > features[contrast > 20, :4].mean() + 0.2
    np.testing.assert_allclose(mcrbm.pooling_.sum(1), 1, rtol=1e-5)
    assert mcrbm.pooling_.min() >= 0 and mcrbm.filters_.shape == (16, 27)
    drawn = mcrbm.sample(50, n_steps=5, random_state=0)
    assert drawn.shape == (50, 3, 3, 3) and drawn.dtype == np.uint8 and (drawn[..., 2] == 7).all()


def test_reconstructions_share_a_hidden_state(mcrbm, patches):
    draws = mcrbm.reconstruct(patches[:300], 2, random_state=0)
    assert draws[0].shape == patches[:300].shape and (draws[0] != draws[1]).mean() > 0.3
    contrasts = [each[..., :2].std((1, 2, 3)) for each in (patches[:300], *draws)]
    assert np.corrcoef(contrasts).min() > 0.3


@pytest.mark.parametrize(("n_covariance", "n_mean"), [(3, 0), (0, 3)])
def test_either_kind_of_unit_may_be_missing(patches, tmp_path, n_covariance, n_mean):
    model = MeanCovarianceRBM(n_covariance, n_mean, n_iter=0).fit(patches[:200])
    model.save(tmp_path / "model.rvr")
    assert reverie.load(tmp_path / "model.rvr").transform(patches[:5]).shape == (5, 3)


def test_mean_units_alone_start_alive(patches):
    model = MeanCovarianceRBM(0, 3, n_iter=0, random_state=0).fit(patches)
    assert model.transform(patches).std(0).min() > 0.1


@pytest.mark.parametrize("name", ["deep", "mcrbm"])
def test_a_saved_model_is_the_same(request, clusters, patches, name, tmp_path):
    model, X = request.getfixturevalue(name), clusters[0] if name == "deep" else patches
    model.save(tmp_path / "model.rvr")
    loaded = reverie.load(tmp_path / "model.rvr")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))
    np.testing.assert_array_equal(loaded.sample(3, n_steps=2), model.sample(3, n_steps=2))


def test_the_sketch_gives_no_outlier_away(rng):
    x = np.vstack([rng.normal(size=(300, 2)), [[40, 40]]])
    mixture = sketch(x, 0)
    assert abs(mixture.means).max() < 5
    assert np.exp(mixture.log_weights).sum() == pytest.approx(1, abs=1e-5)


def test_a_network_of_ones_own(clusters, tmp_path):
    def network(width):
        return eqx.nn.MLP(2, "scalar", width, 1, jax.nn.silu, key=jax.random.key(0))

    X, path = clusters[0], tmp_path / "model.rvr"
    model = clone(DeepEnergyModel(energy=network(16), n_iter=60, random_state=0)).fit(X)
    between = CENTRE + 4 * SCALE
    assert model.free_energy([between])[0] > model.free_energy(X).mean() + 2
    assert isinstance(model.network_, eqx.nn.MLP)
    model.save(path)
    loaded = reverie.load(path, energy=network(16))
    np.testing.assert_array_equal(loaded.free_energy(X), model.free_energy(X))
    with pytest.raises(ValueError, match="holds no code"):
        reverie.load(path)
    with pytest.raises(ValueError, match="arrays of shapes"):
        reverie.load(path, energy=network(4))
    with pytest.raises(ValueError, match=r"one row, of shape \(4,\)"):
        model.fit(np.hstack([X, X**2]))


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (DeepEnergyModel(), [[1.5, 2], [np.nan, 3]], "row index 1, column index 0.*whole rows"),
        (DeepEnergyModel(), [[1.5, 2], [3, np.inf]], "row index 1, column index 1.*finite"),
        (DeepEnergyModel(), np.ones((9, 3)), "Every column is constant"),
        (DeepEnergyModel(), np.eye(3, 5000), "limit is 4,096"),
        (DeepEnergyModel(), ["some words", "more words"], "real numbers"),
        (DeepEnergyModel(n_axes=4), np.eye(3), "n_axes is 4"),
        (MeanCovarianceRBM(0, 0), np.eye(3), "both be 0"),
        (MeanCovarianceRBM(1, n_factors=900), np.eye(3), "pool 900 of 900"),
    ],
)
def test_bad_input_is_named(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X)


def test_the_classifier_learns_from_few_labels(clusters, tmp_path):
    (X, rare), path = clusters, tmp_path / "model.rvr"
    y = np.where(rare, "rare", "usual").astype(object)
    given = np.where(np.arange(1500) < 30, y, None)
    settings = {"semi_supervised": True, "pretrain_iter": 2, "n_iter": 10, "random_state": 0}
    model = DeepEnergyClassifier(8, **settings).fit(X, given)
    assert model.classes_.tolist() == ["rare", "usual"] and model.score(X, y) > 0.99
    model.save(path)
    np.testing.assert_array_equal(reverie.load(path).predict_proba(X), model.predict_proba(X))


def test_the_commands(deep, clusters, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(clusters[0], columns=["mass", "charge"])
    frame.to_csv("rows.csv", index=False)
    deep.save("deep.rvr")
    options = "--hidden-layer-sizes 8,8 --pretrain-iter 1 --n-iter 1"
    for command in (
        f"fit rows.csv --model deep-energy {options} -o new.rvr",
        "transform new.rvr rows.csv -o features.csv",
        "sample deep.rvr -n 5 -o drawn.csv",
        "report deep.rvr rows.csv -o page.html",
        "score deep.rvr rows.csv",
    ):
        assert main(command.split()) == 0
    assert float(capsys.readouterr().out) == pytest.approx(deep.score(frame), abs=1e-3)
    assert pd.read_csv("features.csv").shape == (1500, 8)
    assert "Density" in (tmp_path / "page.html").read_text()
