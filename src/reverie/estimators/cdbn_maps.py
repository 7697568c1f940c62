"""Passing images of any number and size through a convolutional stack, in bounded memory."""

from dataclasses import replace

import equinox as eqx
import numpy as np

from reverie.arrays import Array
from reverie.encoding.rows import Rows
from reverie.encoding.spectrum import Ink, Whitening
from reverie.estimators.blocks import map_blocks
from reverie.forms.sheets import Sheets, counted
from reverie.models.convolutional import ConvolutionalRBM, blocks_in
from reverie.models.convolutional_stack import Layers, laid, rebuilt

type Pixels = Ink | Whitening

CELLS = 1 << 21
_SEQUENCE_STRIP = 4  # blocks; a sequence wastes half a strip

_rebuilt = eqx.filter_jit(rebuilt)


def encoded(pixels: Pixels, sheets: Sheets) -> Sheets:
    """Sequences are encoded a frame at a time, so ragged ones can pass as one."""
    states = pixels.encode(sheets.lines[None] if sheets.ragged else sheets.images)
    return replace(sheets, lines=states.reshape(-1, *states.shape[2:]))


def pooled(layer: ConvolutionalRBM, sheets: Sheets) -> Sheets:
    """The means of a layer's pooling units. Items are cut into strips, all of one shape."""
    tall, step, width = len(layer.weights), layer.pool[0], sheets.lines.shape[1]
    heights = blocks_in(sheets.heights, tall, step)
    if layer.uniform:
        most = max(CELLS // layer.on((tall, width)).width, 1)
        n_blocks = _SEQUENCE_STRIP if width == 1 else min(int(heights.max()), most)
        layer = layer.on((n_blocks * step + tall - 1, width))
    n_blocks, across = layer.grid
    items, places = counted(-(-heights // n_blocks))
    tops = places * n_blocks * step
    strips = sheets.windows(items, tops, 0 * tops, layer.shape).reshape(len(tops), -1)
    left = np.minimum(sheets.heights[items] - tops, layer.shape[0])
    rows = Rows(np.column_stack([strips, left.astype(np.float32)]))
    means = map_blocks(_pooling, layer, rows, width=layer.width, dtype=np.float32, short_cut=False)
    kept = places[:, None] * n_blocks + np.arange(n_blocks) < heights[items, None]
    return Sheets(means.reshape(*kept.shape, across, layer.n_maps)[kept], heights)


def _pooling(layer: ConvolutionalRBM, rows: Array) -> Array:
    return layer.pooling(rows[:, :-1], rows[:, -1].astype(np.int32))


def averaged(maps: Sheets, down: int, across: int) -> np.ndarray:
    """The mean of each map in each region of a grid, as a row for each item."""
    lines = maps.lines
    if across < (width := lines.shape[1]):
        spans = zip(*_regions(width, across), strict=True)
        lines = np.stack([lines[:, start:end].mean(1) for start, end in spans], 1)
    if (maps.heights == down).all():
        return lines.reshape(len(maps), -1)
    sums = np.cumulative_sum(lines, axis=0, dtype=np.float64, include_initial=True)
    starts, ends = (maps.starts[:, None] + e for e in _regions(maps.heights[:, None], down))
    return ((sums[ends] - sums[starts]) / (ends - starts)[..., None, None]).reshape(len(maps), -1)


def _regions(size: Array, count: int) -> tuple[Array, Array]:
    """Their starts and ends. Where they do not divide the size they overlap, so none is empty."""
    return np.arange(count) * size // count, -(-np.arange(1, count + 1) * size // count)


def filled(layers: Layers, pixels: Pixels, images: np.ndarray, n_steps: int) -> np.ndarray:
    """Images of one shape, with a guess in place of each NaN."""
    layers, out = laid(layers, images.shape[1:3]), images.astype(np.float64)
    first, which = layers[0], np.flatnonzero(np.isnan(out).any((1, 2, 3)))
    size = int(np.clip(CELLS // sum(layer.width for layer in layers), 1, 16))
    shape = (-1, *first.shape, first.weights.shape[2])
    for start in range(0, len(which), size):
        some = which[start : start + size]
        gaps, means = np.isnan(out[some]), np.resize(first.offset, (len(some), first.n_visible))
        guess = np.where(gaps, pixels.decode(means.reshape(shape)), out[some])
        for step in range(n_steps + 1):
            if step:
                states = np.resize(pixels.encode(guess), (size, first.n_visible))
                means = _rebuilt(layers, states)
            means = np.asarray(means)[: len(some)].reshape(shape)
            guess = pixels.closest(guess, gaps, means, first.log_variance)
        out[some] = guess
    return out
