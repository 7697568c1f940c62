"""A trained stack of conditional RBMs at work on standardised sequences."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import NDArray

from reverie.encoding.rows import Rows
from reverie.estimators.base import named, under
from reverie.estimators.blocks import map_blocks
from reverie.estimators.rbm_parameters import single
from reverie.estimators.smoother import Gaps, Smoother, costs_of, likely_bits
from reverie.estimators.timeline import Timeline
from reverie.io.model_file import Arrays
from reverie.keys import Seed, key_from
from reverie.likelihood.conditional import conditional_scores
from reverie.models.generation import Storey, Tether, unrolled
from reverie.models.temporal import PATHWAYS, Past, Pathway, Temporal
from reverie.training.batches import Indices, batches_of

N_SWEEPS = 10
_CHUNK_CELLS = 1 << 22
_CHUNK_FRAMES = 1024
_BURN_IN = 50
_N_JUDGED = 16
_BIASES = ("bias", "log_variance", "hidden_bias", "shift", "log_spread", "narrowest")


@dataclass(frozen=True)
class SeriesModel:
    """``styles`` are weights: a row for each sequence, or for each frame that is to be made."""

    stack: tuple[Storey, ...]
    order: int
    tether: Any = None
    precision: np.ndarray | None = None  # of the first history, if the frames are real

    def timelines(self, timeline: Timeline, styles: np.ndarray) -> list[Timeline]:
        """The frames, and then the means of each layer's hidden units."""
        found = [timeline]
        for depth, (_, rbm) in enumerate(self.stack):
            rows = found[-1].whole
            means = _apply(Temporal.features, rbm, self.inputs(found, rows, styles, depth))
            found.append(timeline.holding(rows, means))
        return found

    def inputs(
        self, timelines: list[Timeline], rows: Indices, styles: np.ndarray, depth: int
    ) -> NDArray[np.float32]:
        """What one layer's RBM takes for these rows."""
        pasts = [storey.past for storey in self.stack]
        return layer_inputs(pasts[0], pasts[depth], timelines[: depth + 1], rows, styles)

    def scores(
        self, seed: Seed, timeline: Timeline, styles: np.ndarray, n_temperatures: int | None
    ) -> np.ndarray:
        """Of every row that can be scored. A stack gives a bound, from one draw of its layers."""
        timelines = replace(self, stack=self.stack[:-1]).timelines(timeline, styles)
        rows, rng = timelines[-1].whole, np.random.default_rng(seed)
        scores, state = np.full(len(timeline.values), np.nan), None
        scores[rows] = 0
        for depth, (_, rbm) in enumerate(self.stack if len(rows) else ()):
            values = self.inputs(timelines, rows, styles, depth)
            if state is not None:
                values[:, -state.shape[1] - styles.shape[1] : -styles.shape[1]] = state
            if depth == len(self.stack) - 1:
                scores[rows] += conditional_scores(seed, rbm, batches_of(values), n_temperatures)
                break
            means = _apply(Temporal.features, rbm, values)
            state = (rng.random(means.shape) < means).astype(np.float32)
            scores[rows] += _apply(Temporal.share_of_bound, rbm, np.hstack([values, state]))
        return scores

    def likeliest_styles(self, timeline: Timeline) -> Indices:
        """Of each sequence, judged on a few of its windows; -1 if it has none."""
        rbm, owners = self.stack[0].rbm, timeline.owners[timeline.whole]
        known, starts, counts = np.unique(owners, return_index=True, return_counts=True)
        found = np.full(len(timeline.lengths), -1)
        if len(known):
            places = starts[:, None] + counts[:, None] * np.arange(_N_JUDGED) // _N_JUDGED
            rows, scores = timeline.whole[places.ravel()], []
            for style in np.eye(len(rbm.bias)):
                values = self.inputs([timeline], rows, np.tile(style, (len(found), 1)), 0)
                scores.append(conditional_scores((0,), rbm, batches_of(values), 16))
            found[known] = np.reshape(scores, (len(scores), -1, _N_JUDGED)).sum(-1).argmax(0)
        return found

    def filled(self, timeline: Timeline, styles: np.ndarray) -> Timeline:
        """By the first layer: the likeliest numbers, or the probabilities of bits."""
        gaps, past = Gaps(timeline), self.stack[0].past
        if not len(gaps.rows):
            return timeline
        costs = costs_of(self.stack[0], styles)
        if self.precision is None:
            return gaps.filled(likely_bits(gaps, costs, np.asarray(past.centre)))
        return gaps.filled(Smoother(gaps, past, self.precision).refined(costs))

    def paths(
        self,
        seed: Seed,
        starts: Timeline,
        styles: np.ndarray,
        n_paths: int,
        n_sweeps: int = N_SWEEPS,
    ) -> Iterator[np.ndarray]:
        """Frames that follow each sequence, in chunks of shape (frames, paths, channels)."""
        first = np.tile(styles[0], (len(starts.lengths), 1))
        timelines = replace(self, stack=self.stack[:-1]).timelines(starts, first)
        last, width = np.cumsum(starts.lengths + self.order) - 1, starts.values.shape[1]
        histories = tuple(
            each.windows(last)[:, each.values.shape[1] :].repeat(n_paths, 0) for each in timelines
        )
        size = int(np.clip(_CHUNK_CELLS // len(histories[0]) // width, 1, _CHUNK_FRAMES))
        key, (stack, tether) = key_from(seed), jax.device_put((self.stack, self.tether))
        changes = np.flatnonzero(np.diff(styles, axis=0).any(1)) + 1
        for start, stop in pairwise(
            np.union1d([*range(0, len(styles), size), len(styles)], changes)
        ):
            span, style = (
                np.array([start, stop - start, n_sweeps], np.int32),
                single(styles[start, None]),
            )
            histories, frames = unrolled(key, stack, tether, histories, style, span, size)
            yield np.asarray(frames)[: stop - start]

    def opening(self, seed: Seed, style: np.ndarray) -> np.ndarray:
        """Frames to go on from, made by the first layer from a typical history of the style."""
        own = np.asarray(self.tether.prototypes[style.argmax()])
        history = np.random.default_rng(seed).choice(own) @ self.tether.axes
        frames = (history + self.stack[0].past.centre).reshape(self.order, -1)
        styles = np.tile(style, (_BURN_IN + len(self.stack) * self.order, 1))
        start, first = Timeline.of([frames], self.order), replace(self, stack=self.stack[:1])
        return np.concatenate(list(first.paths(seed, start, styles, 1)))[:, 0]

    def arrays(self) -> Arrays:
        found = named("stack", self.stack) | named("tether", self.tether)
        return found if self.precision is None else found | {"precision": self.precision}

    @classmethod
    def of(cls, arrays: Arrays, n_layers: int, order: int) -> Self:
        """The inverse of `arrays`."""
        stack = []
        for depth in range(n_layers):
            past, own = (under(arrays, f"stack/{depth}/{part}/") for part in Storey._fields)
            pathways: Any = (Pathway(**under(own, f"{name}/")) for name in PATHWAYS)
            biases: Any = map(own.get, _BIASES)
            stack.append(Storey(Past(**past), Temporal(*pathways, *biases)))
        return cls(tuple(stack), order, Tether(**under(arrays, "tether/")), arrays.get("precision"))


def layer_inputs(
    first: Past, own: Past, timelines: list[Timeline], rows: Indices, styles: np.ndarray
) -> NDArray[np.float32]:
    """The context, the visible state and the style, for the layer that models the last timeline."""
    parts = [_split(own, timelines[-1], rows), styles[timelines[0].owners[rows]]]
    if len(timelines) > 1:
        parts.insert(0, _split(first, timelines[0], rows)[:, : len(first.axes)])
    return np.hstack(parts, dtype=np.float32)


def _split(past: Past, timeline: Timeline, rows: Indices) -> np.ndarray:
    chunks = np.array_split(rows, 1 + len(rows) * len(past.centre) // _CHUNK_CELLS)
    return np.concatenate([_apply(Past.split, past, timeline.windows(some)) for some in chunks])


def _apply(function: Any, model: Any, values: np.ndarray) -> np.ndarray:
    rows = Rows(values if len(values) else np.zeros((1, values.shape[1])))
    options: Any = {"width": 8 * rows.n_columns, "dtype": np.float32, "short_cut": False}
    return map_blocks(function, model, rows, **options)[: len(values)]
