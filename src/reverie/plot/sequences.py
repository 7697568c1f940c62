"""Pictures of models of alignments."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reverie.io.atomic import PathLike, replacing
from reverie.io.extras import require
from reverie.plot.style import axes

_MOST_SITES = 60
_MOST_LOGOS = 50
_FAINTEST = 0.04  # of the largest weight


def logo(model: Any, unit: int | None = None, ax: Axes | None = None) -> Axes:
    """A hidden unit's weights as letters: above the line if they excite it, and below if not.

    By default the strongest unit. Of a long alignment, the sites with the largest weights.
    """
    import pandas as pd

    from reverie.applications.sequences import residues

    form, logomaker = residues(model), require("logomaker", "sequences")
    unit = int(_strongest(model)[0]) if unit is None else unit
    ax, weights = axes(ax), model.components_[unit]
    sites = np.sort(np.argsort(-abs(weights).sum(1))[:_MOST_SITES])
    shown = np.where(abs(weights) > _FAINTEST * abs(weights).max(), weights, 0)[sites]
    scheme = "chemistry" if len(form.letters) > 5 else "classic"
    colours = logomaker.src.colors.get_color_dict(scheme, form.letters[:-1]) | {"-": "grey"}
    heights = pd.DataFrame(shown.astype(float), columns=list(form.letters))
    logomaker.Logo(heights, ax=ax, color_scheme=colours, flip_below=False)
    labels = [str(form.positions[site]) for site in sites]
    ax.set_xticks(range(len(sites)), labels, rotation=90, fontsize=7)
    ax.set(ylabel=f"unit {unit}")
    return ax


def save_logos(path: PathLike, model: Any, n_units: int = 6) -> None:
    """Write the logos of the strongest units, as PNG, SVG or PDF."""
    if not 1 <= n_units <= _MOST_LOGOS:
        raise ValueError(f"n_units must lie from 1 to {_MOST_LOGOS}, not {n_units}.")
    units = _strongest(model)[:n_units]
    figure = Figure(figsize=(10, 1.7 * len(units)), layout="constrained")
    for unit, (ax,) in zip(units, figure.subplots(len(units), squeeze=False), strict=True):
        logo(model, int(unit), ax)
    with replacing(path) as stream:
        figure.savefig(stream, format=Path(path).suffix[1:].lower())


def contacts(model: Any, alignment: Any, ax: Axes | None = None) -> Axes:
    """The best-scoring pairs of sites, as many as there are sites."""
    from reverie.applications.sequences import contact_scores, residues

    ax, positions = axes(ax), residues(model).positions
    best = contact_scores(model, alignment)[: len(positions)][::-1]
    for across, up in (("first", "second"), ("second", "first")):
        dots = ax.scatter(
            best[across],
            best[up],
            s=1200 / len(positions),
            c=best["score"],
            marker="s",
            cmap="viridis_r",
        )
    ax.figure.colorbar(dots, ax=ax, label="score", shrink=0.8)
    ends = positions[0] - 1, positions[-1] + 1
    ax.set(xlabel="site", ylabel="site", xlim=ends, ylim=ends[::-1], aspect="equal")
    return ax


def _strongest(model: Any) -> np.ndarray:
    """Units in order of their weights, leaving aside those of gaps, which mark only short reads."""
    return np.argsort(
        -np.square(model.components_[..., :-1]).reshape(len(model.components_), -1).sum(1)
    )
