import copy

import numpy as np
import pytest
from PIL import Image

import reverie
from reverie import HashIndex, SemanticHasher
from tests.search_data import stripes, topics


@pytest.fixture(scope="module")
def texts():
    return topics(np.random.default_rng(0), 300)


@pytest.fixture(scope="module")
def hasher(texts):
    return SemanticHasher(13, random_state=0).fit([*texts[0][:240], ""])


def apart(queries, codes):
    return (np.asarray(queries)[:, None] != np.asarray(codes)).sum(2)


def precision(hasher, X, y, n_known):
    ids = HashIndex(hasher).add(X[:n_known]).search(X[n_known:], 10).ids
    return (y[ids] == y[n_known:, None]).mean()


def test_codes_of_texts_are_balanced_and_find_their_topic(hasher, texts):
    codes = hasher.transform(texts[0][:240])
    assert codes.shape == (240, 13) and set(codes.ravel()) == {0, 1}
    np.testing.assert_allclose(codes.mean(0), 0.5, atol=0.02)
    np.testing.assert_array_equal(codes, hasher.features(texts[0][:240]) > 0)
    assert precision(hasher, *texts, 240) > 0.9
    np.testing.assert_array_equal(*hasher.transform(["", "unheard of"]))


@pytest.mark.slow
def test_the_classic_recipe_finds_topics_too(texts):
    classic = SemanticHasher(8, method="autoencoder", hidden_layer_sizes=(24,), random_state=0)
    assert precision(classic.fit(texts[0][:240]), *texts, 240) > 0.9


def test_embeddings_at_any_scale(rng):
    y = rng.integers(5, size=500)
    X = 1e-4 * (rng.normal(size=(5, 32))[y] + rng.normal(size=(500, 32))) + 1
    hasher = SemanticHasher(random_state=0).fit(X[:400])
    assert precision(hasher, X, y, 400) > 0.95
    with pytest.raises(ValueError, match=r"index\.mark"):
        HashIndex(hasher).add(np.array(hasher.transform(X)))


def test_a_few_texts_keep_their_topics(texts):
    codes, y = SemanticHasher(256, random_state=0).fit_transform(texts[0][:30]), texts[1][:30]
    assert (y[HashIndex().add(codes).search(codes, 10).ids] == y[:, None]).mean() > 0.95


def test_images_of_mixed_sizes_and_modes_are_found_by_texture(rng, tmp_path):
    images, y = stripes(rng, 150)
    images[0] = Image.fromarray(images[0]).convert("RGBA")
    hasher = SemanticHasher(256, random_state=0).fit(images[:120])
    assert precision(hasher, images, y, 120) > 0.9
    hasher.save(tmp_path / "model.rvr")
    codes = reverie.load(tmp_path / "model.rvr").transform(images)
    np.testing.assert_array_equal(codes[7:8], hasher.transform([images[7]]))
    for alone in (images[0], np.asarray(images[0])[..., :3]):
        np.testing.assert_array_equal(codes[:1], hasher.transform(alone))
    assert hasher.inverse_transform(codes).shape == (150, 32, 32, 3)


@pytest.mark.parametrize("n_bits", [1, 13, 256])
def test_searches_equal_brute_force(n_bits, rng):
    codes, queries = rng.integers(2, size=(700, n_bits)), rng.integers(2, size=(9, n_bits))
    index, distances = HashIndex().add(codes[:100]), apart(queries, codes)
    index.search(queries, two_stage=True)
    for part in np.split(codes[100:], [50]):  # the shortlists catch up, and are learned anew
        index.add(part).search(queries, two_stage=True)
    for options in ({}, {"two_stage": True, "effort": np.inf}):
        found = index.search(queries, 20, **options)
        np.testing.assert_array_equal(found.distances, np.sort(distances)[:, :20])
        np.testing.assert_array_equal(found.distances, np.take_along_axis(distances, found.ids, 1))
    assert index.search(queries, 10_000, two_stage=True).ids.min() == 0
    assert index.search(queries[0], 10_000).ids.shape == (1, 700)
    for radius in (0, n_bits // 2 - n_bits // 16, 10**6):
        for ball, own in zip(index.within(queries, radius), distances, strict=True):
            assert list(ball.ids) == [at for at in own.argsort(stable=True) if own[at] <= radius]
    np.testing.assert_array_equal(index.codes_, codes)


@pytest.mark.parametrize("rank", [8, 256])
def test_a_shortlist_is_as_long_as_the_codes_need(rank, rng):
    codes = rng.normal(size=(20_100, rank)) @ rng.normal(size=(rank, 256)) > 0
    index = HashIndex(random_state=0).add(codes[100:])
    found, exact = (index.search(codes[:100], two_stage=each).distances for each in (True, False))
    assert (found <= exact[:, -1:]).mean() > 0.9
    assert (index._shortlists._n_probes < 30) == (rank == 8)


def test_an_index_is_saved_whole(hasher, texts, tmp_path):
    names = ["=1+1", "caf\udce9\n", *map(str, range(98))]
    index = HashIndex(hasher).add(texts[0][:100], names).add(hasher.transform(texts[0][100:]))
    index.save(tmp_path / "index.rvr")
    loaded = reverie.load(tmp_path / "index.rvr")
    assert list(loaded.names_) == [*names, *map(str, range(100, 300))]
    np.testing.assert_array_equal(loaded.search(texts[0][5]), index.search(texts[0][5:6]))
    with pytest.warns(UserWarning, match="no known word.*: 1"):
        assert len(loaded.add(["qab", "more"])) == 302
    loaded.search("qab", two_stage=True)
    assert len(copy.deepcopy(loaded).add(copy.deepcopy(loaded.codes_))) == 604


@pytest.mark.parametrize("with_hasher", [False, True])
def test_codes_of_another_model_are_refused(with_hasher, hasher, texts):
    ours = hasher.transform(texts[0])
    theirs = SemanticHasher(13, random_state=1).fit([*texts[0][:240], ""]).transform(texts[0])
    index = HashIndex(hasher if with_hasher else None).add(ours)
    for use in (index.add, index.search, lambda codes: index.add(index.mark(codes))):
        with pytest.raises(ValueError, match="from another model"):
            use(theirs[:5])
    with pytest.raises(ValueError, match=r"index\.mark"):
        index.add(np.array(ours))
    with pytest.raises(ValueError, match="from another model than the rest"):
        HashIndex().add(np.vstack([ours, theirs]))
    assert len(index.add(index.mark(np.array(ours))).add(np.vstack([ours, ours]))) == 1200


def test_an_index_keeps_the_hasher_that_it_began_with(texts):
    hasher = SemanticHasher(13, random_state=0).fit(texts[0][:241])
    index = HashIndex(hasher).add(texts[0])
    hasher.set_params(random_state=1).fit(texts[0][:241])
    assert not index.search(texts[0], 1).distances.any()


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="index is empty"):
        HashIndex().search([[0, 1]])
    index = HashIndex().add(np.eye(4))
    for codes, names, message in [
        (np.eye(5), None, "have 5 bits, and not 4"),
        (2 * np.eye(4), None, "Found 2 at row index 0, column index 0"),
        (np.eye(4), ["one"], "a list of 4"),
        (["words"], None, "Codes are a 0/1 array"),
    ]:
        with pytest.raises(ValueError, match=message):
            index.add(codes, names)
    assert len(index) == len(index.names_) == 4
