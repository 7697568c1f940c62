from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import reverie
from reverie import GatedRBM, moving_dots, rotated_dots, shifted_dots

SHAPE = {"size": 6, "max_shift": 1, "density": 0.2}


@pytest.fixture(scope="module")
def model():
    return GatedRBM(n_iter=100, random_state=0).fit(
        *shifted_dots(6000, **SHAPE, random_state=0)[:2]
    )


def test_it_names_repeats_and_draws_shifts(model):
    before, after, change = shifted_dots(2000, **SHAPE, random_state=1)
    features, labels = model.transform(before, after), change @ [3, 1]
    readout = LogisticRegression(max_iter=500).fit(features[:1000], labels[:1000])
    assert readout.score(features[1000:], labels[1000:]) > 0.95
    flow = np.nanmedian(model.flow(before[:100], after[:100]), axis=(1, 2))
    assert (flow == change[:100]).all(1).mean() > 0.9
    alike = np.flatnonzero(labels == 4)
    drawn = model.analogy(before[alike[1:]], after[alike[1:]], before[alike[:-1]]) > 0.5
    assert drawn[:, 1:, 1:][after[alike[:-1], 1:, 1:] > 0].mean() > 0.75
    assert model.analogy(before[0], after[0], before[1]).shape == (6, 6)
    assert model.analogy(before[0], after[0], before[:7]).shape == (7, 6, 6)


def test_factors_are_the_tensor_that_they_expand_to(model):
    ours, (before, after, _) = model._model, shifted_dots(10, **SHAPE, random_state=2)
    tensor = np.einsum("fc,fh,fv->chv", ours.before, ours.mapping, ours.after)
    whole = replace(ours, before=None, after=None, mapping=None, tensor=tensor)
    values = model._encoded(before=before, after=after)[0]
    np.testing.assert_allclose(whole.surprise(values), ours.surprise(values), rtol=1e-3, atol=1e-3)
    np.testing.assert_array_equal(whole.targets(values, 36), ours.targets(values, 36))


def test_unfactored_probabilities_sum_to_one_and_samples_follow_them(rng, tmp_path):
    before = rng.choice([-1, 1], (600, 3))
    after = np.roll(before, 1, 1) * rng.choice([-1, 1], (600, 3), p=[0.15, 0.85])
    GatedRBM(4, n_factors=None, n_iter=60, random_state=0).fit(before, after).save(tmp_path / "m")
    model, outcomes = reverie.load(tmp_path / "m"), (np.arange(8)[:, None] >> np.arange(3)) % 2
    exact = np.exp(model.score_samples(np.tile([1, -1, -1], (8, 1)), 2 * outcomes - 1))
    assert (exact.sum(), exact.argmax()) == (pytest.approx(1, abs=1e-5), 2)
    draws = model.sample(np.tile([1, -1, -1], (4000, 1)), random_state=0) > 0
    np.testing.assert_allclose(np.bincount(draws @ [1, 2, 4], minlength=8) / 4000, exact, atol=0.03)


def test_a_real_density_sums_to_one_in_the_data_s_units(rng):
    before = rng.normal(50, 10, (1000, 2)) @ [[1, 0.5], [0, 1]]
    after = before[:, ::-1] + rng.normal(0, 5, (1000, 2))
    model = GatedRBM(4, n_factors=4, n_iter=30, random_state=0).fit(before, after)
    grid = np.mgrid[-40:170:3, -40:170:3].reshape(2, -1).T
    assert np.exp(model.score_samples(0 * grid + before[0], grid)).sum() * 9 == pytest.approx(
        1, 1e-3
    )


def test_it_warns_of_unrelated_pairs():
    before, after, _ = shifted_dots(1000, **SHAPE, random_state=0)
    with pytest.warns(ConvergenceWarning, match="first image says little"):
        GatedRBM(random_state=0).fit(before, after[::-1])


def test_the_generators_make_the_changes_that_they_report():
    before, after, change = shifted_dots(20, random_state=0)
    for first, second, shift in zip(before, after, change, strict=True):
        np.testing.assert_array_equal(np.roll(first, shift, (0, 1))[2:-2, 2:-2], second[2:-2, 2:-2])
    before, after, change = rotated_dots(3000, random_state=0)
    quarter = abs(change - 90) < 1
    assert np.rot90(before[quarter], 1, (1, 2))[after[quarter] > 0].mean() > 0.8
    before, after, _ = moving_dots([90.0] * 5, random_state=0)
    np.testing.assert_allclose(after[:, :-2], before[:, 2:], atol=1e-5)


def test_transparent_motion_is_one_at_small_angles_and_two_at_large(rng, tmp_path):
    pairs = moving_dots(rng.uniform(0, 360, 6000), 8, random_state=0)
    reverie.MotionPerceiver(40, n_iter=40, random_state=0).fit(*pairs[:2]).save(tmp_path / "m")
    model = reverie.load(tmp_path / "m")
    one, two = model.percepts([10, 140])
    np.testing.assert_allclose(one, [0], atol=5)
    np.testing.assert_allclose(two, [-70, 70], atol=10)
    seen = model.perceive(*moving_dots([200] * 100, 8, random_state=0)[:2])
    np.testing.assert_allclose(seen, [200], atol=10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda m, x: clone(m).fit(x, x[1:]),
            r"before has shape \(9, 6, 6\) and after has shape \(8",
        ),
        (lambda m, x: m.transform(x, x[:, 1:]), "pairs of one size"),
        (lambda m, x: m.transform(x[:, 1:], x[:, 1:]), r"shape \(5, 6\), and the model's"),
        (lambda m, x: m.transform(x, x / 2), "after: Found 0.5 at row index 0"),
        (lambda m, x: clone(m).fit(x, x * np.nan), "after: Found a missing value"),
        (lambda m, x: m.analogy(x, x, x[:4]), "9 pairs for 4 new images"),
        (lambda m, x: clone(m).fit(*np.zeros((2, 2, 70, 70))), "limit is 4,096"),
        (lambda m, x: GatedRBM(30_000, n_factors=None).fit(x, x), "Give n_factors"),
    ],
)
def test_errors(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model, shifted_dots(9, **SHAPE, random_state=0).before)
