"""Rare values so extreme that they must be faults or codes, such as 9999 for "not measured"."""

import warnings
from typing import Any

import numpy as np

from reverie.forms.series import Piece

_RARE = 0.01  # of the frames, at each end
_EXTREME = 30  # times the range of all the others


def without_glitches(pieces: list[Piece], channels: list[Any]) -> list[Piece]:
    """With gaps in their place, since one would ruin an autoregression."""
    frames = np.concatenate([piece.numbers for piece in pieces], dtype=np.float64)
    with warnings.catch_warnings(action="ignore"):  # of empty channels, which are refused later
        low, high = np.nanquantile(frames, [_RARE, 1 - _RARE], axis=0)
    margin = np.where(high > low, _EXTREME * (high - low), np.inf)
    wild = (frames < low - margin) | (frames > high + margin)
    if not wild.any():
        return pieces
    ends = np.cumsum([len(piece.numbers) for piece in pieces])
    row, column = np.argwhere(wild)[0]
    piece = pieces[at := np.searchsorted(ends, row, "right")]
    warnings.warn(
        f"Training takes {wild.sum():,} extreme values as missing. The first is "
        f"{frames[row, column]:g}, in channel {channels[column]!r} at frame "
        f"{row - ends[at] + len(piece.numbers)} of {piece.name}.",
        stacklevel=4,
    )
    parts = np.split(np.where(wild, np.nan, frames), ends[:-1])
    return [piece._replace(numbers=own) for piece, own in zip(pieces, parts, strict=True)]
