"""Descriptors: each row as a short unit vector, whose cosines tell which rows are alike."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.preprocessing import normalize

from reverie.encoding.base import Encoding
from reverie.encoding.counts import Counts
from reverie.encoding.rows import Rows
from reverie.estimators.blocks import map_blocks
from reverie.estimators.coder_fit import Job
from reverie.estimators.layers import (
    affine,
    after,
    export_layers,
    import_layers,
    whitening,
    zero_phase,
)
from reverie.estimators.rbm_parameters import single
from reverie.estimators.topics import rarity_of, tf_idf, topic_axes
from reverie.io.model_file import Arrays
from reverie.models.hashing import PATCH, Gist, patches, thumbnails
from reverie.models.network import Layer, embedded
from reverie.models.patches import FAINT, levelled
from reverie.training.batches import Batches

_N_AXES = 256
_N_FILTERS = 64
_MOST_PAIRED = 25_000
_MOST_NEIGHBOURS = 50


@dataclass(frozen=True)
class Descriptor:
    """Axes: of topics for words, and else the principal ones of patch features or of states."""

    encoding: Encoding
    axes: Layer
    rarity: np.ndarray | None = None  # of each word
    patches: Gist | None = None

    @classmethod
    def of(cls, job: Job, rows: Rows, detail: float) -> Self:
        """For words, ``detail`` is the weight of fine differences beside broad topics."""
        encoding, shape = job.data.outline.encoding, job.data.form.shape
        if isinstance(encoding, Counts):
            rarity = rarity_of(rows.matrix)
            axes = topic_axes(tf_idf(rows.matrix, rarity), detail, job.rng)
            return cls(encoding, single(affine(axes, 0 * rarity)), rarity)
        if encoding.kind not in ("bernoulli", "gaussian") or not is_image(shape):
            return cls(encoding, single(whitening(job.states, _N_AXES, 0)))
        features = _patch_features(job, shape)
        found = map_blocks(_call, features, Rows(job.survey), **_options(encoding))
        return cls(encoding, single(whitening(found, _N_AXES, 0.5)), None, features)

    def __call__(self, rows: Rows) -> np.ndarray:
        if self.rarity is not None:
            return normalize(tf_idf(rows.matrix, self.rarity) @ self.axes.weights.T)
        model = single(self.encoding.blank), self.patches, self.axes
        options: Any = _options(self.encoding) | {"encode": self.encoding.encode_finely}
        return normalize(map_blocks(_projected, model, rows, **options), copy=False)

    def export(self) -> Arrays:
        arrays = export_layers([self.axes], "axes")[1]
        if self.patches is not None:
            arrays |= export_layers([self.patches.filters], "filters")[1]
            arrays["contrast"] = np.array([self.patches.faint, self.patches.colour])
        return arrays if self.rarity is None else arrays | {"rarity": self.rarity}

    @classmethod
    def imported(cls, encoding: Encoding, shape: tuple[int, ...], arrays: Arrays) -> Self:
        features = None
        if "contrast" in arrays:
            (filters,) = import_layers(["linear"], arrays, "filters")
            faint, colour = arrays["contrast"]
            features = single(Gist(filters, faint, colour, shape))
        (axes,) = import_layers(["linear"], arrays, "axes")
        return cls(encoding, axes, arrays.get("rarity"), features)


def is_image(shape: tuple[int, ...]) -> bool:
    sides = sorted(shape)
    coloured = len(shape) == 3 and min(shape[0], shape[2]) <= 4
    return (len(shape) == 2 or coloured) and sides[-2] >= 3 * PATCH


def training_rows(job: Job) -> Rows:
    """As many as a search for neighbours can afford, in proportion to their weights."""
    batches = job.batches()
    return Rows(job.data.rows.matrix[batches.draw(0, min(batches.n_rows, _MOST_PAIRED))])


def neighbours(described: np.ndarray) -> np.ndarray:
    """The nearest rows to each, itself among them: half the square root of their number."""
    from sklearn.neighbors import NearestNeighbors

    k = int(np.clip(len(described) ** 0.5 / 2, 1, _MOST_NEIGHBOURS))
    search = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(described)
    return search.kneighbors(described, return_distance=False)


def paired(batches: Batches, nearest: np.ndarray) -> Batches:
    """Each row beside each of its neighbours."""
    k, width = nearest.shape[1], batches.n_columns

    def take(which: np.ndarray, out: np.ndarray) -> None:
        batches.take(which // k, out[:, :width])
        batches.take(nearest.ravel()[which], out[:, width:])

    return Batches(take, nearest.size, 2 * width, batches.batch_size, batches.seed)


def _patch_features(job: Job, shape: tuple[int, ...]) -> Gist:
    """With filters from k-means, on whitened patches and regardless of sign."""
    chosen = Rows(job.survey[:400])
    images, found = map_blocks(_cut, None, chosen, shape, **_options(job.data.outline.encoding))
    found = found.reshape(-1, found.shape[-1])
    faint = FAINT * found.var(1).mean() + 1e-12
    found = levelled(found, faint)
    white = zero_phase(found)
    found = np.float32((found - white.offset) @ white.weights.T)
    filters = normalize(job.rng.choice(found, _N_FILTERS))
    for _ in range(10):
        fits = found @ filters.T
        filters = normalize(filters + (fits * (abs(fits) == abs(fits).max(1)[:, None])).T @ found)
    colour = 0.25 / (images.std() + 1e-12)
    return single(Gist(after(affine(filters, 0 * white.bias), white), faint, colour, shape))


def _options(encoding: Encoding) -> dict[str, Any]:
    return {"width": 10 * encoding.width, "dtype": np.float32, "short_cut": False}


def _cut(_: None, values: Any, shape: tuple[int, ...]) -> Any:
    return (images := thumbnails(values, shape)), patches(images)


def _call(features: Gist, values: Any) -> Any:
    return features(values)


def _projected(model: Any, values: Any) -> Any:
    units, features, axes = model
    x = embedded(units, values) if features is None else features(values)
    return axes(x.__array_namespace__().where(x == x, x, axes.offset))
