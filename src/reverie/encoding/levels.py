"""Mixed tables: each column is a site with a few levels of its own.

A level is a category, an ordinal value, or a bin of numbers within which the density is flat. Each
has its own bias, so a column can have any shape: skewed, bounded, or with a spike at zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from reverie.encoding.base import Encoding, Moments, Published
from reverie.encoding.bins import MOST_LEVELS, Bins, cut, resolution
from reverie.encoding.letters import frequencies
from reverie.encoding.rows import Rows, Weights
from reverie.models.bases import SiteBases, smooth_basis
from reverie.training.batches import Indices
from reverie.units import AbstractPlainUnits, Categorical, SideBySide
from reverie.units.categorical import IMPOSSIBLE

UNSEEN = -1.0
"""The code of a label that training did not see."""

MOST_ORDINAL_LEVELS = 2 * MOST_LEVELS
_SIZE_CLASSES = (3, 16, 48)  # sites in one class are padded to one alphabet
_MOST_WIDTH = 4000  # levels in all, beyond which columns get fewer bins
_BLUR = 0.1  # of a standard deviation
_SPIKE = 1e-3  # the width of a single real value, in standard deviations


@dataclass(frozen=True)
class Levels(Encoding):
    """Arrays have a row for each column. Those of bins are padded with NaN."""

    kind: ClassVar[str] = "table"
    n_rows: int
    sizes: NDArray[np.int64]
    coded: NDArray[np.bool_]  # the numbers are codes of labels
    ordered: NDArray[np.bool_]
    exact: NDArray[np.bool_]  # each level is one value, which has a probability and not a density
    step: NDArray[np.float64]
    spread: NDArray[np.float64]
    bins: NDArray[np.float64]  # the fields of `Bins`, stacked

    @classmethod
    def of(cls, rows: Rows, types: Sequence[str], n_labels: Sequence[int]) -> "Levels":
        """For columns of the given types, each with that many labels, or 0 if it holds numbers."""
        most = np.clip(_MOST_WIDTH // rows.n_columns, 8, MOST_LEVELS)
        described: list[tuple] = []
        for cells, kind, n in zip(rows.matrix.T, types, n_labels, strict=True):
            seen = cells[(cells != UNSEEN if n else True) & (cells == cells)].astype(np.float64)
            ordered, exact = kind not in ("binary", "categorical"), kind not in ("count", "real")
            listed = np.arange(n)
            if kind == "count" and np.ptp(seen) < min(most, len(seen) / 4):
                exact, listed = True, np.arange(seen.min(), seen.max())
            values, counts = np.unique(np.append(seen, listed), return_counts=True)
            step = 0.0 if exact else resolution(values)
            if exact:
                bins = Bins(values, values, values, counts / counts.sum())
            else:
                bins = cut(values, counts, int(np.clip(len(seen) ** 0.5, 4, most)), step)
            with np.errstate(over="ignore"):
                spread = float(np.sqrt(np.cov(values, fweights=counts, ddof=0))) or 1.0
            if not np.isfinite(spread):
                name = rows.name(len(described))
                raise ValueError(f"The values of {name} are too large to square; rescale them.")
            described.append((bins, len(bins.low), n > 0, ordered, exact, step, spread))
        all_bins, *columns = zip(*described, strict=True)
        sizes, coded, in_order, single, steps, spreads = map(np.array, columns)
        padded = np.full((len(Bins._fields), len(sizes), sizes[in_order].max(initial=1)), np.nan)
        for column in np.flatnonzero(in_order):
            padded[:, column, : sizes[column]] = all_bins[column]
        return cls(len(sizes), len(rows), sizes, coded, in_order, single, steps, spreads, padded)

    @cached_property
    def width(self) -> int:
        return sum(len(group) * self._alphabet(group) for group in self._groups)

    def units(self, bias: np.ndarray) -> AbstractPlainUnits:
        padded = np.full(self.width, IMPOSSIBLE)
        padded[self._entries] = bias[self._entries]
        ends = np.cumsum([len(group) * self._alphabet(group) for group in self._groups])
        pieces = zip(np.split(padded, ends[:-1]), self._groups, strict=True)
        return SideBySide(tuple(Categorical(own, self._alphabet(group)) for own, group in pieces))

    def check(self, rows: Rows) -> None:
        _ = rows.extent  # any finite number has a nearest level

    def check_condition(self, row: Rows) -> None:
        self.check(row)
        for column in np.flatnonzero(row[:][0] == row[:][0]).tolist():
            value, own = row[:][0, column], Bins(*self.bins[:, column, : self.sizes[column]])
            if self.coded[column]:
                continue
            if self.exact[column] and value not in own.low:
                allowed = "one of " + ", ".join(f"{each:.10g}" for each in own.low)
            elif not own.low[0] <= value <= own.high[-1] or (self.step[column] == 1 and value % 1):
                kind = "a whole number" if self.step[column] == 1 else "a number"
                allowed = f"{kind} from {own.low[0]:.10g} to {own.high[-1]:.10g}"
            else:
                continue
            raise ValueError(
                f"given has {value:.10g} for {row.name(column)}; it must be {allowed}."
            )

    def encode(self, block: np.ndarray, out: NDArray[np.float32] | None = None) -> Any:
        return super().encode(self._levels(block)[:, self._order], out)

    def encode_finely(self, block: np.ndarray, out: NDArray[np.float32] | None = None) -> Any:
        levels = self._levels(block).astype(np.float32)
        for column in np.flatnonzero(~self.coded & (self.sizes > 1)).tolist():
            low, high, means, _ = self.bins[:, column, : self.sizes[column]]
            knots = np.concatenate([low[:1], means[1:-1], high[-1:]])
            levels[:, column] = np.interp(block[:, column], knots, np.arange(len(knots)))
        return super().encode(levels[:, self._order], out)

    def log_density(self, block: np.ndarray) -> Any:
        """A value that no level holds has half a row's share, which thins out with its distance."""
        levels, rare = self._levels(block), np.log(0.5 / self.n_rows)
        low, high, _, share = self._bins_at(levels)
        width = np.maximum(high - low + self.step, _SPIKE * self.spread)
        slack = np.where(self.exact, 1e-6 * self.spread, (width - high + low) / 2)
        beyond = np.maximum(low - block, block - high) - slack
        within = np.where(self.exact, 0, -np.log(width))
        scale = np.maximum(high - low, self.spread / 4)
        tail = np.where(self.exact, 0, -np.log(scale)) - 2 * np.log1p(beyond.clip(0) / scale)
        numbers = np.where(beyond > 0, np.minimum(rare - np.log(share) + tail, within), within)
        labels = np.where(block == UNSEEN, rare, 0)
        return np.where(self.coded, labels, np.where(levels == levels, numbers, 0)).sum(1)

    def extremity(self, block: np.ndarray) -> Any:
        """Also blurs the spikes, whose density would hide whatever else is odd in a row."""
        low, high, _, share = self.bins
        step, spread, exact = (each[:, None] for each in (self.step, self.spread, self.exact))
        width = np.where(exact, 1, np.maximum(high - low + step, _SPIKE * spread))
        below = np.nancumsum(share, axis=1)
        extra = np.log(np.where(exact, 1, np.maximum(_BLUR * spread / width, 1)))
        extra -= np.log(np.minimum(below, 1 - below + share))
        typical = np.nansum(share * (extra + np.log(width / share)), axis=1)
        levels = self._levels(block)
        own = extra[
            np.arange(self.n_columns), np.where(self.ordered, np.nan_to_num(levels), 0).astype(int)
        ]
        return np.where(self.ordered, np.where(levels == levels, own, typical), 0).sum(1)

    def decode(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        levels = values[:, np.argsort(self._order)]
        low, high, _, _ = self._bins_at(levels)
        drawn = low - self.step / 2 + rng.random(levels.shape) * (high - low + self.step)
        return np.where(self.coded, levels, self._rounded(np.clip(drawn, low, high), low == high))

    def expected(self, means: np.ndarray) -> np.ndarray:
        out = self.blank.values(means)[:, np.argsort(self._order)].astype(np.float64)
        for column in np.flatnonzero(~self.coded).tolist():
            shares = self.probabilities(means, column).astype(np.float64)
            out[:, column] = shares @ self.bins[2, column, : self.sizes[column]] / shares.sum(1)
        return out

    def guess(self, means: np.ndarray) -> np.ndarray:
        expected = self.expected(means)
        nearest = self._bins_at(self._levels(expected)).low
        lowest, highest = self.bins[0, :, 0], np.fmax.reduce(self.bins[1], axis=1)
        rounded = np.clip(self._rounded(expected, False), lowest, highest)
        return np.where(self.coded, expected, np.where(self.exact, nearest, rounded))

    def outcomes(self, column: int) -> np.ndarray | None:
        if self.coded[column]:
            return np.arange(self.sizes[column])
        return self.bins[0, column, : self.sizes[column]] if self.exact[column] else None

    def probabilities(self, means: np.ndarray, column: int) -> np.ndarray:
        return means[:, self._entries_by_column[column]]

    def moments(self, rows: Rows, weights: Weights = None) -> Moments:
        shares = frequencies(self, rows, weights, int(self.sizes.max()))[np.argsort(self._order)]
        mean = np.zeros(self.width)
        mean[self._entries] = shares[np.arange(self.sizes.max()) < self.sizes[:, None]]
        return Moments(mean, 0 * mean, len(rows))

    def missing(self, rows: Rows) -> float:
        return sum(int(self.gaps(block).sum()) for _, block in rows.blocks()) / rows.matrix.size

    def gaps(self, block: np.ndarray) -> np.ndarray:
        return np.isnan(block) | ((block == UNSEEN) & self.coded)

    def basis(self, moments: Moments) -> SiteBases:
        blocks = []
        for group in self._groups:
            block = np.tile(np.eye(self._alphabet(group)), (len(group), 1, 1))
            for site, column in enumerate(group):
                if self.ordered[column] and (size := self.sizes[column]) > 2:
                    low, high, mean, share = self.bins[:, column, :size]
                    block[site, :size, :size] = smooth_basis(mean, share, low == high)
            blocks.append(block if self.ordered[group].any() else None)
        widths = tuple(len(group) * self._alphabet(group) for group in self._groups)
        return SiteBases(tuple(blocks), widths)

    def published(self, weights: np.ndarray, visible: Any, hidden_bias: np.ndarray) -> Published:
        """With the levels of the first column, then those of the second, and so on."""
        return Published(weights[:, self._entries], visible.bias[self._entries], hidden_bias)

    def internal(self, published: Published) -> tuple[np.ndarray, AbstractPlainUnits, np.ndarray]:
        padded = np.zeros((len(published.components) + 1, self.width))
        padded[:, self._entries] = np.vstack(published[:2])
        return padded[:-1], self.units(padded[-1]), published.intercept_hidden

    def _levels(self, block: np.ndarray) -> np.ndarray:
        """The nearest level to each number, or NaN if it is missing or an unseen label."""
        levels = np.zeros(block.shape, np.int8)
        for edges in (self.bins[1, :, :-1] / 2 + self.bins[0, :, 1:] / 2).T:
            levels += block > edges
        codes = np.where(block == UNSEEN, np.nan, block)
        return np.where(self.coded | (block != block), codes, levels)

    def _bins_at(self, levels: np.ndarray) -> Bins:
        which = np.where(self.coded, 0, np.nan_to_num(levels)).astype(np.int64)
        return Bins(*self.bins[:, np.arange(self.n_columns), which])

    def _rounded(self, numbers: np.ndarray, spared: Any) -> np.ndarray:
        per_unit = np.round(1 / np.where(self.step, self.step, 1))
        return np.where(spared | (self.step == 0), numbers, np.round(numbers * per_unit) / per_unit)

    def _alphabet(self, group: Indices) -> int:
        return max(int(self.sizes[group].max()), 2)

    @cached_property
    def _groups(self) -> list[Indices]:
        classes = np.searchsorted(_SIZE_CLASSES, self.sizes)
        return [np.flatnonzero(classes == each) for each in np.unique(classes)]

    @cached_property
    def _order(self) -> Indices:
        """The column at each site."""
        return np.concatenate(self._groups)

    @cached_property
    def _entries_by_column(self) -> list[Indices]:
        """Where the levels lie in a state."""
        entries, start = {}, 0
        for group in self._groups:
            for site, column in enumerate(group):
                entries[column] = start + site + len(group) * np.arange(self.sizes[column])
            start += len(group) * self._alphabet(group)
        return [entries[column] for column in range(self.n_columns)]

    @cached_property
    def _entries(self) -> Indices:
        return np.concatenate(self._entries_by_column)
