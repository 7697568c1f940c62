"""Brute force in float64, written from the energy's definition and not with the code under test."""

import itertools

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

from reverie import Alignment
from reverie.estimators.rbm_parameters import single
from reverie.models.rbm import path_to
from reverie.sampling.energy import BlockEnergy, Dense
from reverie.units import Bernoulli, Categorical, DoubleReLU, Gaussian, SideBySide, Spin
from reverie.units.categorical import IMPOSSIBLE

KINDS = ["bernoulli", "spin", "categorical", "gaussian", "side by side"]
LEAST_P = 1e-4


def make_units(kind, n_sites, rng):
    if kind == "side by side":  # the last letter of the categorical site is only padding
        letters = Categorical(np.append(rng.normal(size=3), IMPOSSIBLE), 4)
        return single(SideBySide((make_units("bernoulli", n_sites - 1, rng), letters)))
    if kind == "drelu":
        curvatures = rng.uniform(0.7, 1.6, (2, n_sites))
        return single(
            DoubleReLU(rng.normal(size=n_sites), *curvatures, rng.normal(size=n_sites) / 2)
        )
    if kind == "categorical":
        return single(Categorical(rng.normal(size=3 * n_sites), 3))
    if kind == "gaussian":
        log_variance = rng.uniform(-1, 0.5, n_sites)
        return single(Gaussian(rng.normal(size=n_sites), log_variance, np.full(n_sites, -9.0)))
    return single({"bernoulli": Bernoulli, "spin": Spin}[kind](rng.normal(size=n_sites) / 2))


def make_energy(kind, rng, hidden="bernoulli", n_visible=2, n_hidden=3, scale=0.8):
    visible = make_units(kind, n_visible, rng)
    weights = single(rng.normal(size=(n_hidden, len(visible.bias))) * scale)
    return BlockEnergy(visible, make_units(hidden, n_hidden, rng), Dense(weights))


def make_path(energy):
    activity = np.full(energy.hidden.n_sites, 0.5 if isinstance(energy.hidden, Bernoulli) else 0.0)
    return single(path_to(energy, energy.visible, activity))


def two_modes(n_visible=40, n_hidden=4, share=0.2, depth=8.0):
    """Parameters with far-apart modes at all off and all on, the second of the given share."""
    weights = np.full((n_hidden, n_visible), depth / n_hidden)
    hidden = -weights.sum(1) / 2 + np.log(share / (1 - share)) / n_hidden
    return weights, -weights.sum(0) / 2, hidden


def support(units):
    """All states with the log of the volume of each: a fine grid, for Gaussian units."""
    if isinstance(units, Gaussian | DoubleReLU):
        grid = np.linspace(-14, 14, 281)
        states = np.array(list(itertools.product(grid, repeat=units.n_sites)))
        return states, units.n_sites * np.log(grid[1] - grid[0])
    if isinstance(units, SideBySide):
        parts, volumes = zip(*map(support, units.parts), strict=True)
        return np.array([np.concatenate(row) for row in itertools.product(*parts)]), sum(volumes)
    codes = np.array(list(itertools.product(*(range(int(n)) for n in units.n_values))))
    if isinstance(units, Categorical):
        return np.eye(units.n_letters)[codes].swapaxes(1, 2).reshape(len(codes), -1), 0.0
    return (2.0 * codes - 1 if isinstance(units, Spin) else 1.0 * codes), 0.0


def unit_energy(units, states):
    if isinstance(units, SideBySide):
        pieces = np.split(states, np.cumsum([len(part.bias) for part in units.parts])[:-1], axis=1)
        return sum(map(unit_energy, units.parts, pieces))
    if isinstance(units, DoubleReLU):
        up, down = states.clip(0), states.clip(max=0)
        own = units.above * up**2 / 2 + units.below * down**2 / 2 + units.gap * (up - down)
        return (own - units.bias * states).sum(1)
    if isinstance(units, Gaussian):
        return ((states - units.bias) ** 2 / np.exp(np.float64(units.log_variance))).sum(1) / 2
    return -states @ np.float64(units.bias)


def joint(energy):
    """Visible states, hidden states, and the log of each pair's unnormalised mass."""
    (visible, volume), (hidden, other) = support(energy.visible), support(energy.hidden)
    coupling = visible @ np.float64(energy.coupling.weights).T @ hidden.T
    own = unit_energy(energy.visible, visible)[:, None] + unit_energy(energy.hidden, hidden)
    return visible, hidden, coupling - own + volume + other


def log_partition(energy):
    return logsumexp(joint(energy)[2])


def hidden_marginal(energy):
    _, hidden, log_mass = joint(energy)
    return hidden, np.exp(logsumexp(log_mass, 0) - logsumexp(log_mass))


def p_value(samples, states, probabilities):
    """Of a chi-square test of sampled frequencies, with the rare states pooled."""
    matches = (np.asarray(samples)[:, None] == states).all(-1)
    assert (matches.sum(1) == 1).all(), "a sample is not a state"
    counts, expected = matches.sum(0), probabilities / probabilities.sum() * len(samples)
    rare = expected < 5
    if rare.any():
        counts = np.append(counts[~rare], counts[rare].sum())
        expected = np.append(expected[~rare], expected[rare].sum() + 1e-9)
    return stats.chisquare(counts, expected).pvalue


def clusters(rng, n_rows, n_columns, share=0.2, noise=0.05):
    """Noisy copies of all zeros, and for the first ``share`` of the rows, of all ones."""
    rare = np.arange(n_rows) < share * n_rows
    return (rare[:, None] ^ (rng.random((n_rows, n_columns)) < noise)).astype(np.float64)


def independent_score(training, test):
    means = (training.sum(0) + 0.5) / (len(training) + 1)
    return (test @ np.log(means) + (1 - test) @ np.log1p(-means)).mean()


def patients(rng, n_rows):
    """A table with every type of column. Sex sets height and grade, and a rare ward sets visits."""
    male, ward = (
        rng.random(n_rows) < 0.5,
        rng.choice(["east", "west", "burns"], n_rows, p=[0.5, 0.47, 0.03]),
    )
    grades = np.array(["low", "middle", "high"])[male + (rng.random(n_rows) < 0.5) * 1]
    columns = {
        "id": [f"P{row:04}" for row in range(n_rows)],
        "sex": np.where(male, "M", "F"),
        "height": np.round(rng.normal(162 + 18 * male, 4), 1),
        "ward": ward,
        "grade": pd.Categorical(grades, ["low", "middle", "high"], ordered=True),
        "visits": pd.array(rng.poisson(np.where(ward == "burns", 7, 1)), "Int64"),
        "cost": np.round(rng.lognormal(5, 1, n_rows)) * (rng.random(n_rows) < 0.4),
        "smokes": pd.array(rng.random(n_rows) < 0.3, "boolean"),
        "day": pd.date_range("2026-01-01", periods=n_rows),
        "note": [f"seen by the nurse in room {row}" for row in range(n_rows)],
    }
    return pd.DataFrame(columns, index=np.arange(n_rows) + 7)


def family(rng, n_sequences):
    """DNA at sites 11 to 22, in which site 18 copies site 11, and site 21 copies site 13."""
    codes = rng.integers(4, size=(n_sequences, 12))
    codes[:, [7, 10]] = codes[:, [0, 2]]
    names = ["wild/11-22", *(f"other_{number}" for number in range(1, n_sequences))]
    return Alignment(("".join("ACGT"[code] for code in row) for row in codes), names)
