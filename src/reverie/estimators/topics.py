"""Axes along which texts differ in topic, from tf-idf and the graph of texts that are alike."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize

from reverie.estimators.layers import whitening

_N_LATENT = 256
_N_DIFFUSED = 64
_MOST_LINKS = 20
_N_STEPS = 6
_RIDGE = 4.0
_CHUNK_CELLS = 1 << 23


def rarity_of(counts: Any) -> np.ndarray:
    """Each word's inverse document frequency."""
    n_texts = np.asarray((counts > 0).sum(0)).ravel()
    return (1 + np.log((1 + counts.shape[0]) / (1 + n_texts))).astype(np.float32)


def tf_idf(counts: Any, rarity: np.ndarray) -> Any:
    weighted = scipy.sparse.csr_array(counts, dtype=np.float32, copy=True)
    weighted.eliminate_zeros()
    weighted.data = (1 + np.log(weighted.data)) * rarity[weighted.indices]
    return normalize(weighted)


def topic_axes(weighted: Any, detail: float, rng: np.random.Generator) -> np.ndarray:
    """Axes of broad topics, and of latent semantic analysis for a share ``detail`` of the variance.

    Nothing is centred, so that a short query keeps its direction.
    """
    parts = []
    for share, axes_of in ((1 - detail, _broad), (detail, _latent)):
        if share:
            axes = axes_of(weighted, rng)
            parts.append(axes * share**0.5 / max(np.linalg.norm(weighted @ axes.T), 1e-9))
    return np.vstack(parts) * weighted.shape[0] ** 0.5


def _latent(weighted: Any, rng: np.random.Generator) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    n_axes, seed = min(_N_LATENT, *weighted.shape), rng.integers(1 << 31)
    _, strengths, axes = randomized_svd(weighted, n_axes, n_iter=3, random_state=seed)
    return axes[strengths >= 1e-4 * strengths[0]]


def _broad(weighted: Any, rng: np.random.Generator) -> np.ndarray:
    """In two rounds, of which the second prefers links within the topics of the first."""
    first = _diffused(weighted, _links(weighted, np.zeros((weighted.shape[0], 1), np.float32)), rng)
    return _diffused(weighted, _links(weighted, normalize(weighted @ first.T)), rng)


def _diffused(weighted: Any, links: Any, rng: np.random.Generator) -> np.ndarray:
    """Axes that predict a diffusion map: noise, once it has spread along the links between texts.

    Two texts on one topic may share few words, but many short paths join them.
    """
    from sklearn.linear_model import ridge_regression

    scale = scipy.sparse.diags_array((links.sum(1) + 1e-9) ** -0.5)
    step, spread = scale @ links @ scale, rng.standard_normal((weighted.shape[0], 256), np.float32)
    for _ in range(_N_STEPS):
        spread = step @ spread
    onto = whitening(spread := normalize(spread), _N_DIFFUSED, 0)
    places = (spread - onto.offset) @ onto.weights.T
    return np.atleast_2d(ridge_regression(weighted, places, _RIDGE, solver="sparse_cg", tol=1e-2))


def _links(weighted: Any, places: np.ndarray) -> Any:
    """Between each text and the few that are most like it, itself among them."""
    n_texts, across, parts = weighted.shape[0], weighted.T.tocsr(), []
    k, size = int(np.clip(n_texts**0.5 / 2, 1, _MOST_LINKS)), max(_CHUNK_CELLS // n_texts, 1)
    for start in range(0, n_texts, size):
        likeness = (weighted[start : start + size] @ across).toarray()
        likeness *= np.square(1 + places[start : start + size] @ places.T)
        nearest = np.argpartition(likeness, -k, axis=1)[:, -k:]
        linked = (np.take_along_axis(likeness, nearest, 1) > 0).astype(np.float32)
        entries = linked.ravel(), nearest.ravel(), np.arange(0, nearest.size + 1, k)
        parts.append(scipy.sparse.csr_array(entries, likeness.shape))
    return (links := scipy.sparse.vstack(parts)) + links.T
