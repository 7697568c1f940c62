import numpy as np
import pytest

from reverie.encoding.bins import cut, resolution
from reverie.encoding.levels import Levels
from reverie.encoding.rows import Rows

SHAPES = {
    "skewed": lambda rng: rng.lognormal(0, 1.5, 3000),
    "bounded": lambda rng: rng.beta(0.5, 0.5, 3000),
    "zero-inflated": lambda rng: np.round(rng.gamma(2, 50, 3000), 2) * (rng.random(3000) < 0.3),
    "whole": lambda rng: rng.negative_binomial(2, 0.03, 3000) * 1.0,
    "far from zero": lambda rng: 1e9 + rng.normal(size=3000),
    "an outlier": lambda rng: np.append(rng.normal(size=2999), 1e6),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_redrawn_values_keep_their_levels_range_grid_and_shape(shape, rng):
    X = SHAPES[shape](rng)[:, None]
    levels = Levels.of(Rows(X), ["real"], [0])
    drawn = levels.decode(levels.encode(X), rng)
    np.testing.assert_array_equal(levels.encode(drawn), levels.encode(X))
    assert X.min() <= drawn.min() <= drawn.max() <= X.max()
    assert resolution(np.unique(drawn)) == resolution(np.unique(X))
    assert (drawn == 0).sum() == pytest.approx((X == 0).sum(), abs=10)
    marks = np.quantile(X, np.linspace(0.01, 0.995, 50))
    assert abs((drawn <= marks).mean(0) - (marks >= X).mean(0)).max() < 0.035


@pytest.mark.parametrize("shape", ["skewed", "bounded", "whole"])
def test_the_density_within_each_level_adds_up_to_one(shape, rng):
    X = SHAPES[shape](rng)[:, None]
    levels = Levels.of(Rows(X), ["real"], [0])
    step = 1 if shape == "whole" else np.ptp(X) / 2e6
    grid = np.arange(X.min(), X.max() + step / 2, step)[:, None]
    totals = np.bincount(
        levels.encode(grid)[:, 0].astype(int), np.exp(levels.log_density(grid)) * step
    )
    # The voids between the last few values also get half a row's share each.
    assert levels.bins[3, 0] @ abs(totals - 1) < 0.002


def test_the_further_beyond_the_range_the_lower_the_density(rng):
    levels = Levels.of(Rows(rng.normal(size=(500, 1))), ["real"], [0])
    assert (np.diff(levels.log_density(np.array([[2.8], [5], [50], [1e6]]))) < 0).all()


def test_no_bin_spans_the_void_between_two_clusters(rng):
    values = np.sort(rng.normal(size=400) + 40 * (rng.random(400) < 0.3))
    bins = cut(values, np.ones(400), 12, 0)
    assert not ((bins.low < 30) & (bins.high > 10)).any()
