"""What a convolutional stack gives as a distribution: samples, completions and a likelihood."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from reverie.encoding.rows import Rows
from reverie.estimators.base import Estimator, RandomState, check_count
from reverie.estimators.blocks import map_blocks
from reverie.estimators.cdbn_maps import CELLS, Pixels, filled
from reverie.estimators.rbm_parameters import single
from reverie.forms.sheets import Layout, Sheets
from reverie.keys import Seed
from reverie.likelihood.bounds import LogPartition
from reverie.likelihood.estimate import log_partition
from reverie.models.convolutional import ConvolutionalRBM, Pair
from reverie.models.convolutional_stack import generate, laid
from reverie.sampling.atlas import Atlas
from reverie.sampling.energy import BlockEnergy

MAX_DETECTORS = 1 << 26  # over an item that is drawn or completed
MAX_ANNEALED = 1 << 16
N_PASSES = 8  # more only make a completion surer of itself


class ImageModel(Estimator):
    """A fitted stack of convolutional RBMs, as a distribution over images or sequences."""

    _layout: Layout
    _pixels: Pixels
    _layers: list[ConvolutionalRBM]
    _log_z: LogPartition | None

    def sample(
        self,
        n_samples: int = 1,
        *,
        length: int | None = None,
        n_steps: int = 200,
        random_state: RandomState = None,
    ) -> np.ndarray:
        """New items in the data's own units, each after so many Gibbs sweeps in the top layer.

        Sequences have the given ``length``, or else the median one of training.
        """
        check_is_fitted(self)
        for name, count in {"n_samples": n_samples, "length": length, "n_steps": n_steps}.items():
            check_count(count, name, 1)
        if length and self._layout.n_axes == 2:
            raise ValueError("Only sequences take a length.")
        shape = length or self._shape[0], self._shape[1]
        return self._layout.new(self._drawn(n_samples, shape, n_steps, self._seed(random_state)))

    def impute(self, X: Any, *, n_steps: int = N_PASSES) -> Any:
        """A copy of ``X`` with each NaN filled, by so many passes of mean field in all layers."""
        return self.complete(X, False, n_steps=n_steps)

    def complete(self, X: Any, missing: ArrayLike, *, n_steps: int = N_PASSES) -> Any:
        """As `impute`, but the pixels marked ``missing`` are filled too, whatever they hold.

        The mask is for one item or for each, and may lack the axis of channels.
        """
        check_is_fitted(self)
        check_count(n_steps, "n_steps", 0)
        sheets = self._layout.sheets(X)
        lines = sheets.lines.astype(np.result_type(sheets.lines, np.float32))
        sheets = replace(sheets, lines=lines)
        if missing is not False:
            sheets.images[self._mask(sheets, missing)] = np.nan
        return self._layout.like(X, self._filled(sheets, n_steps))

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """The log-likelihood of each item under a model of one layer, in the data's own units."""
        layer, sheets = self._only_layer(), self._whole(X)
        if (sheets.heights != layer.shape[0]).any():
            raise ValueError(f"A likelihood needs sequences of {layer.shape[0]} frames.")
        energy, scores = layer.plain(), np.empty(len(sheets))
        for span, part in sheets.parts(CELLS // sheets.lines[0].size):
            rows = Rows(self._pixels.encode(part.images).reshape(len(part), -1))
            options: Any = {"width": layer.width, "short_cut": False}
            free = map_blocks(BlockEnergy.free_energy, energy, rows, **options)
            scores[span] = self._pixels.log_rest(part.images) - free
        return scores - (self._log_z or self.log_partition()).value

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def log_partition(
        self,
        method: Literal["auto", "exact", "ais"] = "auto",
        *,
        n_chains: int | None = None,
        n_temperatures: int | None = None,
    ) -> LogPartition:
        """Log Z of a model of one layer, as for an `RBM`. The scores use the last one found."""
        layer = self._only_layer()
        if method not in ("auto", "exact", "ais"):
            raise ValueError(f"method must be auto, exact or ais, not {method!r}.")
        check_count(n_chains, "n_chains", 2)
        check_count(n_temperatures, "n_temperatures", 1)
        if self._log_z is None or (method, n_chains, n_temperatures) != ("auto", None, None):
            unknown = np.empty((0, layer.n_detectors), np.float32)
            path, atlas = single(layer.path()), Atlas(unknown, unknown)
            seed = self._own_seed, 52
            self._log_z = log_partition(seed, path, atlas, method, n_chains, n_temperatures, CELLS)
        return self._log_z

    def _drawn(self, n_samples: int, shape: Pair, n_steps: int, seed: Seed) -> np.ndarray:
        layers = self._laid((max(shape[0], self._least_height), shape[1]))
        width = max(sum(each.width for each in layers), CELLS // 20)  # few are drawn in vain
        options: Any = {"width": width, "seed": seed, "short_cut": False}
        rows = Rows(np.zeros((n_samples, 1)))
        states = map_blocks(generate, layers, rows, np.array(n_steps, np.int32), **options)
        images = states.reshape(n_samples, *layers[0].shape, -1)[:, : shape[0]]
        return self._pixels.decode(images, np.random.default_rng(seed))

    def _filled(self, sheets: Sheets, n_steps: int) -> Sheets:
        """The same sheets, with their gaps filled in place."""
        # Further missing frames bring sequences to a few lengths, since each one is compiled.
        heights = sheets.heights
        if self._layout.n_axes == 1 and (sheets.ragged or heights[0] < self._least_height):
            heights = 1 << np.ceil(np.log2(heights.clip(self._least_height))).astype(int)
        items = sheets.split()
        gapped = np.array([np.isnan(each).any() for each in items])
        for height in np.unique(heights[gapped]).tolist():
            layers = self._laid((height, sheets.lines.shape[1]))
            which = np.flatnonzero(gapped & (heights == height))
            for part in np.array_split(which, -(-len(which) // max(CELLS // layers[0].width, 16))):
                images = np.full((len(part), height, *sheets.lines.shape[1:]), np.nan)
                for image, at in zip(images, part, strict=True):
                    image[: len(items[at])] = items[at]
                guesses = filled(layers, self._pixels, images, n_steps)
                for guess, at in zip(guesses, part, strict=True):
                    np.copyto(items[at], guess[: len(items[at])], where=np.isnan(items[at]))
        return sheets

    @property
    def _shape(self) -> Pair:
        return self._layout.shape[0], self._layout.shape[1]

    @property
    def _least_height(self) -> int:
        """That gives the top layer a detector."""
        height = 1
        for layer in reversed(self._layers):
            height = (height - 1) * layer.pool[0] + len(layer.weights)
        return height

    def _whole(self, X: Any) -> Sheets:
        check_is_fitted(self)
        sheets = self._layout.sheets(X)
        sheets.refuse(np.isnan, "fill the gaps with impute first")
        return sheets

    def _laid(self, shape: Pair) -> list[ConvolutionalRBM]:
        layers = laid(self._layers, shape)
        if (count := sum(each.n_detectors for each in layers)) > MAX_DETECTORS:
            raise ValueError(
                f"An item of this size has {count:,} detectors, and the limit for drawing or "
                f"completing one is {MAX_DETECTORS:,}. Use smaller ones."
            )
        return layers

    def _mask(self, sheets: Sheets, missing: ArrayLike) -> np.ndarray:
        if sheets.ragged:
            raise ValueError("Mark the gaps of ragged sequences with NaN, and call impute.")
        mask, (n_items, *shape) = np.asarray(missing), sheets.images.shape
        places = tuple(shape[: self._layout.n_axes])
        for own in ((*places, shape[2]), places, (math.prod(shape),)):
            if mask.dtype == bool and mask.shape in (own, (n_items, *own)):
                mask = mask.reshape(-1, *shape[:2], math.prod(own) // math.prod(places))
                return np.broadcast_to(mask, sheets.images.shape)
        raise ValueError(
            f"missing must be True or False at each place of {places}, for one item or for each, "
            f"but it is {mask.dtype} of shape {mask.shape}."
        )

    def _only_layer(self) -> ConvolutionalRBM:
        check_is_fitted(self)
        if len(self._layers) > 1 or self._layout.ragged:
            raise ValueError(
                "Only a model of one layer, for items of one size, has a likelihood. "
                "Give n_filters as one number."
            )
        if (layer := self._layers[0].on(self._shape)).n_detectors > MAX_ANNEALED:
            raise ValueError(
                f"The model has {layer.n_detectors:,} detectors, and the limit for a likelihood is "
                f"{MAX_ANNEALED:,}. Train it on patches."
            )
        return layer
