"""Figures about codes, and about what they keep."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from reverie.encoding.rows import Rows
from reverie.estimators.coder_fit import filled_states
from reverie.estimators.layers import whitening
from reverie.plot.images import paired_images
from reverie.plot.style import DATA, GUIDE, MODEL, axes

_MOST_POINTS = 4000
_MOST_CELLS = 1 << 25
_N_COLOURS = 20


def code_map(model: Any, X: Any, y: Any = None, ax: Axes | None = None) -> Axes:
    """Up to 4,000 rows by their codes, beside their principal components, coloured by labels ``y``.

    Codes of more than two numbers are shown by their own first two components. For word counts,
    the components are those of log(1 + count).
    """
    rows, ax = model._rows(X), axes(ax)
    most = min(_MOST_POINTS, max(_MOST_CELLS // model._encoding.width, 100))
    chosen = np.random.default_rng(0).permutation(len(rows))[:most]
    labels = None if y is None else _labels(y, len(rows))[chosen]
    rows, counted = Rows(rows.matrix[chosen]), model.visible_ == "counts"
    codes = model._code_values(rows)
    values = model._encoding.encode_finely(rows[:])
    states = np.log1p(rows[:]) if counted else filled_states(model._encoding.blank, values)
    wide = codes.shape[1] != 2
    maps = {
        "Codes" + wide * ", by their principal components": _flat(codes) if wide else codes,
        "PCA" + counted * " of log(1 + count)": _flat(states),
    }
    ax.set_axis_off()
    for left, (title, points) in zip((0, 0.43), maps.items(), strict=True):
        own = ax.inset_axes((left, 0, 0.41, 0.94), xticks=[], yticks=[], title=title)
        _scatter(own, points, labels, ax if left else None)
        low, high = np.quantile(points, [0.01, 0.99], axis=0)  # a few far rows would hide the rest
        low, high = np.clip(
            [points.min(0), points.max(0)], low - (high - low) / 2, high + (high - low) / 2
        )
        margin = 0.04 * (high - low) + 1e-6
        own.axis(tuple(np.column_stack([low - margin, high + margin]).ravel()))
    return ax


def reconstructions(model: Any, X: Any, ax: Axes | None = None, *, most: int = 24) -> Axes:
    """Some rows, each above what its code gives back."""
    rows = model._rows(X).some(most)
    rebuilt = model._decoded(Rows(model._code_values(rows)))
    return paired_images(rows[:], rebuilt, model.row_shape_, ax)


def distances(hasher: Any, X: Any, ax: Axes | None = None) -> Axes:
    """In how many bits the codes of up to 2,000 rows differ: any two, and each from its nearest."""
    signs, ax = 2 * hasher._code_values(hasher._rows(X).some(2000)) - 1, axes(ax)
    apart, own = (signs.shape[1] - signs @ signs.T) / 2, np.eye(len(signs), dtype=bool)
    bins = np.arange(0, signs.shape[1] + 2, max(signs.shape[1] // 64, 1)) - 0.5
    series = {"any two": (apart[~own], DATA), "nearest": ((apart + 1e9 * own).min(1), MODEL)}
    for label, (values, colour) in series.items() if len(signs) > 1 else ():
        ax.hist(values, bins.tolist(), density=True, color=colour, alpha=0.6, label=label)
        ax.legend(frameon=False)
    ax.set(xlabel="bits that differ", ylabel="share")
    return ax


def _labels(y: Any, n_rows: int) -> Any:
    import pandas as pd

    if np.shape(y) not in [(n_rows,), (n_rows, 1)]:
        raise ValueError(f"The labels have shape {np.shape(y)}, but there are {n_rows} rows.")
    return pd.Series(np.asarray(y, object).ravel()).infer_objects().to_numpy()


def _flat(values: np.ndarray) -> np.ndarray:
    onto = whitening(values, 2, 0)
    points = (values - onto.offset) @ onto.weights.T
    return np.pad(points, [(0, 0), (0, 2 - points.shape[1])])


def _scatter(ax: Axes, points: np.ndarray, labels: Any, keyed: Axes | None) -> None:
    """The commonest labels get a colour each, unless they are many numbers."""
    import pandas as pd

    looks: Any = {"s": np.clip(12_000 / len(points), 4, 25), "linewidths": 0}
    (x, y), counts = points.T, pd.Series([] if labels is None else labels).value_counts()
    if len(counts) > _N_COLOURS and labels.dtype.kind in "iuf":
        dots = ax.scatter(x, y, c=labels, **looks)
        if keyed:
            ax.figure.colorbar(dots, keyed.inset_axes((0.86, 0, 0.015, 0.94)))
        return
    named = sorted(counts.index[:_N_COLOURS], key=lambda label: (len(str(label)) > 2, str(label)))
    palette = matplotlib.colormaps["tab10" if len(named) <= 10 else "tab20"]
    places = {label: palette(at) for at, label in enumerate(named)}
    ax.scatter(x, y, c=[places.get(e, GUIDE) for e in labels] if named else DATA, **looks)
    if keyed and named:
        keys = [ax.scatter([], [], color=colour) for colour in places.values()]
        names = [f"{label!s:.26}".replace("$", r"\$") for label in named]
        keyed.legend(
            keys, names, loc="center left", bbox_to_anchor=(0.84, 0.47), frameon=False, fontsize=8
        )
