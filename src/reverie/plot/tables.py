"""Pictures of models of mixed tables, and of texts."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reverie.plot.style import DATA, MODEL, axes, some_numbers

_MOST_COLUMNS = 16
_MOST_LABELS = 7
_MOST_ROWS = 5000


def columns(model: Any, X: Any, samples: Any, ax: Axes | None = None) -> Axes:
    """The distribution of each of the first columns of a table, in the data and in samples."""
    ax, form, encoding = axes(ax), model._form, model._encoding
    if encoding.kind != "table":
        raise ValueError("This needs a model that was trained on a mixed table.")
    shown = form.modelled[:_MOST_COLUMNS]
    across = min(len(shown), 4)
    down = math.ceil(len(shown) / across)
    both = [some_numbers(model, each, _MOST_ROWS) for each in (X, samples)]
    ax.set_axis_off()
    for at, column in enumerate(shown):
        row, place = divmod(at, across)
        corner = (place + 0.3) / across, 1 - (row + 0.86) / down
        own = ax.inset_axes((*corner, 0.66 / across, 0.7 / down))
        cells = [each[~encoding.gaps(each)[:, at], at] for each in both]
        (_shares if column.labels else _histograms)(own, column, cells, encoding.outcomes(at))
        own.set_title(f"{column.name!s:.22} ({column.type})", fontsize=9, parse_math=False)
        own.spines[["top", "right"]].set_visible(False)
        own.tick_params(labelsize=7)
    return ax


def _shares(ax: Axes, column: Any, cells: list[np.ndarray], outcomes: Any) -> None:
    shares = [
        np.bincount(each.astype(int), minlength=len(outcomes)) / max(len(each), 1) for each in cells
    ]
    chosen = np.sort(np.argsort(-shares[0])[:_MOST_LABELS])
    for own, colour, shift in zip(shares, (DATA, MODEL), (-0.2, 0.2), strict=True):
        ax.barh(np.arange(len(chosen)) + shift, own[chosen], 0.4, color=colour)
    labels = [f"{column.labels[code]!s:.12}" for code in chosen]
    ax.set_yticks(range(len(chosen)), labels, parse_math=False)
    ax.invert_yaxis()


def _histograms(ax: Axes, column: Any, cells: list[np.ndarray], outcomes: Any) -> None:
    low, high = np.quantile(np.concatenate(cells), [0.002, 0.998], method="nearest")
    edges = np.linspace(low, high, 21) if high > low else np.array([low - 1, low + 1])
    if all((each % 1 == 0).all() for each in cells):  # or some bins would hold more values
        step = math.ceil((high - low + 1) / 25)
        edges = np.arange(low - 0.5, high + step, step)
    for own, colour, filled in zip(cells, (DATA, MODEL), (True, False), strict=True):
        heights = np.histogram(own, edges)[0] / max(len(own), 1)
        ax.stairs(heights, edges, fill=filled, color=colour, alpha=0.5 if filled else 1, lw=1.3)
    ax.locator_params(nbins=3)


def topics(model: Any, ax: Axes | None = None, *, n_units: int = 16, n_words: int = 8) -> Axes:
    """The words that most excite each of the strongest hidden units of a model of word counts."""
    if model.visible_ != "counts":
        raise ValueError("This needs a model that was trained on word counts.")
    ax, weights = axes(ax), model.components_
    words = model._form.names or range(weights.shape[1])
    centred = weights - weights.mean(1, keepdims=True)
    units = np.argsort(-(centred**3).sum(1))[:n_units]  # those that stand for a few words
    for line, unit in enumerate(units):
        text = " ".join(f"{words[word]!s:.16}" for word in np.argsort(-weights[unit])[:n_words])
        ax.text(0.06, 1 - (line + 0.5) / len(units), text, va="center", parse_math=False)
        ax.text(0.04, 1 - (line + 0.5) / len(units), str(unit), va="center", ha="right", color=DATA)
    ax.set_axis_off()
    return ax
