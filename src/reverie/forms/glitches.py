"""Rare values so extreme that they must be faults or codes, such as 9999 for "not measured"."""

import warnings
from typing import Any

import numpy as np

from reverie.forms.series import Piece

_RARE = 0.01  # of the frames, at each end
_EXTREME = 30  # times the range of all the others


def fences_of(pieces: list[Piece]) -> np.ndarray:
    """The least and the greatest that each channel could well be."""
    frames = np.concatenate([piece.numbers for piece in pieces], dtype=np.float64)
    with warnings.catch_warnings(action="ignore"):  # of empty channels, which are refused later
        low, high = np.nanquantile(frames, [_RARE, 1 - _RARE], axis=0)
    margin = np.where(high > low, _EXTREME * (high - low), np.inf)
    return np.array([low - margin, high + margin])


def without_glitches(pieces: list[Piece], fences: np.ndarray, channels: list[Any]) -> list[Piece]:
    """With gaps in their place, since one would ruin an autoregression or its forecast."""
    wild = [(piece.numbers < fences[0]) | (piece.numbers > fences[1]) for piece in pieces]
    pairs = list(zip(pieces, wild, strict=True))
    for piece, own in pairs:
        if own.any():
            row, column = np.argwhere(own)[0]
            warnings.warn(
                f"Extreme values are taken as missing ({sum(map(np.sum, wild)):,} in all). The "
                f"first is {piece.numbers[row, column]:g}, in channel {channels[column]!r} at "
                f"frame {row} of {piece.name}.",
                stacklevel=4,
            )
            return [e._replace(numbers=np.where(gaps, np.nan, e.numbers)) for e, gaps in pairs]
    return pieces
