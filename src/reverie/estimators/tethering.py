"""Finding the typical histories of each style, and whether long runs need to be held to them."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from reverie.estimators.autoregression import Histories, damped
from reverie.estimators.rbm_parameters import single
from reverie.estimators.series_model import SeriesModel
from reverie.estimators.timeline import Timeline
from reverie.keys import Seed
from reverie.models.generation import Tether
from reverie.models.temporal import Past

_MOST_CLUSTERED = 10_000
_FEWEST_MEMBERS = 5  # so that no prototype is a copy of the data
_DAMPING = 0.8
_N_TRIALS, _TRIAL_FRAMES = 4, 300
_STRAYING = 1.25
_TRENDING = 0.8  # a correlation with time
_UNBOUNDED = 1e18


def tether_for(
    past: Past, histories: Histories, styles: np.ndarray, rng: np.random.Generator
) -> Tether:
    from sklearn.cluster import KMeans

    timeline, axes = histories.timeline, histories.spectrum[1][: len(past.axes)]
    prototypes, slack, weights = [], [], _weights(past, histories)
    for members in styles[timeline.owners[histories.rows]].T:
        rows = rng.permutation(histories.rows[members > 0])[:_MOST_CLUSTERED]
        places = (timeline.windows(rows)[:, : histories.size] - past.centre) @ axes.T
        n_clusters = max(len(rows) // 100, min(len(rows) // 15, 24), 1)
        clusters = KMeans(n_clusters, n_init=1, max_iter=15, random_state=rng.integers(1 << 31))
        with warnings.catch_warnings(action="ignore"):  # of fewer distinct histories than that
            distances = clusters.fit_transform(single(places * weights))
        sizes = np.bincount(clusters.labels_, minlength=n_clusters)
        kept = sizes >= min(_FEWEST_MEMBERS, int(sizes.max()))
        prototypes.append(clusters.cluster_centers_[kept] / weights)
        slack.append(np.quantile(distances[:, kept].min(1), [0.5, 0.999]))
    shape = max(map(len, prototypes)), len(axes)
    pull = np.zeros((timeline.values.shape[1], histories.size))
    if past.predictor is not None:
        pull = damped(np.asarray(past.predictor), _DAMPING) - past.predictor
    padded = np.array([np.resize(each, shape) for each in prototypes])
    usual, furthest = np.transpose(slack) + _UNBOUNDED * _has_trend(histories)
    return single(Tether(axes, weights, padded, usual, furthest, pull))


def _weights(past: Past, histories: Histories) -> np.ndarray:
    """The share of each axis's variance that is not fresh noise, which would swamp a distance."""
    variances, axes = (each[: len(past.axes)] for each in histories.spectrum)
    if past.colourer is None:
        return np.ones(len(axes))
    noise = np.square(axes.reshape(len(axes), -1, len(past.colourer)) @ past.colourer).sum((1, 2))
    return (1 - noise / (variances + 1e-12)).clip(0.1)


def _distances(tether: Tether, centred: np.ndarray, style: int) -> np.ndarray:
    """Of some histories, from the nearest prototype."""
    places = centred @ tether.axes.T
    return cdist(places * tether.weights, tether.prototypes[style] * tether.weights).min(1)


def _has_trend(histories: Histories) -> bool:
    """Such a series is meant to leave its past behind."""
    timeline, rows = histories.timeline, histories.rows
    level = timeline.values[rows] @ histories.spectrum[1][0, -timeline.values.shape[1] :]
    owners = np.unique(timeline.owners[rows], return_inverse=True)[1]
    x, y = (e - (np.bincount(owners, e) / np.bincount(owners))[owners] for e in (level, rows))
    return bool(abs(x @ y) > _TRENDING * np.linalg.norm(x) * np.linalg.norm(y))


def loosened(tether: Tether, centred: np.ndarray, style: np.ndarray) -> Tether:
    """One that acts only beyond where the data, and a run's first history, have been."""
    distances = [_distances(tether, centred[None], at)[0] for at in range(len(style))]
    reach = single(np.maximum(tether.reach, 2 * (style @ distances)))
    return replace(tether, slack=reach, reach=reach)


def strays(seed: Seed, model: SeriesModel) -> bool:
    """Whether free runs in some style end further from its prototypes than the data lie."""
    tether, past, free = model.tether, model.stack[0].past, replace(model, tether=None)
    if tether is None or past.predictor is None:
        return False
    for at, style in enumerate(np.eye(len(tether.slack))):
        runs, styles = [], np.tile(style, (_TRIAL_FRAMES, 1))
        for trial in range(_N_TRIALS):
            start = Timeline.of([model.opening((*seed, trial, 0), style)], model.order)
            runs.append(np.concatenate(list(free.paths((*seed, trial, 1), start, styles, 1)))[:, 0])
        timeline = Timeline.of(runs, model.order)
        centred = timeline.windows(timeline.whole)[:, : len(past.centre)] - past.centre
        if not np.median(_distances(tether, centred, at)) <= _STRAYING * tether.slack[at]:
            return True
    return False
