"""Pairs of images of random dots, for learning how images change."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

_BLUR = 0.8  # the deviation of a soft dot, in pixels


class Pairs(NamedTuple):
    """Images of shape (n_pairs, size, size), and the change within each pair."""

    before: np.ndarray
    after: np.ndarray
    change: np.ndarray


def shifted_dots(
    n_pairs: int, size: int = 13, max_shift: int = 2, density: float = 0.1, random_state: Any = None
) -> Pairs:
    """Binary dots that move by whole pixels. New dots enter at the edges.

    ``change`` holds each pair's shift, down and to the right.
    """
    rng = _checked(random_state, n_pairs, size, density)
    if max_shift < 0:
        raise ValueError(f"max_shift must be at least 0, not {max_shift}.")
    side, each = size + 2 * max_shift, np.arange(n_pairs)
    scene = (rng.random((n_pairs, side, side), np.float32) < density).astype(np.uint8)
    views = np.lib.stride_tricks.sliding_window_view(scene, (size, size), (1, 2))
    shifts = rng.integers(-max_shift, max_shift + 1, (n_pairs, 2))
    return Pairs(views[each, max_shift, max_shift], views[each, *(max_shift - shifts.T)], shifts)


def rotated_dots(
    n_pairs: int,
    size: int = 13,
    max_angle: float = 180,
    density: float = 0.1,
    random_state: Any = None,
) -> Pairs:
    """Binary dots that turn about the centre. ``change`` holds degrees, anticlockwise."""
    rng = _checked(random_state, n_pairs, size, density)
    angles = rng.uniform(-max_angle, max_angle, n_pairs)
    places = _scattered(rng, n_pairs, size * 2**0.5, density)
    images = []
    for own in (places, places * np.exp(1j * np.radians(angles))[:, None]):
        rows, columns = np.rint(_pixels(own, size)).astype(int).clip(-1, size)
        padded = np.zeros((n_pairs, size + 1, size + 1), np.uint8)  # its last lines are off stage
        padded[np.arange(n_pairs)[:, None], rows, columns] = 1
        images.append(padded[:, :size, :size].copy())
    return Pairs(images[0], images[1], angles)


def moving_dots(
    directions: ArrayLike,
    size: int = 13,
    speed: float = 2,
    density: float = 0.1,
    random_state: Any = None,
) -> Pairs:
    """Soft dots that move by ``speed`` pixels, in degrees anticlockwise from the right.

    ``directions`` has a number for each pair, or a row of them for overlaid fields of dots.
    """
    directions = np.atleast_1d(np.asarray(directions, float))
    rng = _checked(random_state, len(directions), size, density)
    places = _scattered(rng, len(directions), size + 2 * (abs(speed) + 3 * _BLUR), density)
    steps = speed * np.exp(1j * np.radians(directions.reshape(len(directions), -1)))
    steps = steps[:, np.arange(places.shape[1]) % steps.shape[1]]
    images = []
    for own in (places, places + steps):
        apart = (_pixels(own, size)[..., None] - np.arange(size)).astype(np.float32)
        rows, columns = np.exp(-np.square(apart / _BLUR).clip(max=60) / 2)
        images.append(rows.swapaxes(1, 2) @ columns)
    return Pairs(images[0], images[1], directions)


def _scattered(rng: np.random.Generator, n_pairs: int, side: float, density: float) -> np.ndarray:
    """Points in a square about the origin, as complex numbers."""
    n_dots = max(round(density * side**2), 1)
    return rng.uniform(-side / 2, side / 2, (n_pairs, n_dots, 2)) @ [1, 1j]


def _pixels(places: np.ndarray, size: int) -> np.ndarray:
    return np.array([-places.imag, places.real]) + (size - 1) / 2


def _checked(random_state: Any, n_pairs: int, size: int, density: float) -> np.random.Generator:
    if n_pairs < 1 or size < 2 or not 0 < density < 1:
        raise ValueError("There must be a pair, a size of at least 2, and a density within (0, 1).")
    return np.random.default_rng(check_random_state(random_state).randint(1 << 31))
