"""Rows with missing values, by every route, against enumeration."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from reverie.estimators import posteriors
from reverie.estimators.rbm_parameters import single
from reverie.likelihood.gaps import mean_field_mass
from tests.oracles import KINDS, LEAST_P, joint, make_energy, make_path, p_value


def case(kind, hidden, rng):
    """A model, a row whose first value is known, and the row's joint log-masses."""
    sizes = {
        "n_visible": 2 if kind == "gaussian" else 4,
        "n_hidden": 2 if hidden != "bernoulli" else 3,
    }
    energy = make_energy(kind, rng, hidden, **sizes)
    visible, states, log_mass = joint(energy)
    values = energy.visible.values(visible)
    row = np.where(np.arange(values.shape[1]) == 0, values[len(values) // 2], np.nan)
    agree = values[:, 0] == row[0]
    cell = np.log(0.1) if kind == "gaussian" else 0  # of the grid, for the known value
    return energy, single(row[None]), visible[agree], states, log_mass[agree] - cell


def check(found, visible, hidden, log_mass, tolerance):
    assert found.log_mass[0] == pytest.approx(logsumexp(log_mass), abs=tolerance)
    shares = softmax(log_mass)
    np.testing.assert_allclose(found.visible[0], shares.sum(1) @ visible, atol=tolerance)
    np.testing.assert_allclose(found.hidden[0], shares.sum(0) @ hidden, atol=tolerance)


@pytest.mark.parametrize(
    ("kind", "hidden"), [*((k, "bernoulli") for k in KINDS), ("categorical", "drelu")]
)
def test_enumeration(kind, hidden, rng):
    energy, row, *truth = case(kind, hidden, rng)
    check(posteriors.posterior((0,), make_path(energy), row), *truth, 2e-3)
    assert mean_field_mass(energy, row)[0] < logsumexp(truth[-1])


@pytest.mark.parametrize(
    ("kind", "hidden"),
    [("gaussian", "bernoulli"), ("side by side", "bernoulli"), ("spin", "gaussian")],
)
def test_annealing_is_unbiased_and_each_row_s_own(kind, hidden, rng, monkeypatch):
    energy, row, *truth = case(kind, hidden, rng)
    path, salted = make_path(energy), np.array(True)
    many = posteriors._annealed(path, np.repeat(row, 400, 0), [12, 12], salted, seed=(0,))[0]
    mass = logsumexp(many.log_mass, b=1 / 400, keepdims=True)
    check(type(many)(mass, *(part.mean(0)[None] for part in many[1:])), *truth, 0.04)

    monkeypatch.setattr(posteriors, "_limit", lambda *_: 0.5)
    alone, among = (
        posteriors.posterior((0,), path, rows)
        for rows in (row, np.vstack([row[:, ::-1] * np.nan, row]))
    )
    assert alone.log_mass[0] == among.log_mass[1] == pytest.approx(mass[0], abs=0.15)


def test_draws_follow_the_conditional(rng):
    energy, row, visible, _, log_mass = case("side by side", "bernoulli", rng)
    drawn = posteriors.draws((0,), make_path(energy), np.repeat(row, 1500, 0), 2).reshape(3000, -1)
    assert p_value(drawn, energy.visible.values(visible), softmax(log_mass).sum(1)) > LEAST_P
