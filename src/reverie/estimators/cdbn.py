"""The convolutional deep belief net."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from reverie.encoding.spectrum import Ink, Whitening
from reverie.estimators.base import (
    AUTO,
    COUNT,
    RandomState,
    draw_seed,
    named,
    under,
)
from reverie.estimators.cdbn_fit import pixels_for, trained
from reverie.estimators.cdbn_maps import CELLS, Pixels, averaged, encoded, pooled
from reverie.estimators.cdbn_model import ImageModel
from reverie.estimators.descent import CONDITIONAL_CONSTRAINTS
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.stack import checked_depth
from reverie.estimators.stacking import Clock
from reverie.forms.arrays import Plain
from reverie.forms.sheets import Layout, Sheets
from reverie.io.model_file import Arrays, Description
from reverie.models.convolutional import ConvolutionalRBM
from reverie.models.convolutional_stack import laid, stimuli

MAX_VALUES = 1 << 27  # of one item
MAX_CHANNELS = 4096

Sizes = tuple[int, ...] | int | Literal["auto"]


class ConvolutionalDBN(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ImageModel):
    """A stack of convolutional RBMs with probabilistic max-pooling, for images or sequences.

    Parameters
    ----------
    n_filters : tuple of int or "auto"
        Filters in each layer. By default two layers, or one if the items are too small.
    filter_size : tuple of int, int or "auto"
        The side of a filter, in pixels or frames: for each layer, or one for all.
    pool_size : tuple of int, int or "auto"
        The side of a block of detectors, likewise. By default 2 for images and 3 for sequences.
    n_axes : {1, 2, "auto"}
        2 for images, and 1 for sequences of shape (frames, channels), such as spectrograms. By
        default 1 if the items differ in length, or are flat rows that make no square.
    n_regions : int, "auto" or None
        Features are each map's means in so many regions along an axis: by default 1 for sequences,
        and for images 4 in the first layer and 2 above. With None, an image's are not averaged.
    visible : {"auto", "bernoulli", "gaussian"}
        By default binary if the values crowd at two levels, as of ink on paper, and else whitened.
    sparsity : float or "auto"
        The share of detectors that should be on.
    method : {"auto", "cd", "pcd", "both"}
        Whether chains start at the data, persist, or half do each. By default both for Gaussian
        units, and pcd for binary ones.
    n_iter : int or "auto"
        Epochs for each layer. By default from 500 to 4,000 updates.
    learning_rate : float or "auto"
        RMSProp's rate at the start, from which it falls to zero.
    batch_size : int or "auto"
        Images in an update, or windows of large ones.
    weight_decay : float or "auto"
        Weight of the squared weights, for each place of a filter.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training.
    verbose : bool or int
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    filters_ : list of ndarray
        For each layer, the whitened pattern that each filter responds to: (filters, height, width)
        or (filters, frames), and then channels if the data have that axis.
    n_axes_ : int
    visible_ : str
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value, for the top layer.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CONDITIONAL_CONSTRAINTS,
        **{name: ["array-like", COUNT, AUTO] for name in ("n_filters", "filter_size", "pool_size")},
        "n_axes": [Interval(Integral, 1, 2, closed="both"), AUTO],
        "n_regions": [COUNT, AUTO, None],
        "sparsity": [Interval(Real, 0, 1, closed="neither"), AUTO],
        "method": [StrOptions({"auto", "cd", "pcd", "both"})],
    }

    def __init__(
        self,
        n_filters: Sizes = "auto",
        *,
        filter_size: Sizes = "auto",
        pool_size: Sizes = "auto",
        n_axes: int | Literal["auto"] = "auto",
        n_regions: int | Literal["auto"] | None = "auto",
        visible: Literal["auto", "bernoulli", "gaussian"] = "auto",
        sparsity: float | Literal["auto"] = "auto",
        method: Literal["auto", "cd", "pcd", "both"] = "auto",
        n_iter: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.n_filters = n_filters
        self.filter_size = filter_size
        self.pool_size = pool_size
        self.n_axes = n_axes
        self.n_regions = n_regions
        self.visible = visible
        self.sparsity = sparsity
        self.method = method
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.weight_decay = weight_decay
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from images of one size, or from sequences of any lengths."""
        self._validate_params()
        clock, layout = Clock(self.max_time), Layout.of(X, self.n_axes)
        if math.prod(layout.shape) > MAX_VALUES or layout.shape[2] > MAX_CHANNELS:
            raise ValueError(
                f"An item has shape {layout.form.shape}; the limits are {MAX_VALUES:,} values "
                f"and {MAX_CHANNELS:,} channels."
            )
        if layout.n_axes == 1 and self.n_regions is None:
            raise ValueError("Sequences need n_regions; feature_maps gives every step.")
        sheets, seed = layout.sheets(X), draw_seed(self.random_state)
        sheets.refuse(np.isnan, "train on whole items, and then impute")
        pixels = pixels_for(sheets, layout, self.visible)
        self._adopt(layout, pixels, *trained(self, sheets, layout, pixels, seed, clock))
        self._own_seed, self._n_draws = seed, 0
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """The means of every layer's pooling units, averaged in regions: a row for each item."""
        return self._features(X, slice(None))

    def layer_features(self, X: Any, layer: int) -> NDArray[np.float32]:
        """The columns of `transform` that belong to one layer, counted from 0."""
        depth = self._depth(layer)
        return self._features(X, slice(depth, depth + 1))

    def feature_maps(self, X: Any, layer: int = -1) -> np.ndarray | list[np.ndarray]:
        """The means of one layer's pooling units, at every place.

        Images give (images, height, width, filters), and sequences a list of (steps, filters).
        """
        parts = [maps[-1] for _, maps in self._maps(self._whole(X), self._depth(layer) + 1)]
        if self.n_axes_ == 1:
            return [each[:, 0] for part in parts for each in part.split()]
        return np.concatenate([part.images for part in parts])

    @property
    def filters_(self) -> list[np.ndarray]:
        check_is_fitted(self)
        n_layers, layout = len(self._layers), self._layout
        found = [self._pixels.colours(stimuli(self._layers[: n + 1])) for n in range(n_layers)]
        found = [each if len(layout.form.shape) > self.n_axes_ else each[..., 0] for each in found]
        return [each if self.n_axes_ == 2 else each[:, :, 0] for each in found]

    def _features(self, X: Any, chosen: slice) -> NDArray[np.float32]:
        sheets, grids = self._whole(X), self._grids()[chosen]
        width = sum(math.prod(grid) for grid in grids)
        out = np.empty((len(sheets), width), np.float32)
        for span, maps in self._maps(sheets, chosen.stop):
            parts = zip(maps[chosen], grids, strict=True)
            np.concatenate([averaged(e, *grid[:2]) for e, grid in parts], 1, out=out[span])
        return out

    def _maps(self, sheets: Sheets, n_layers: int | None) -> Iterator[tuple[slice, list[Sheets]]]:
        """Of each layer, for a few items at a time."""
        first = self._layers[0]
        per_line = sheets.lines.shape[1] * (sheets.lines.shape[2] + first.n_maps)
        for span, part in sheets.parts(8 * CELLS // per_line):
            maps = [encoded(self._pixels, part.at_least(self._least_height))]
            for layer in self._layers[:n_layers]:
                maps.append(pooled(layer, maps[-1]))
            yield span, maps[1:]

    def _grids(self) -> list[tuple[int, int, int]]:
        """Each layer's regions down and across, and its maps."""
        if self.n_axes_ == 1:
            return [(unless_auto(self.n_regions, 1) or 1, 1, e.n_maps) for e in self._layers]
        grids = []
        for depth, layer in enumerate(laid(self._layers, self._shape)):
            side = unless_auto(self.n_regions, 2 if depth else 4) or MAX_VALUES
            grids.append((min(layer.grid[0], side), min(layer.grid[1], side), layer.n_maps))
        return grids

    @property
    def _n_features_out(self) -> int:
        return sum(map(math.prod, self._grids()))

    def _depth(self, layer: int) -> int:
        check_is_fitted(self)
        return checked_depth(layer, len(self._layers))

    def _adopt(self, layout: Layout, pixels: Pixels, layers: list, history: dict) -> None:
        self._layout, self._pixels, self._layers, self.history_ = layout, pixels, layers, history
        self._form, self._log_z = layout.form, None
        self.n_axes_, self.n_features_in_ = layout.n_axes, math.prod(layout.shape)
        self.visible_ = "bernoulli" if isinstance(pixels, Ink) else "gaussian"

    def _export(self) -> tuple[Description, Arrays]:
        parts = {"layers": self._layers, "pixels": vars(self._pixels), "history": self.history_}
        arrays = {name: each for part in parts.items() for name, each in named(*part).items()}
        layers = [{"shape": each.shape, "pool": each.pool} for each in self._layers]
        state = {"layout": asdict(self._layout), "layers": layers}
        return state | {"seed": self._own_seed, "n_draws": self._n_draws}, arrays

    def _import(self, state: Description, arrays: Arrays) -> None:
        layers = []
        for depth, shapes in enumerate(state["layers"]):
            own: Any = {"log_variance": None, "decay": np.zeros((), np.float32)}
            own |= under(arrays, f"layers/{depth}/") | {n: tuple(e) for n, e in shapes.items()}
            layers.append(ConvolutionalRBM(**own))
        layout = replace(Layout(**state["layout"]), form=Plain(**state["layout"]["form"]))
        pixels = (Ink if layers[0].log_variance is None else Whitening)(**under(arrays, "pixels/"))
        self._adopt(layout, pixels, layers, under(arrays, "history/"))
        self._own_seed, self._n_draws = state["seed"], state["n_draws"]

    def _summary(self) -> dict[str, Any]:
        def sides(shape: Any) -> str:
            return " x ".join(map(str, shape[: self.n_axes_]))

        n_channels = self._layout.shape[2]
        items = f"{sides(self._shape)} {('frames at the median', 'pixels')[self.n_axes_ - 1]}"
        items += f", {n_channels} {self.visible_} channel{'s' * (n_channels > 1)}"
        facts = {("Sequences", "Images")[self.n_axes_ - 1]: items}
        for depth, layer in enumerate(self._layers):
            filters = f"{layer.n_maps} filters of {sides(layer.weights.shape)}"
            facts[f"Layer {depth}"] = f"{filters}, pooled by {sides(layer.pool)}"
        return facts | {"Features": f"{self._n_features_out:,}"}
