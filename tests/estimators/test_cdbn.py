import copy
import shlex

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import reverie
from reverie import ConvolutionalDBN
from reverie.cli import main
from reverie.encoding.spectrum import Whitening
from reverie.estimators import cdbn_maps
from reverie.forms.sheets import Sheets

SMALL = {"n_filters": (6, 4), "filter_size": (4, 2), "random_state": 0}


def bars(rng, n_images):
    """Bytes of 8 x 8, with bright lines that run down, or else across; and which way."""
    lines, across = rng.random((n_images, 1, 8)) < 0.3, rng.random(n_images) < 0.5
    images = np.where(across[:, None, None], lines.swapaxes(1, 2), lines)
    return (200 * images + 20).astype(np.uint8), across


@pytest.fixture(scope="module")
def model():
    return ConvolutionalDBN(**SMALL, n_iter=10).fit(bars(np.random.default_rng(1), 400)[0])


def test_features_are_the_pooling_units_and_tell_the_bars_apart(model, rng):
    images, across = bars(rng, 100)
    layer = model._layers[0]
    centred = (images - 20) / 200 - layer.offset.reshape(8, 8)
    patches = np.lib.stride_tricks.sliding_window_view(centred, (4, 4), (1, 2))
    odds = np.exp(np.tensordot(patches, layer.weights[:, :, 0]) + layer.hidden_bias)
    sums = np.add.reduceat(np.add.reduceat(odds, [0, 2, 4], 1), [0, 2, 4], 2)  # 5 is 2 + 2 + 1
    maps = model.feature_maps(images, 0)
    np.testing.assert_allclose(maps, sums / (1 + sums), atol=1e-5)
    features = model.transform(images)
    np.testing.assert_array_equal(features[:, :54], maps.reshape(100, -1))
    np.testing.assert_array_equal(
        features[:, 54:], model.layer_features(images.reshape(100, 64), 1)
    )
    means = copy.copy(model).set_params(n_regions=1).layer_features(images, 0)
    np.testing.assert_allclose(means, maps.mean((1, 2)), atol=1e-6)
    design = np.column_stack([means, np.ones(100)])
    assert ((design @ np.linalg.lstsq(design, across)[0] > 0.5) == across).mean() > 0.85


def test_completion_continues_the_bars_and_leaves_the_rest(model, rng):
    images, hole = bars(rng, 32)[0], np.zeros((8, 8), bool)
    hole[3:5, 3:5] = True
    filled = model.complete(images * ~hole, hole)
    assert filled.dtype == np.uint8
    np.testing.assert_array_equal(filled[:, ~hole], images[:, ~hole])
    assert ((filled > 120) == (images > 120))[:, hole].mean() > 0.9
    np.testing.assert_allclose(model.impute(np.where(hole, np.nan, images)), filled, atol=0.51)


def test_a_loaded_model_gives_the_same_features_and_samples(model, rng, tmp_path):
    model.save(tmp_path / "m.rvr")
    loaded, images = reverie.load(tmp_path / "m.rvr"), bars(rng, 5)[0]
    np.testing.assert_array_equal(loaded.transform(images), model.transform(images))
    samples = loaded.sample(20, random_state=0)
    np.testing.assert_array_equal(samples, model.sample(20, random_state=0))
    assert (samples.shape, set(samples.flat)) == ((20, 8, 8), {20, 220})
    assert [each.shape for each in loaded.filters_] == [(6, 4, 4), (4, 6, 6)]


def test_the_command_line(model, rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bars").mkdir()
    for at, image in enumerate(images := bars(rng, 100)[0]):
        Image.fromarray(image).save(f"bars/{at:03}.png")
    np.save("gaps.npy", np.where(np.eye(8), np.nan, images[:3]))
    for command in (
        "fit bars --model convolutional-dbn --n-filters 6,4 --filter-size 4,2 --n-iter 1 -o m.rvr",
        "transform m.rvr bars -o features.npy",
        "impute m.rvr gaps.npy -o filled.npy",
        "sample m.rvr -n 4 -o samples.png",
        "report m.rvr bars -o report.html",
    ):
        assert main(shlex.split(command)) == 0
    np.testing.assert_array_equal(np.load("features.npy"), reverie.load("m.rvr").transform(images))
    assert np.isfinite(np.load("filled.npy")).all()
    assert (tmp_path / "report.html").read_text().count("<img") == 5


def test_a_sequence_s_features_ignore_the_others_and_the_strips(rng, monkeypatch):
    sequences = [1e4 + 50 * rng.normal(size=(n, 3)).cumsum(0) for n in (2, 17, 30, 45, 18)]
    model = ConvolutionalDBN((4, 3), filter_size=2, n_iter=0, random_state=0).fit(sequences)
    features = model.transform(sequences)
    assert features.shape == (5, 7)
    np.testing.assert_allclose(model.transform([sequences[1]])[0], features[1], atol=1e-6)
    np.testing.assert_allclose(model.feature_maps(sequences)[3].mean(0), features[3, 4:], atol=1e-6)
    layer, frames = (
        model._layers[0],
        cdbn_maps.encoded(model._pixels, Sheets.of(sequences[3][None, :, None])),
    )
    strips = cdbn_maps.pooled(layer, frames).lines
    monkeypatch.setattr(cdbn_maps, "_SEQUENCE_STRIP", 15)
    np.testing.assert_allclose(cdbn_maps.pooled(layer, frames).lines, strips, atol=1e-6)


def test_the_likelihood_is_a_density_in_the_data_s_units(rng):
    """Two frames of one channel, by quadrature."""
    X = 40 + 5 * (rng.normal(size=(200, 2)) + 3 * (rng.random((200, 1)) < 0.3))
    settings = {"filter_size": 1, "pool_size": 2, "n_iter": 0, "random_state": 0}
    model, grid = ConvolutionalDBN(2, **settings).fit(X), np.arange(-150.0, 250, 2)
    points = np.dstack(np.meshgrid(grid, grid)).reshape(-1, 2)
    assert logsumexp(model.score_samples(points)) + np.log(4) == pytest.approx(0, abs=1e-3)
    exact, annealed = model.log_partition(), model.log_partition("ais", n_temperatures=256)
    assert exact.method == "exact"
    assert annealed.value == pytest.approx(exact.value, abs=0.05)


def test_whitening_is_a_gaussian_whose_conditional_fills_gaps(rng):
    """Its third channel is constant, and so is dropped."""
    images = gaussian_filter(rng.normal(size=(300, 4, 3, 3)), (0, 1, 1, 0.7)) * [5, 40, 0] + 7
    whitening, some = Whitening.of(images, spatial=True), images[:2]
    states = whitening.encode(images)
    assert states.shape[3] == 2
    np.testing.assert_allclose(np.square(states).mean((0, 1, 2)), 1, atol=0.05)
    np.testing.assert_allclose(whitening.decode(states), images, atol=1e-4)

    mean = whitening.decode(np.zeros((1, 4, 3, 2))).ravel()
    factor = whitening.decode(np.eye(24).reshape(24, 4, 3, 2)).reshape(24, 36) - mean
    weak = np.tile([0, 0, 1e-6 * whitening.scale[2] ** 2], 12)
    covariance = factor.T @ factor + np.diag(weak)
    units = -(np.square(states[:2]) + np.log(2 * np.pi)).sum((1, 2, 3)) / 2
    expected = multivariate_normal(mean, covariance).logpdf(some.reshape(2, -1))
    np.testing.assert_allclose(units + whitening.log_rest(some), expected, atol=1e-3)

    gaps = np.zeros(some.shape, bool)
    gaps[:, 1, 1] = gaps[:, 2, 1, 0] = True
    lost, rows = gaps[0].ravel(), some.reshape(2, -1) - mean
    slopes = np.linalg.solve(covariance[~lost][:, ~lost], covariance[~lost][:, lost])
    found = whitening.closest(some * ~gaps, gaps, 0 * states[:2], np.zeros(2)).reshape(2, -1)
    np.testing.assert_allclose(found[:, lost], mean[lost] + rows[:, ~lost] @ slopes, atol=1e-3)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda m: m.transform(np.zeros((2, 8, 9))), r"shape \(8, 9\), and the model's \(8, 8\)"),
        (lambda m: m.transform(np.full((2, 8, 8), np.nan)), "image index 0, row 0.*impute"),
        (lambda m: m.complete(np.zeros((2, 8, 8)), np.ones(3, bool)), "at each place"),
        (lambda m: m.score(np.zeros((2, 8, 8))), "one layer"),
        (lambda m: m.sample(length=9), "Only sequences"),
        (lambda m: ConvolutionalDBN(filter_size=9).fit(np.ones((2, 8, 8))), "sees only 8 x 8"),
        (lambda m: ConvolutionalDBN().fit([np.ones((5, 2)), np.ones((5, 3))]), "index 1: it has 3"),
        (lambda m: ConvolutionalDBN().fit(["a text", "another text"]), "not texts"),
    ],
)
def test_mistakes_are_named(model, act, message):
    with pytest.raises(ValueError, match=message):
        act(model)
