import os
import subprocess
import sys
import time
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from reverie import RBM
from reverie.training.batches import Batches
from reverie.training.history import History
from reverie.training.learners import AbstractLearner, LearnerState
from reverie.training.loop import Run
from reverie.training.prior import Prior
from reverie.training.watch import Score, Watch


class Tally(AbstractLearner):
    """Adds up the rates in its model, and the weighted rows and random numbers in its carry."""

    def init(self, model=None, carry=None):
        return LearnerState(np.float32(0), np.zeros(4, np.float32), ())

    def step(self, key, state, batch, rate):
        seen = jnp.append(batch.weights @ batch.values, jax.random.uniform(key))
        return LearnerState(state.model + rate, state.carry + seen, ())

    def finish(self, state, batch):
        return state, {}


def tally(n_rows, n_epochs, **options):
    X = np.eye(3)[np.arange(n_rows) % 3]
    batches = Batches(lambda rows, out: np.copyto(out, X[rows]), n_rows, 3, 10, (0,))
    options = {"rate": 1.0, **options}
    return Run(Tally(), Tally().init(), batches, (1,), n_rows * n_epochs, **options)


def test_an_epoch_is_every_row_once_even_if_the_batch_does_not_divide_it():
    list(run := tally(13, 301))
    np.testing.assert_array_equal(run.state.carry[:3], [5 * 301, 4 * 301, 4 * 301])


def test_a_run_taken_up_again_equals_an_unbroken_one():
    list(whole := tally(13, 301))
    next(iter(first := tally(13, 301)))
    list(second := replace(tally(13, 301), state=first.state, step=first.step))
    assert 0 < first.step < second.step
    np.testing.assert_array_equal(second.state.carry, whole.state.carry)
    assert second.state.model == whole.state.model


def test_the_rate_falls_to_zero_unless_told_not_to():
    rates = [measures["learning_rate"] for measures in tally(100, 100)]
    assert rates == sorted(rates, reverse=True)
    assert rates[-1] < 1e-4
    assert {measures["learning_rate"] for measures in tally(100, 100, decay=0)} == {1}


def test_a_deadline_ends_the_run_with_the_rate_decayed():
    list(tally(100, 1))
    run = tally(100, 10**9, deadline=time.monotonic() + 1)
    rates = [measures["learning_rate"] for measures in run]
    assert run.step < run.n_steps
    assert rates[-1] < rates[0] / 2


def test_a_diverging_run_retreats():
    run = tally(100, 1, rate=1e9)
    with pytest.warns(ConvergenceWarning, match="diverged"):
        list(run)
    assert run.state.model < 1e8
    assert run.step == run.n_steps


def watch(scores):
    """A watch whose judge gives these (held-out, training) scores in turn. The baseline is 0."""
    run, scripted = tally(100, 1000), iter([(0, 0), *scores])

    def judge(*_):
        value, training = next(scripted)
        return Score(np.full(2, float(value)), np.full(2, 0.5), training)

    fallback = Tally().init()
    guard = Watch(run, judge, judge(None), fallback, replace(run.batches))
    list(guard)
    return guard


def test_a_healthy_run_takes_back_its_held_out_rows():
    guard = watch([(1, 1), (2, 2), (3, 3), (4, 4)])
    assert guard.run.batches is guard.all_batches
    assert not guard.rolled_back


def test_an_overfitting_run_ends_in_its_best_state():
    guard = watch([(5, 5), (4, 6), (3, 7), (2, 8), (2, 8), (5, 5)])
    assert guard.rolled_back
    assert guard.run.state.carry[:3].sum() == pytest.approx(0.2 * 100 * 1000, rel=0.1)


def test_a_check_that_flattered_an_early_state_is_not_believed():
    assert not watch([(9, 9), (6, 6), (6, 6), (7, 7), (7, 7), (3, 3)]).rolled_back


def test_a_collapse_is_rolled_back_at_a_lower_rate():
    guard = watch([(5, 5), (-100, -100), (6, 6), (7, 7)])
    assert guard.run.rate < 1
    assert guard.run.state.carry[:3].sum() == pytest.approx(0.8 * 100 * 1000, rel=0.05)


def test_a_run_that_never_beats_the_baseline_ends_in_the_fallback():
    guard = watch([(-1, 1)] * 4)
    assert guard.run.state is guard.fallback


@pytest.mark.parametrize(
    ("gap", "error", "expected"), [(4, 0, 5.2), (1, 5, 2), (0, 0, 0.25), (99, 0, 32)]
)
def test_the_prior_settles_where_its_pull_meets_the_gap_within_limits(gap, error, expected):
    prior = Prior(default=2.0)
    for progress in np.linspace(0.02, 0.8, 40):
        prior.adapt(progress, gap, error, pull=1.0)
    assert prior.strength == pytest.approx(expected, rel=0.01)


def test_history_stays_bounded_and_keeps_its_ends():
    history = History("", verbose=False)
    for epoch in range(10_000):
        history.record(epoch, {"value": -epoch})
    series = history.arrays()["value"]
    assert len(series) <= 1000
    assert series[[0, -1]].tolist() == [[0, 0], [9999, -9999]]


def test_rows_sharded_over_two_devices_give_the_same_model(bits, tmp_path):
    np.save(tmp_path / "bits.npy", bits)
    script = (
        "import sys, jax, numpy as np, reverie; assert jax.device_count() == 2;"
        "rbm = reverie.RBM(4, n_iter=1, batch_size=20, random_state=0).fit(np.load(sys.argv[1]));"
        "np.save(sys.argv[1], rbm.components_)"
    )
    two = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script, tmp_path / "bits.npy"], env=two, check=True)
    alone = RBM(4, n_iter=1, batch_size=20, random_state=0).fit(bits)
    np.testing.assert_allclose(np.load(tmp_path / "bits.npy"), alone.components_, atol=1e-3)
