"""Semantic hashing: short binary codes, which are close where rows are alike."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from reverie.encoding.kinds import Kind
from reverie.encoding.rows import Rows
from reverie.estimators.base import RandomState
from reverie.estimators.blocks import map_blocks
from reverie.estimators.coder import CODER_CONSTRAINTS, Coder
from reverie.estimators.coder_fit import Job
from reverie.estimators.codes import Codes, marked
from reverie.estimators.descriptors import Descriptor, neighbours, paired, training_rows
from reverie.estimators.layers import affine, glorot, quantiser
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import default_n_hidden
from reverie.estimators.stacking import Data
from reverie.estimators.unrolling import pretrained
from reverie.forms.kinds import form_of
from reverie.io.images import of_one_shape
from reverie.io.model_file import Arrays, Description
from reverie.models.autoencoder import Autoencoder, Reconstruction, through
from reverie.models.hashing import Neighbourly
from reverie.models.network import Layer
from reverie.training.batches import Batches, taking

MAX_BITS = 4096
_FEWEST_TEXTS, _FEWEST_ROWS = 1000, 50  # fewer teach a network only to tell them apart
_CHUNK_ROWS = 20_000


class SemanticHasher(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Coder):
    """Balanced binary codes of texts, counts, images or embeddings, to search by.

    Parameters
    ----------
    n_bits : int
        Length of a code, up to 4,096.
    method : {"neighbors", "autoencoder"}
        By default a small network learns to give neighbours like codes. The classic "autoencoder"
        unrolls RBMs and learns to reconstruct each row from its code, which retrieves worse.
    hidden_layer_sizes : tuple of int or "auto"
        Units in each layer below the code.
    visible : {"auto", "bernoulli", "spin", "categorical", "gaussian", "counts"} or dict
        Kind of the data, as for RBM.
    pretrain_iter : int or "auto"
        Epochs for each RBM of the "autoencoder".
    n_iter : int or "auto"
        Exact number of epochs, over the pairs of neighbours or the rows.
    learning_rate : float or "auto"
        Adam's rate at the start, from which it falls to zero.
    batch_size : int or "auto"
        Pairs or rows in an update.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training.
    verbose : bool or int
        Whether to show progress bars on standard error.

    Attributes
    ----------
    fingerprint_ : str
        The mark that its codes carry, by which an index refuses those of another model.
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value, among them "training_loss".
    n_iter_ : int
        Epochs begun.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CODER_CONSTRAINTS,
        "n_bits": [Interval(Integral, 1, MAX_BITS, closed="both")],
        "method": [StrOptions({"neighbors", "autoencoder"})],
    }
    _descriptor: Descriptor | None = None

    def __init__(
        self,
        n_bits: int = 32,
        *,
        method: Literal["neighbors", "autoencoder"] = "neighbors",
        hidden_layer_sizes: tuple[int, ...] | Literal["auto"] = "auto",
        visible: Literal["auto", Kind] | Mapping[Any, Any] = "auto",
        pretrain_iter: int | Literal["auto"] = "auto",
        n_iter: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.n_bits = n_bits
        self.method = method
        self.hidden_layer_sizes = hidden_layer_sizes
        self.visible = visible
        self.pretrain_iter = pretrain_iter
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def transform(self, X: Any) -> Codes:
        """The codes: a 0/1 array of bytes, with a column for each bit."""
        return self._codes(self._rows(X))

    def features(self, X: Any) -> NDArray[np.float32]:
        """The real numbers of which the bits are the signs. Compare them by their cosine."""
        return self._fields(self._rows(X))

    def _codes(self, rows: Rows) -> Codes:
        return marked(self._fields(rows, bits=True), self.fingerprint_)

    def _code_values(self, rows: Rows) -> np.ndarray:
        return self._fields(rows, bits=True).astype(np.float32)

    def _rows(self, X: Any, without: int | None = None) -> Rows:
        check_is_fitted(self)
        worded = self._form.kind == "text"
        if (worded and getattr(X, "ndim", 0) > 2) or (not worded and isinstance(X, str)):
            raise ValueError(f"This model takes {'texts, not images' if worded else 'no text'}.")
        X = [X] if isinstance(X, str) else X
        return super()._rows(X if self._image_shape is None else of_one_shape(X, self._image_shape))

    def _wordless(self, rows: Rows) -> np.ndarray:
        """Which texts have no known word."""
        return np.flatnonzero(rows.matrix.sum(1) == 0 if self.visible_ == "counts" else [])

    @property
    def _image_shape(self) -> tuple[int, ...] | None:
        shape = self.row_shape_
        return shape if len(shape) == 2 or shape[2:] in [(1,), (3,)] else None

    def _data(self, X: Any, sample_weight: ArrayLike | None, groups: Any) -> Data:
        # Rare words say the most of a topic, and sparse products make them cheap.
        form = form_of(X := of_one_shape(X), self.visible, rare_words=self.method == "neighbors")
        return Data.of(X, self.visible, sample_weight, groups, form)

    def _learn(self, job: Job) -> Autoencoder:
        rows = training_rows(job)
        if self.method == "autoencoder":
            self._model = _classic(job)
            fields = self._fields(rows)
        else:
            # A short code of a text has room only for its broad topic, which a warm loss favours.
            detail = np.clip(np.log2(self.n_bits / 32) / 6, 0, 0.5)
            temperature = 1 - 1.4 * detail if self.visible_ == "shares" else 0.2
            self._descriptor = Descriptor.of(job, rows, detail)
            self._model = _neighbourly(job, described := self._descriptor(rows), temperature)
            fields = self._above(described)
        *lower, top = self._model.encoder
        balanced = (*lower, replace(top, bias=top.bias - _middle(fields)))
        self._model = single(replace(self._model, encoder=balanced))
        if self.method == "autoencoder":
            return self._model
        bits = (fields > _middle(fields)).astype(np.float32)
        return job.linear(list(balanced), bits[: len(job.states)])  # the survey's rows come first

    def _fields(self, rows: Rows, bits: bool = False) -> Any:
        n_bits = len(self._model.encoder[-1].bias)
        out = np.empty((len(rows), n_bits), np.uint8 if bits else np.float32)
        for start in range(0, len(rows), _CHUNK_ROWS):
            chunk = Rows(rows.matrix[start : start + _CHUNK_ROWS])
            if self._descriptor is None:
                found = self._apply(Autoencoder.features, chunk, dtype=np.float32, short_cut=False)
            else:
                found = self._above(self._descriptor(chunk))
            out[start : start + _CHUNK_ROWS] = found > 0 if bits else found
        return out

    def _above(self, described: np.ndarray) -> NDArray[np.float32]:
        options: Any = {"width": 10_000, "dtype": np.float32, "short_cut": False}
        fields = map_blocks(through, self._model.encoder, Rows(described), **options)
        # A text with no known word is like no other, so it gets a code that is arbitrary but fixed.
        arbitrary = hashlib.shake_128().digest(fields.shape[1])
        fields[~described.any(1)] = np.frombuffer(arbitrary, np.uint8) / 128 - 0.99
        return fields

    def _adopt(self, model: Autoencoder, history: dict[str, np.ndarray]) -> None:
        super()._adopt(model, history)
        parts = (part for each in self._model.encoder for part in (each.weights, each.bias))
        self.fingerprint_ = hashlib.sha256(b"".join(e.tobytes() for e in parts)).hexdigest()[:16]
        self._n_features_out = len(model.encoder[-1].bias)

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = super()._export()
        own = self._descriptor.export() if self._descriptor else {}
        return state | {"described": bool(own)}, arrays | own

    def _import(self, state: Description, arrays: Arrays) -> None:
        super()._import(state, arrays)
        if state["described"]:
            self._descriptor = Descriptor.imported(self._encoding, self.row_shape_, arrays)

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {"Bits": self._n_features_out, "Fingerprint": self.fingerprint_}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def _sizes(job: Job, default: tuple[int, ...]) -> tuple[int, ...]:
    wanted = job.estimator.hidden_layer_sizes
    return (
        *job.data.sizes(default if isinstance(wanted, str) else wanted, ()),
        job.estimator.n_bits,
    )


def _neighbourly(job: Job, described: np.ndarray, temperature: float) -> Autoencoder:
    (n_rows, width), settings = described.shape, job.estimator
    units, wishes = job.data.outline.encoding.blank, (settings.n_iter, settings.hidden_layer_sizes)
    fewest = _FEWEST_TEXTS if settings.visible_ == "shares" else _FEWEST_ROWS
    if n_rows < fewest and all(isinstance(each, str) for each in wishes):
        return single(Autoencoder(units, (quantiser(described, settings.n_bits, job.rng),), ()))
    offset = described.mean(0)
    scale = 1 / max(float(described.var(0).mean()) ** 0.5, 1e-3)
    sizes = (width, *_sizes(job, (max(512, settings.n_bits),)))
    layers: list[Layer] = [
        affine(glorot(job.rng, size, below, 1), np.zeros(below), "relu")
        for below, size in pairwise(sizes)
    ]
    layers[-1] = replace(layers[-1], activation="linear")
    own = job.batches(256)
    batches = Batches(taking((described - offset) * scale), n_rows, width, own.batch_size, own.seed)
    model = Autoencoder(units, tuple(layers), ())
    loss = Neighbourly(single(temperature), single(0.15 * min(width / 64, 1)))
    n_steps = np.clip(20 * n_rows**0.5, 100, 3000)
    pairs = paired(batches, neighbours(described))
    model = job.trained(model, loss, pairs, 3e-3, settings.n_iter, n_steps=n_steps)
    first, *rest = model.encoder
    return replace(
        model, encoder=(replace(first, weights=first.weights * scale, offset=offset), *rest)
    )


def _classic(job: Job) -> Autoencoder:
    """Noise forces the codes of words to saturate; other codes are rounded on the way forward."""
    settings, size = job.estimator, default_n_hidden(job.data.outline, True)
    size = max(size, 2 * settings.n_bits)
    model = pretrained(job, _sizes(job, (size, size)), settings.pretrain_iter, "bernoulli")
    words, even = job.data.outline.encoding.kind == "shares", single((0.5, 1.0))
    loss = Reconstruction(
        code_noise=single(4.0) if words else None, sparsity=even, rounded=not words
    )
    model = job.trained(model, loss, job.batches(200), job.rate(model), settings.n_iter, final=True)
    *lower, top = model.encoder
    return replace(model, encoder=(*lower, replace(top, activation="linear")))


def _middle(fields: np.ndarray) -> np.ndarray:
    """Between the two values at the middle of each column, where no training row lies."""
    ordered, half = np.sort(fields, axis=0), len(fields) // 2
    return (ordered[half - 1] + ordered[half]) / 2
