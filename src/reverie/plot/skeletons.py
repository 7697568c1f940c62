"""Motion capture as stick figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from reverie.io.atomic import PathLike, replacing
from reverie.io.motion import Motion, upward
from reverie.plot.style import DATA, GUIDE, MODEL, axes

MAX_SECONDS = 600
_RATE = 25  # a GIF counts time in hundredths of a second
_PIXELS, _FINER = 320, 2
_ELEVATION, _AZIMUTH = 0.25, 0.45  # radians, from a view of the side
_FLOOR = "#dddddd"


class Figurine:
    """A clip in units of its height, with x along its path, y to its left and z up."""

    def __init__(self, motion: Motion) -> None:
        positions, self.parents = motion.positions(), [joint.parent for joint in motion.joints]
        first = 0  # joints that only carry the body stay behind
        while self.parents.count(first) == 1 and not np.ptp(positions[:, first], axis=0).any():
            first += 1
        self.children = np.arange(first + 1, len(self.parents))
        points = np.roll(positions, 2 - upward(positions[:, first:]), axis=2)
        points /= np.ptp(points[:, first:], axis=1).max() or 1
        points[..., 2] -= points[:, first:, 2].min()
        ground = (points[..., :2] - points[0, first, :2]) @ [1, 1j]
        ground *= np.exp(-1j * np.angle(ground[min(len(ground) - 1, 100), first]))
        self.points = np.stack([ground.real, ground.imag, points[..., 2]], axis=-1)
        self.path = self.points[:, first] * [1, 1, 0]
        names = [f" {motion.joints[at].name} ".lower().replace("_", " ") for at in self.children]
        self.colours = [MODEL if "left" in e or " l " in e else DATA for e in names]

    def bones(self, frame: int) -> np.ndarray:
        """Both ends of each, relative to the point of the ground below the body."""
        points = self.points[frame] - self.path[frame]
        return np.stack([points[np.take(self.parents, self.children)], points[self.children]], 1)


def poses(motions: dict[Any, Motion] | Motion, ax: Axes | None = None, *, most: int = 16) -> Axes:
    """A row of poses a tenth of a second apart for a clip, or for each of some named clips."""
    ax, named = axes(ax), motions if isinstance(motions, dict) else {"": motions}
    for row, motion in enumerate(named.values()):
        figurine = Figurine(motion.resampled(10)[:most])
        for frame in range(len(figurine.points)):
            lines = _projected(figurine.bones(frame)) + np.array([0.6 * frame, -1.2 * row])
            ax.add_collection(LineCollection(list(lines), colors=figurine.colours, linewidths=1.2))
    names = [f"{name!s:.24}" for name in named]
    ax.set_yticks(0.5 - 1.2 * np.arange(len(named)), names, parse_math=False, color=GUIDE)
    ax.set(xticks=[], aspect="equal", adjustable="datalim")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.autoscale()
    return ax


def save_animation(path: PathLike, motion: Motion) -> None:
    """Write a GIF of the skeleton, seen by a camera that keeps up with it."""
    if not 0 < len(motion) <= MAX_SECONDS * motion.frame_rate:
        raise ValueError(f"An animation lasts from one frame to {MAX_SECONDS} seconds.")
    pictures = _pictures(Figurine(motion.resampled(_RATE)))
    with replacing(path) as stream:
        options = {"save_all": True, "duration": 1000 // _RATE, "loop": 0, "optimize": False}
        next(pictures).save(stream, "GIF", append_images=pictures, **options)


def _pictures(figurine: Figurine) -> Iterator[Any]:
    from PIL import Image, ImageColor, ImageDraw

    side, marks = _PIXELS * _FINER, np.arange(-4, 4.1, 0.5)
    floor = np.array([[[mark, end, 0] for end in (-4, 4)] for mark in marks])
    floor = np.concatenate([floor, floor[..., [1, 0, 2]]])
    inks = np.array([ImageColor.getrgb(each) for each in (DATA, MODEL, _FLOOR)])
    shades = 255 + np.linspace(0, 1, 8)[:, None, None] * (inks - 255)
    palette = Image.new("P", (1, 1))
    palette.putpalette(shades.astype(np.uint8).tobytes())
    for frame, place in enumerate(figurine.path):
        pen = ImageDraw.Draw(picture := Image.new("RGB", (side, side), "white"))
        lines = _projected(np.concatenate([floor - place % 0.5, figurine.bones(frame)]))
        lines = side * (lines * [0.68, -0.68] + [0.5, 0.86])
        for line, colour in zip(lines, [_FLOOR] * len(floor) + figurine.colours, strict=True):
            pen.line(line.ravel().tolist(), colour, _FINER * (1 if colour == _FLOOR else 3))
        yield picture.reduce(_FINER).quantize(palette=palette, dither=Image.Dither.NONE)


def _projected(points: np.ndarray) -> np.ndarray:
    ground = (points[..., :2] @ [1, 1j]) * np.exp(-1j * _AZIMUTH)
    height = points[..., 2] * np.cos(_ELEVATION) + ground.imag * np.sin(_ELEVATION)
    return np.stack([ground.real, height], axis=-1)
