"""The linear part of a model of series, in closed form."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from reverie.estimators.rbm_parameters import single
from reverie.estimators.timeline import Timeline
from reverie.models.temporal import Past
from reverie.training.batches import Indices

_N_FOLDS = 4
_RIDGES = np.logspace(-6, 2, 17)
_CHUNK_CELLS = 1 << 22
_FAINTEST = 1e-5  # the least variance along an axis of the context
_MOST_AXES = 128
_LARGEST_ROOT = 0.99999
_MOST_EXACT_ROOTS = 1000


@dataclass
class Histories:
    """The second moments of some windows of a timeline."""

    timeline: Timeline
    rows: Indices

    @cached_property
    def mean(self) -> NDArray[np.float64]:
        lags = range(self.timeline.order, -1, -1)
        return np.concatenate([self.timeline.values[self.rows - n].mean(0, "f8") for n in lags])

    @cached_property
    def folds(self) -> Indices:
        return self.timeline.stretches(self.rows) % _N_FOLDS

    @cached_property
    def grams(self) -> NDArray[np.float64]:
        """Of each fold's centred windows, with a one after them."""
        grams = np.zeros((_N_FOLDS, len(self.mean) + 1, len(self.mean) + 1))
        for fold, _, windows in self.chunks():
            windows = np.column_stack([windows, np.ones(len(windows))])
            grams[fold] += windows.T @ windows
        return grams

    @property
    def size(self) -> int:
        return self.timeline.order * self.timeline.values.shape[1]

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """The variances of the histories along their principal axes, from the largest; the axes."""
        total = self.grams.sum(0)[: self.size, : self.size]
        variances, axes = np.linalg.eigh(total / len(self.rows))
        return np.maximum(variances[::-1], 0), axes.T[::-1]

    def past(self) -> Past:
        """Without an autoregression."""
        variances, axes = self.spectrum
        kept = max(int(np.count_nonzero(variances[:_MOST_AXES] > _FAINTEST)), 1)
        deviations = variances.clip(_FAINTEST)[:kept, None] ** 0.5
        return single(Past(self.mean[: self.size], axes[:kept] / deviations))

    def chunks(self) -> Iterator[tuple[int, Indices, np.ndarray]]:
        """A fold, some places among the rows, and their centred windows."""
        for fold in range(_N_FOLDS):
            places = np.flatnonzero(self.folds == fold)
            for some in np.array_split(places, 1 + len(places) * self.size // _CHUNK_CELLS):
                yield fold, some, self.timeline.windows(self.rows[some]) - self.mean


class Autoregression:
    """Ridge regression of each frame on its history, made stable.

    The ridge and the residuals come from cross-validation. Those in sample would be too small, and
    so would every interval.
    """

    def __init__(self, histories: Histories, least_variance: np.ndarray) -> None:
        self.histories, size = histories, histories.size
        grams, n_rows = histories.grams, len(histories.rows)
        others = [_Regression(grams.sum(0) - own, size) for own in grams]

        errors = sum(each.errors(own) for each, own in zip(others, grams, strict=True)) / n_rows
        ridge = _RIDGES[np.log(np.maximum(errors, least_variance)).sum(1).argmin()]
        self._residuals = [each.residual(ridge) for each in others]
        self.predictor = _stable(-_Regression(grams.sum(0), size).residual(ridge)[:, :size])
        misses = np.array(self._residuals)
        covariance = (misses @ grams @ misses.mT).sum(0) / n_rows
        own = covariance.diagonal()
        doubt = min(len(own) / n_rows, 1)  # in the correlations
        floor = np.maximum(doubt * own, least_variance - (1 - doubt) * own)
        variances, axes = np.linalg.eigh((1 - doubt) * covariance + np.diag(floor))
        variances = np.maximum(variances, least_variance.min())
        self.whitener, self._colourer = (axes * variances**power @ axes.T for power in (-0.5, 0.5))
        variances, axes = histories.spectrum
        self.precision = axes.T / (variances + ridge + doubt / 100) @ axes  # of a first history

    def past(self) -> Past:
        plain, intercept = self.histories.past(), self.histories.mean[self.histories.size :]
        linear = self.predictor, intercept, self.whitener, self._colourer
        return single(Past(plain.centre, plain.axes, *linear))

    def innovations(self) -> NDArray[np.float32]:
        """Of the rows, each by a regression that has not seen it."""
        found = np.empty((len(self.histories.rows), len(self.whitener)), np.float32)
        for fold, places, windows in self.histories.chunks():
            residual = self.whitener @ self._residuals[fold]
            found[places] = windows @ residual[:, :-1].T + residual[:, -1]
        return found


class _Regression:
    """Of the last columns of a Gram matrix on its first ``size``, for any ridge."""

    def __init__(self, gram: np.ndarray, size: int) -> None:
        n_rows = max(gram[-1, -1], 1)
        self._mean = gram[-1, :-1] / n_rows
        covariance = gram[:-1, :-1] / n_rows - np.outer(self._mean, self._mean)
        variances, self._axes = np.linalg.eigh(covariance[:size, :size])
        self._variances, self._slopes = (
            np.maximum(variances, 0),
            covariance[size:, :size] @ self._axes,
        )

    def residual(self, ridge: float) -> np.ndarray:
        """The matrix that takes a window, with a one after it, to the error of its prediction."""
        weights = self._slopes / (self._variances + ridge) @ self._axes.T
        linear = np.hstack([-weights, np.eye(len(weights))])
        return np.column_stack([linear, -linear @ self._mean])

    def errors(self, gram: np.ndarray) -> np.ndarray:
        """The squared errors on other rows, for each ridge and channel."""
        return np.array([(miss @ gram * miss).sum(1) for miss in map(self.residual, _RIDGES)])


def damped(predictor: np.ndarray, factor: float) -> np.ndarray:
    """The autoregression whose every root is that of this one times the ``factor``."""
    n_channels, size = predictor.shape
    return predictor * np.repeat(factor ** np.arange(size // n_channels, 0, -1), n_channels)


def _stable(predictor: np.ndarray) -> np.ndarray:
    n_channels, size = predictor.shape
    companion = np.vstack([np.eye(size)[n_channels:], predictor])
    if size <= _MOST_EXACT_ROOTS:
        largest = abs(scipy.linalg.eigvals(companion)).max()
    else:  # the growth of a vector over 2,000 steps
        state, growth = np.random.default_rng(0).standard_normal((size,)), []
        for _ in range(4000):
            state = np.r_[state[n_channels:], predictor @ state]
            growth.append(np.linalg.norm(state) + 1e-300)
            state /= growth[-1]
        largest = np.exp(np.log(growth[2000:]).mean())
    return damped(predictor, _LARGEST_ROOT / max(largest, _LARGEST_ROOT))
