import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

import reverie
from reverie import RBM, DeepEnergyModel, DenoisingAutoencoder, PatchFeatures
from reverie.cli import main
from reverie.estimators import tiling
from reverie.models.patches import tents

UNTRAINED = {
    "rbm": RBM(5, n_iter=0),
    "deep-energy": DeepEnergyModel(5, n_iter=0),
    "by the host": DenoisingAutoencoder(5, pretrain_iter=0, n_iter=0),
}


@pytest.fixture(scope="module")
def images():
    """With a flat image and a constant channel."""
    values = np.random.default_rng(0).integers(0, 256, (7, 13, 10, 3), np.uint8)
    values[0], values[..., 1] = 50, 9
    return values


def fitted(images, name="deep-energy", **settings):
    settings = {"patch_size": 4, "stride": 2, "n_patches": 500, "random_state": 0} | settings
    return PatchFeatures(UNTRAINED[name], **settings).fit(images)


def one_by_one(model, images):
    patches = sliding_window_view(images, (4, 4), (1, 2))[:, ::2, ::2].transpose(0, 1, 2, 4, 5, 3)
    rows = model._tiling.window.prepared(np.float32(patches).reshape(-1, 48))
    return model.estimator_.transform(rows).reshape(*patches.shape[:3], -1)


@pytest.mark.parametrize("name", UNTRAINED)
def test_maps_are_the_models_features_at_each_place(images, name, tmp_path):
    model = fitted(images, name, pooling=None)
    np.testing.assert_allclose(model.feature_maps(images), one_by_one(model, images), atol=1e-4)
    model.save(tmp_path / "model.rvr")
    loaded = reverie.load(tmp_path / "model.rvr")
    np.testing.assert_allclose(loaded.transform(images), model.transform(images), atol=1e-6)
    assert type(loaded.estimator) is type(model.estimator)


@pytest.mark.parametrize("pooling", [None, 3])
def test_strips_add_up_to_the_whole(images, monkeypatch, pooling):
    """Neither the stride nor the pools divide these images."""
    model = fitted(images, pooling=pooling)
    expected = one_by_one(model, images)
    if pooling:
        expected = np.sqrt(np.einsum("ay,bx,nyxf->nabf", tents(5, 3), tents(4, 3), expected))
    monkeypatch.setattr(tiling, "_TILE_CELLS", 500)
    np.testing.assert_allclose(model.feature_maps(images), expected, atol=1e-4)


def test_pooling_takes_any_size_in_bounded_memory(images, rng):
    ragged = [images[1, :, :, 0], rng.integers(0, 256, (1500, 1000), np.uint8)]
    model = fitted(ragged)
    model.transform(ragged)
    tracemalloc.start()
    features = model.transform(ragged)
    assert tracemalloc.get_traced_memory()[1] < 10e6  # its patches would take 24 MB
    tracemalloc.stop()
    assert features.shape == (2, 45) and np.isfinite(features).all()


def test_the_commands_take_a_folder_of_any_sizes(images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    for at, pixels in enumerate((images[1], images[2, :9, :, 0])):
        Image.fromarray(pixels).save(f"photos/{at}.png")
    for command in (
        "fit photos --model patches --estimator rbm --n-patches 100 -o model.rvr",
        "transform model.rvr photos -o features.npy",
        "report model.rvr -o page.html",
    ):
        assert main(command.split()) == 0
    assert np.load("features.npy").shape == (2, 9 * 256)


def test_bad_images_are_named(images):
    model, holed = fitted(images, pooling=None), np.float32(images)
    holed[2, 3, 4] = np.nan
    for X, message in (
        (holed, "image index 2, row 3, column 4"),
        (images[:, :3], "too few for a patch of 4"),
        (images[..., 0], "are expected"),
        (images[:, :8], "Only pooling"),
    ):
        with pytest.raises(ValueError, match=message):
            model.transform(X)
    with pytest.raises(ValueError, match="blank"):
        fitted(0 * images)
