import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import reverie
from reverie import RBM
from reverie.io import model_file

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def saved(fitted, tmp_path):
    fitted.save(tmp_path / "model.rvr")
    return tmp_path / "model.rvr"


@pytest.mark.parametrize("visible", ["bernoulli", "categorical", "gaussian"])
def test_a_loaded_model_is_whole(visible, bits, tmp_path):
    frame = pd.DataFrame(bits.astype(int), columns=list("abcdefghijkl"))
    rbm = RBM(np.int64(4), visible=visible, n_iter=5, batch_size=20, random_state=3).fit(frame)
    rbm.save(tmp_path / "model.rvr")
    loaded = reverie.load(tmp_path / "model.rvr")
    assert loaded.get_params() == rbm.get_params()
    np.testing.assert_equal(loaded.history_, rbm.history_)
    np.testing.assert_array_equal(loaded.score_samples(frame), rbm.score_samples(frame))
    pd.testing.assert_frame_equal(loaded.sample(9), rbm.sample(9))
    np.testing.assert_array_equal(*(each.partial_fit(frame).components_ for each in (loaded, rbm)))


def test_a_known_log_partition_is_saved(fitted, tmp_path, monkeypatch):
    known = fitted.log_partition()
    fitted.save(tmp_path / "model.rvr")
    monkeypatch.delattr("reverie.estimators.learned.log_partition")
    assert reverie.load(tmp_path / "model.rvr").log_partition() == known


def test_a_saved_model_holds_no_training_row(rng, tmp_path):
    X = rng.normal(size=(30, 5))
    RBM(4, random_state=0).partial_fit(X).save(tmp_path / "model.rvr")
    for array in model_file.read_model(tmp_path / "model.rvr")[1].values():
        assert not np.isclose(array.ravel()[:, None], X.ravel(), rtol=1e-6, atol=0).any()


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*.rvr")), ids=lambda path: path.name)
def test_files_of_every_format_version_open(path):
    expected = json.loads((FORMATS / "expected.json").read_text())[path.name]
    rbm = reverie.load(path)
    rows = pd.DataFrame(expected["rows"], columns=getattr(rbm, "feature_names_in_", None))
    np.testing.assert_allclose(rbm.score_samples(rows), expected["scores"], atol=1e-3)
    assert list(rbm.sample(2)) == list(rows)


@pytest.mark.parametrize("path", sorted(FORMATS.glob("others/*.rvr")), ids=lambda path: path.name)
def test_files_of_the_other_models_open(path):
    expected = json.loads((FORMATS / "others/expected.json").read_text())
    method, results = expected[path.name]
    found = getattr(reverie.load(path), method)(np.array(expected["rows"]))
    np.testing.assert_allclose(found, results, atol=1e-3)


@pytest.mark.parametrize("path", sorted(FORMATS.glob("con*/*.rvr")), ids=lambda path: path.name)
def test_files_of_conditional_and_continuous_models_open(path):
    method, arguments, results = json.loads((path.parent / "expected.json").read_text())[path.name]
    found = getattr(reverie.load(path), method)(*map(np.array, arguments))
    np.testing.assert_allclose(found, results, atol=1e-2)


@pytest.mark.parametrize(
    ("name", "query", "distances"),
    [
        ("texts", "qud qob qik qed qek qab qad qab qam qub qob quk xik xub zuk zam", [0, 4, 4, 5]),
        ("images", np.uint8(255 * (np.indices((1, 16, 16))[1] % 5 < 2)), [0, 2, 4, 5]),
    ],
)
def test_files_of_indexes_open(name, query, distances):
    index = reverie.load(FORMATS / f"indexes/2-{name}.rvr")
    found = index.search(query, 4)
    assert (list(found.distances[0]), index.names_[found.ids[0, 0]]) == (distances, "a")


def test_the_present_version_has_such_a_file():
    assert list(FORMATS.glob(f"{model_file.FORMAT_VERSION}-*.rvr"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda whole: whole[:100], "truncated or damaged"),
        (lambda whole: whole[:-1], "truncated or damaged"),
        (lambda whole: whole[:-1] + bytes([whole[-1] ^ 1]), "truncated or damaged"),
        (lambda whole: b"", "not a reverie model"),
        (lambda whole: b"1,0,1\n" * 20, "not a reverie model"),
        (lambda whole: safetensors.numpy.save({"w": np.ones(2)}), "not a reverie model"),
        (lambda whole: whole.replace(rb"version\": 2", rb"version\": 9"), "version 9.*Upgrade"),
    ],
)
def test_spoilt_files(spoil, message, saved):
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(ValueError, match=f"model.rvr.*{message}"):
        reverie.load(saved)


def test_a_failed_save_leaves_the_earlier_file_and_no_litter(saved, fitted, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"Cannot write .*model.rvr: No space left"):
        fitted.save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])
