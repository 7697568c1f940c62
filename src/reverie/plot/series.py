"""Figures about models of series."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reverie.plot.style import DATA, GUIDE, MODEL, axes

_MOST_CHANNELS = 6


def traces(model: Any, sequence: Any, ax: Axes | None = None, *, most: int = 300) -> Axes:
    """The first frames of a few channels, each on the scale that it had in training."""
    ax, chosen = axes(ax), _chosen(model)
    ax.plot(_stacked(model, _numbers(model, sequence)[0][:most], chosen), color=MODEL, lw=1)
    return _named(ax, model, chosen)


def forecast(
    model: Any, sequence: Any, n_frames: int = 20, ax: Axes | None = None, *, style: Any = None
) -> Axes:
    """The last frames of a sequence, beside their forecast from the earlier ones."""
    ax, chosen, numbers = axes(ax), _chosen(model), _numbers(model, sequence)[0]
    start = max(len(numbers) - n_frames, model.n_initial_ + 1)
    times = np.arange(start, start + n_frames)
    found = model.forecast(numbers[:start].astype(float), n_frames, style=style, random_state=0)
    mean, lower, upper = (_stacked(model, np.asarray(each), chosen) for each in found)
    shown = np.arange(max(start - 3 * n_frames, 0), len(numbers))
    ax.plot(shown, _stacked(model, numbers[shown], chosen), color=DATA, lw=1)[0].set_label("data")
    ax.plot(times, mean, color=MODEL)[0].set_label("forecast, with its 90% interval")
    for low, high in zip(lower.T, upper.T, strict=True):
        ax.fill_between(times, low, high, color=MODEL, alpha=0.2, lw=0)
    ax.axvline(start - 0.5, color=GUIDE, lw=0.5)
    ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return _named(ax, model, chosen)


def spectra(model: Any, sequences: Any, generated: Any, ax: Axes | None = None) -> Axes:
    """The power of real and generated sequences at each frequency, over all channels."""
    from scipy.signal import welch

    ax, both = axes(ax), [_numbers(model, each) for each in (sequences, generated)]
    length = min(128, *(max(map(len, each)) for each in both))
    for own, label, colour in zip(both, ("data", "generated"), (DATA, MODEL), strict=True):
        values = (np.nan_to_num(model._channels.encode(e)) for e in own if len(e) >= length)
        found = [welch(each, nperseg=length, axis=0) for each in values]
        power = np.mean([each[1].mean(1) for each in found], axis=0)
        ax.semilogy(found[0][0][1:], power[1:] + 1e-12, color=colour, label=label)
    ax.set(xlabel="cycles a frame", ylabel="power")
    ax.legend(frameon=False)
    return ax


def _numbers(model: Any, sequences: Any) -> list[np.ndarray]:
    return [piece.numbers for piece in model._form.pieces(sequences)]


def _chosen(model: Any) -> np.ndarray:
    """Evenly spread; for motion, the joints that swing the furthest."""
    n_channels = model.n_features_in_
    if model.features_ is not None:
        swings = model._channels.scale * [" rotation " in name for name in model.channels_]
        return np.sort(np.argsort(-swings)[:_MOST_CHANNELS])
    return np.linspace(0, n_channels - 1, min(n_channels, _MOST_CHANNELS)).astype(int)


def _stacked(model: Any, numbers: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    channels, numbers = model._channels, numbers.reshape(len(numbers), -1)[:, chosen]
    if len(chosen) == 1:
        return numbers
    values = (numbers - channels.centre[chosen]) / channels.scale[chosen]
    return values * (0.6 if channels.binary else 0.2) - np.arange(len(chosen))


def _named(ax: Axes, model: Any, chosen: np.ndarray) -> Axes:
    names = [model.channels_[at] for at in chosen]
    names = [f"channel {name}" if isinstance(name, int) else f"{name!s:.24}" for name in names]
    if len(chosen) == 1:
        ax.set_ylabel(names[0], parse_math=False)
    else:
        ax.set_yticks(-np.arange(len(chosen)), names, parse_math=False)
    ax.set_xlabel("frame")
    return ax
