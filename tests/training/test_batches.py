import numpy as np
import pytest
from scipy import stats

from reverie.training.batches import Batches
from reverie.training.split import split
from tests.oracles import LEAST_P


def batches_of(X, **options):
    return Batches(lambda rows, out: np.copyto(out, X[rows]), *X.shape, 10, (0,), **options)


@pytest.mark.parametrize("n_rows", [1, 2, 13, 64, 1025])
def test_each_epoch_visits_each_row_once(n_rows):
    batches = batches_of(np.zeros((n_rows, 1)))
    epochs = batches.draw(0, 3 * n_rows).reshape(3, n_rows)
    np.testing.assert_array_equal(np.sort(epochs), np.tile(np.arange(n_rows), (3, 1)))
    np.testing.assert_array_equal(batches.draw(n_rows, 2 * n_rows), epochs[1])
    assert n_rows < 13 or (epochs[0] != epochs[1]).any()


def test_batches_of_a_sorted_file_are_as_mixed_as_chance():
    classes = batches_of(np.zeros((60_000, 1))).draw(0, 60_000).reshape(600, 100) // 6000
    table = np.array([np.bincount(batch, minlength=10) for batch in classes])
    assert LEAST_P < stats.chi2_contingency(table).pvalue < 1 - LEAST_P


def test_rows_are_visited_in_proportion_to_their_weights():
    weights = np.array([0, 1, 1e-2, 5, 0, 2, 0])
    counts = np.bincount(batches_of(np.zeros((7, 1)), weights=weights).draw(0, 70_000), minlength=7)
    np.testing.assert_allclose(counts / 70_000, weights / weights.sum(), atol=2e-3)
    assert not counts[weights == 0].any()


@pytest.mark.parametrize("weights", [None, np.arange(1.0, 9)])
def test_excluded_rows_never_come(weights):
    batches = batches_of(np.zeros((8, 1)), weights=weights, excluded=np.array([0, 3, 4, 7]))
    assert set(batches.draw(0, 400)) == {1, 2, 5, 6}


def test_copies_never_straddle_the_split(rng):
    X = rng.permutation(np.repeat(rng.random((300, 20)) < 0.5, 3, axis=0))
    held_out, watched, weights = split((0,), batches_of(X))
    kept = np.delete(X, held_out, axis=0)
    assert len(held_out) == 90
    assert set(watched) == set(held_out)
    assert not (kept[:, None] == X[held_out]).all(-1).any()
    assert weights.sum() == pytest.approx(1)


def test_groups_stay_together_and_so_do_groups_that_share_a_row(rng):
    X, groups = rng.normal(size=(400, 3)), np.arange(400) // 4
    X[::8] = X[4::8]
    held_out, *_ = split((0,), batches_of(X), groups)
    assert len(held_out) == 40
    assert set(np.bincount(groups[held_out] // 2)) == {0, 8}


def test_a_very_common_row_stays_in_training_and_keeps_its_weight(rng):
    X = np.concatenate([np.zeros((600, 5)), rng.normal(size=(400, 5))])
    held_out, watched, weights = split((0,), batches_of(X))
    assert held_out.min() >= 600
    assert weights[watched < 600].sum() == pytest.approx(0.6)


def test_too_few_distinct_rows_are_all_kept():
    held_out, watched, _ = split((0,), batches_of(np.repeat(np.eye(4), 50, axis=0)))
    assert (len(held_out), len(watched)) == (0, 200)
