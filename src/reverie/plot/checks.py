"""Checks that samples are at equilibrium, resemble the data, and do not copy them."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import randomized_svd

from reverie.encoding.rows import Rows
from reverie.plot.style import DATA, GUIDE, MODEL, axes, some_numbers
from reverie.sampling.equilibrium import FORGOTTEN

_MOST_ROWS = 2000
_MOST_PAIRED = 150
_MOST_SEARCHED_CELLS = 1 << 26


def mixing(model: Any, ax: Axes | None = None) -> Axes:
    """How much the sampler's chains remember of their place after each number of steps."""
    ax = axes(ax)
    ax.semilogx(*model.mixing(), "o-", color=MODEL, base=2)
    ax.axhspan(0, FORGOTTEN, color=GUIDE, alpha=0.15, label="mixed")
    ax.set(xlabel="steps", ylabel="correlation with the start", ylim=(0, 1.02))
    ax.legend(frameon=False)
    return ax


def principal_components(model: Any, X: Any, samples: Any, ax: Axes | None = None) -> Axes:
    """Samples over the data, in the plane along which the data vary most."""
    ax, (data, drawn) = axes(ax), _states(model, X, samples)
    centre, directions = data.mean(0), np.zeros((2, data.shape[1]))
    found = randomized_svd(data - centre, 2, random_state=0)[2]
    directions[: len(found)] = found
    for points, colour, label in ((data, DATA, "data"), (drawn, MODEL, "samples")):
        across, up = directions @ (points - centre).T
        ax.scatter(across, up, s=7, c=colour, alpha=0.5, lw=0, label=label)
    ax.set(xlabel="first component", ylabel="second component")
    ax.legend(frameon=False, markerscale=2)
    return ax


def moments(
    model: Any, X: Any, samples: Any, ax: Axes | None = None, *, order: Literal[1, 2] = 1
) -> Axes:
    """The columns' means, or with ``order=2`` their covariances, in the samples and in the data."""
    ax, both = axes(ax), _states(model, X, samples)
    if order == 1:
        name, (data, drawn) = "mean", (each.mean(0) for each in both)
    else:
        chosen = np.argsort(-both[0].var(0))[:_MOST_PAIRED]
        pairs = np.triu_indices(len(chosen), k=len(chosen) > 1)
        centred = (each[:, chosen] - each[:, chosen].mean(0) for each in both)
        name, (data, drawn) = "covariance", ((x.T @ x / len(x))[pairs] for x in centred)
    ax.scatter(data, drawn, s=8, c=MODEL, alpha=0.5, lw=0)
    # Standardised columns all have mean zero, so the scale must come from their spread.
    reach = max(both[0].std(0).max(), 1e-3) ** order / 2
    ends = [min(data.min(), data.mean() - reach), max(data.max(), data.mean() + reach)]
    ax.plot(ends, ends, color=GUIDE, linewidth=1)
    ax.set(xlabel=f"{name} in the data", ylabel=f"{name} in the samples")
    return ax


def neighbours(model: Any, X: Any, samples: Any, ax: Axes | None = None) -> Axes:
    """Distances to the nearest row of the data, from samples and from other rows of the data.

    Given the training rows, samples that lie clearly nearer than those rows do are copies.
    """
    ax, (data, drawn) = axes(ax), _states(model, X, samples, _MOST_SEARCHED_CELLS)
    queries = np.random.default_rng(0).permutation(len(data))[:500]
    # A row's nearest neighbour in the data is itself.
    distances = [_nearest(data[queries], data, min(2, len(data))), _nearest(drawn[:500], data, 1)]
    bins = np.histogram_bin_edges(np.concatenate(distances), 20).tolist()
    for each, colour, label in zip(distances, (DATA, MODEL), ("data", "samples"), strict=True):
        ax.hist(each, bins, density=True, color=colour, alpha=0.5, label=f"from {label}")
    ax.set(xlabel="distance to the nearest row of the data", ylabel="density")
    ax.legend(frameon=False)
    return ax


def _nearest(queries: np.ndarray, data: np.ndarray, rank: int) -> np.ndarray:
    return NearestNeighbors(n_neighbors=rank).fit(data).kneighbors(queries)[0][:, -1]


def _states(model: Any, X: Any, samples: Any, most: int = _MOST_ROWS) -> list[np.ndarray]:
    """Rows as the visible units see them, scaled or one-hot, with best guesses in their gaps."""
    encoding = model._encoding
    most, both = min(most, max(_MOST_SEARCHED_CELLS // encoding.width, 100)), []
    for each in (X, samples):
        rows = Rows(some_numbers(model, each, most))
        both.append(encoding.states(rows.matrix))
        for which, posterior in model._posteriors(rows):
            both[-1][which] = posterior.visible
    return both
