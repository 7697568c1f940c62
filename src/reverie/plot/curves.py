"""How training went, and what it reached."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reverie.plot.style import DATA, GUIDE, MODEL, axes


def has_curve(model: Any) -> bool:
    return bool(model.history_.keys() & {"reconstruction", "training", "training_loss"})


def learning_curve(model: Any, ax: Axes | None = None) -> Axes:
    """Reconstruction by epoch, and the log-likelihood wherever the fit measured it.

    For a classifier or regressor, the squared error of its probabilities or scaled predictions.
    For an autoencoder or a hasher, the loss that it descends. For a smooth energy, minus the
    log-likelihood of whitened rows.
    """
    ax = axes(ax)
    looks: dict[str, dict[str, Any]] = {
        "reconstruction": {
            "color": GUIDE,
            "marker": ".",
            "label": "reconstruction (no likelihood)",
        },
        "training": {"color": MODEL, "marker": "o", "label": "log-likelihood, training rows"},
        "validation": {"color": DATA, "marker": "s", "label": "log-likelihood, held-out rows"},
        "training_loss": {"color": MODEL, "marker": "o", "label": "training rows"},
        "validation_loss": {"color": DATA, "marker": "s", "label": "held-out rows"},
    }
    for name, look in looks.items():
        if name in model.history_:
            ax.plot(*model.history_[name].T, markersize=4, **look)
    loss = "squared error" if hasattr(model, "predict") else "loss"
    ax.set(xlabel="epoch", ylabel=loss if "training_loss" in model.history_ else "nats per row")
    if ax.lines:
        ax.legend(frameon=False)
    return ax


def likelihood(model: Any, X: Any, ax: Axes | None = None) -> Axes:
    """The rows' log-likelihoods, and their mean with the interval that log Z leaves it."""
    scores, log_z = model.score_samples(X), model.log_partition()
    ax, mean = axes(ax), scores.mean()
    ax.hist(scores, bins=40, color=DATA, alpha=0.6)
    ax.axvline(mean, color=MODEL, label=f"mean {mean:.2f}")
    if log_z.method != "exact":
        low, high = mean + log_z.value - np.array([log_z.upper, log_z.lower])
        ax.axvspan(low, high, color=MODEL, alpha=0.3, label=f"95% interval {low:.2f} to {high:.2f}")
    ax.set(xlabel="log-likelihood, nats", ylabel="rows")
    ax.legend(frameon=False)
    return ax
