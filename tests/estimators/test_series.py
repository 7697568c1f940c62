from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import norm
from sklearn.base import clone

import reverie
from reverie import ConditionalRBM, FactoredConditionalRBM
from reverie.estimators.autoregression import Autoregression, Histories
from reverie.estimators.rbm_parameters import single
from reverie.estimators.smoother import Gaps, Smoother
from reverie.estimators.timeline import Timeline

# Most models here have one shape, so that they share their compiled code.
SMALL = {"n_components": 8, "order": 2, "random_state": 0}
FILTER = [1, -1.5, 0.7]


def autoregressive(seed, n_frames):
    return lfilter([1], FILTER, np.random.default_rng(seed).normal(size=(n_frames, 1)), axis=0)


def chaotic(seed, n_frames):
    rng, x = np.random.default_rng(seed), [0.2 + seed / 100]
    for _ in range(n_frames - 1):
        x.append(3.9 * x[-1] * (1 - x[-1]))
    return np.array(x)[:, None] + rng.normal(0, 0.01, (n_frames, 1))


def shuffled_weights(model, rng):
    """The same model with strong random couplings, which training would seldom give it."""
    stack = []
    for storey in model._model.stack:
        coupling = jax.tree.map(lambda e: rng.normal(0, 0.6, e.shape), storey.rbm.coupling)
        stack.append(storey._replace(rbm=replace(storey.rbm, coupling=single(coupling))))
    other = clone(model)
    other.__dict__.update(vars(model), _model=replace(model._model, stack=tuple(stack)))
    return other


@pytest.fixture(scope="module")
def linear():
    return ConditionalRBM(**SMALL, n_iter=0).fit([autoregressive(s, 900 + s) for s in range(8)])


@pytest.fixture(scope="module")
def nonlinear():
    return ConditionalRBM(**SMALL).fit(chaotic(0, 2000))


def test_untrained_it_is_the_true_autoregression(linear):
    x = autoregressive(99, 500)
    truth = norm.logpdf(lfilter(FILTER, [1], x[:, 0])[2:])
    assert linear.score(x) == pytest.approx(truth.mean(), abs=0.01)
    mean, lower, upper = linear.forecast(x, 8, n_paths=4000, random_state=0)
    expected = lfilter([1], FILTER, np.r_[lfilter(FILTER, [1], x[:, 0]), np.zeros(8)])[-8:]
    deviation = np.cumsum(lfilter([1], FILTER, np.eye(8)[0]) ** 2) ** 0.5
    np.testing.assert_allclose(mean[:, 0], expected, atol=0.25)
    np.testing.assert_allclose((upper - lower)[:, 0], 2 * 1.645 * deviation, rtol=0.08)
    assert not linear.tethered_
    assert linear.sample(20_000, random_state=0).std() == pytest.approx(8.85**0.5, rel=0.07)


def test_the_density_sums_to_one_and_samples_follow_it(nonlinear, rng):
    model, start = shuffled_weights(nonlinear, rng), chaotic(1, 2)
    draws = model.forecast(start, 1, level=0.5, n_paths=4000, random_state=0)
    grid = draws.mean[0, 0] + np.linspace(-0.4, 0.4, 801)
    density = np.exp(np.hstack(model.score_samples([np.r_[start, [[x]]] for x in grid]))) / 1000
    assert density.sum() == pytest.approx(1, abs=2e-3)
    quartiles = np.interp([draws.lower[0, 0], draws.upper[0, 0]], grid + 5e-4, density.cumsum())
    np.testing.assert_allclose(quartiles, [0.25, 0.75], atol=0.03)


def test_it_learns_what_no_autoregression_can(nonlinear):
    x, baseline = chaotic(2, 300), ConditionalRBM(**SMALL, n_iter=0).fit(chaotic(0, 2000))
    assert nonlinear.score(x) > baseline.score(x) + 1.5
    broken = np.where(np.arange(300)[:, None] % 10 == 5, np.nan, x)
    ours, theirs = (np.median(abs(e.impute(broken) - x)[5::10]) for e in (nonlinear, baseline))
    assert ours < theirs / 3
    run = nonlinear.generate(x, 5000, random_state=0)
    assert -0.2 < run.min() < run.max() < 1.2
    assert run.std() == pytest.approx(x.std(), rel=0.15)


def test_windows_never_cross_sequences(linear):
    pieces = [np.full((n, 1), float(n)) for n in (3, 5, 4)]
    timeline = Timeline.of(pieces, 2)
    np.testing.assert_array_equal(
        timeline.windows(timeline.whole), np.c_[[3, 5, 5, 5, 4, 4]] * [1, 1, 1]
    )
    for together, piece in zip(linear.score_samples(pieces), pieces, strict=True):
        np.testing.assert_allclose(together, linear.score_samples(piece), rtol=1e-5)


def test_the_smoother_is_the_gaussian_conditional(rng):
    data = lfilter([1], FILTER, rng.normal(size=(500, 3)), axis=0) @ rng.normal(size=(3, 3)) / 5
    timeline = Timeline.of([data], 2)
    fit = Autoregression(Histories(timeline, timeline.whole), np.zeros(3) + 1e-6)
    past, short = (
        fit.past(),
        np.where(rng.random((2, 9, 3)) < 0.4, np.nan, data[:18].reshape(2, 9, 3)),
    )
    rows, targets = np.zeros((27, 27)), np.zeros(27)
    rows[:6, :6] = np.linalg.cholesky(fit.precision).T
    targets[:6] = rows[:6, :6] @ past.centre
    for at in range(0, 21, 3):
        rows[at + 6 : at + 9, at : at + 9] = past.whitener @ np.c_[-past.predictor, np.eye(3)]
        targets[at + 6 : at + 9] = past.whitener @ (past.intercept - past.predictor @ past.centre)
    means, variances = [], []
    for x in short.reshape(2, 27):
        own = rows[:, x != x]
        means.extend(np.linalg.lstsq(own, targets - rows @ np.nan_to_num(x))[0])
        variances.extend(np.linalg.inv(own.T @ own).diagonal())
    smoother = Smoother(Gaps(Timeline.of(list(short), 2)), past, fit.precision)
    np.testing.assert_allclose(smoother.mean(), means, atol=1e-4)
    np.testing.assert_allclose(
        np.var([smoother.draw(rng) for _ in range(1000)], 0), variances, rtol=0.2
    )


def test_it_learns_though_most_windows_have_gaps(linear, rng):
    x, test = autoregressive(1, 4000), autoregressive(2, 500)
    model = clone(linear).fit(np.where(rng.random(x.shape) < 0.35, np.nan, x))
    assert model.score(test) == pytest.approx(linear.score(test), abs=0.03)


def test_a_table_keeps_its_form_and_its_cells(linear):
    x = autoregressive(3, 300)[:, 0]
    table = pd.DataFrame({"day": pd.date_range("2020", periods=300), "level": 1e6 + x / 1e3})[::-1]
    model, broken = (
        clone(linear).fit(table),
        table.assign(level=table.level.mask(table.index == 50)),
    )
    filled = model.impute(broken)
    pd.testing.assert_frame_equal(filled.drop(50), table.drop(50), check_exact=True)
    assert filled.level[50] == pytest.approx(table.level[50], abs=2e-3)
    assert list(model.generate(table, 3)) == list(model.forecast(table, 3).upper) == ["level"]
    assert np.isnan(model.score_samples(broken)).sum() == 3
    assert model.score(table) == pytest.approx(
        clone(linear).fit(x).score(x) + np.log(1e3), abs=0.01
    )


def test_a_trend_goes_on_from_where_it_is(linear, rng):
    x = np.arange(1000) / 10 + rng.normal(0, 0.1, 1000)
    run = clone(linear).fit(x).generate(x, 500, random_state=0)
    np.testing.assert_allclose(run[[0, -1]], [100, 150], rtol=0.1)


def test_a_code_for_a_missing_value_is_not_learned(linear):
    x, test = autoregressive(1, 4000), autoregressive(2, 500)
    x[700] = -9999
    with pytest.warns(UserWarning, match="-9999, in channel 0 at frame 700"):
        assert clone(linear).fit(x).score(test) == pytest.approx(linear.score(test), abs=0.02)
    model = clone(linear).fit(test)
    with pytest.warns(UserWarning, match="Extreme"):
        assert abs(model.forecast(x[:701], 1).mean) < 15


def test_counts_stay_counts(linear, rng):
    counts = rng.poisson(np.exp(autoregressive(0, 500)[:, 0] / 4))
    run = clone(linear).fit(counts).sample(500)
    assert (run.shape, run.dtype, run.min()) == ((500,), counts.dtype, 0)


@pytest.mark.parametrize("n_layers", [1, 2])
def test_bits(rng, tmp_path, n_layers):
    """A light runs round three lamps, and a twentieth of the bits are flipped."""
    clean = np.eye(3, dtype=bool)[np.arange(1500) % 3]
    x = clean ^ (rng.random(clean.shape) < 0.05)
    model = ConditionalRBM(**SMALL, n_layers=n_layers, n_iter=60).fit(x)
    start, outcomes = clean[: 2 * n_layers], (np.arange(8)[:, None] >> np.arange(3)) % 2
    scores = np.reshape(model.score_samples([np.r_[start, [e]] for e in outcomes] * 50), (50, 8))
    total = np.exp(scores.mean(0)).sum()
    assert total == pytest.approx(1, abs=1e-4) if n_layers == 1 else 0.5 < total < 1.05
    assert model.score(x) > (-0.85 if n_layers == 1 else -1.3)  # -1.97 for independent bits
    assert abs(model.forecast(clean[:6], 1).mean - clean[6]).max() < 0.2
    broken = np.where(rng.random(x.shape) < 0.1, np.nan, x)
    assert (model.impute(broken) == clean)[np.isnan(broken)].mean() > 0.95
    assert model.transform(x).shape == (1500 - 2 * n_layers, 8)
    model.save(tmp_path / "m.rvr")
    np.testing.assert_array_equal(
        reverie.load(tmp_path / "m.rvr").sample(20), run := model.sample(20)
    )
    assert run.dtype == bool


def test_factored_energies_are_those_of_the_whole_weights(rng):
    x = [autoregressive(seed, 50) for seed in range(2)]
    rbm = FactoredConditionalRBM(**SMALL, n_iter=0).fit(x, ["a", "b"])._model.stack[0].rbm
    rbm = single(jax.tree.map(lambda e: rng.normal(0, 0.3, np.shape(e)), rbm))
    values = single(np.c_[rng.normal(size=(5, 3)), np.tile([0.3, 0.7], (5, 1))])
    first, second, gates = vars(rbm.coupling).values()
    whole = rbm.multiplied_out(values[:1, -2:])
    tensor = np.einsum("fv,fh,sf->shv", first, second, 1 + gates)
    np.testing.assert_allclose(whole.coupling.first, np.tensordot([0.3, 0.7], tensor, 1), atol=1e-5)
    np.testing.assert_allclose(
        *(e.given(values)[0].free_energy(values[:, 2:3]) for e in (whole, rbm)), atol=1e-4
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda m, x: clone(m).fit([x, x[:2]]),
            "2 frames in sequence index 1, but a model of order 2",
        ),
        (lambda m, x: m.generate(x[:1], 5), "1 frames in the sequence, but .* at least 2"),
        (lambda m, x: m.generate([x, x], 5), "one sequence"),
        (lambda m, x: m.generate(x, 5, style="old"), "without styles"),
        (lambda m, x: m.score(np.c_[x, x]), "2 channels, not 1"),
        (lambda m, x: m.forecast(x, 5, level=90), "level"),
        (lambda m, x: clone(m).fit(x[:6]), "Only 4 frames"),
        (lambda m, x: clone(m).fit(np.c_[x, x * np.nan]), "Every value of column index 1"),
        (lambda m, x: clone(m).fit(np.ones((9, 4000))), "the limit is"),
        (lambda m, x: FactoredConditionalRBM().fit([x, x], ["a"]), "1 styles for 2 sequences"),
    ],
)
def test_errors(linear, call, message):
    with pytest.raises(ValueError, match=message):
        call(linear, autoregressive(0, 30))
