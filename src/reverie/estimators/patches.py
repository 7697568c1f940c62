"""Features of whole images, from a model of their patches."""

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

import reverie
from reverie.estimators.base import (
    AUTO,
    COUNT,
    POSITIVE,
    Estimator,
    RandomState,
    draw_seed,
    named,
    nested,
    under,
    unnested,
)
from reverie.estimators.layers import zero_phase
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.tiling import Tiling, Window
from reverie.forms.arrays import Plain
from reverie.forms.stacks import check_sizes, random_patches, stacks_of
from reverie.io.model_file import Arrays, Description
from reverie.models.network import Layer
from reverie.models.patches import FAINT

MAX_OUTPUT = 1 << 32
_NAMED: dict[str, tuple[str, dict[str, Any]]] = {
    "deep-energy": ("DeepEnergyModel", {"hidden_layer_sizes": 256, "n_iter": 2}),
    "mcrbm": ("MeanCovarianceRBM", {"n_covariance": 128, "n_mean": 128, "n_iter": 2}),
    "rbm": ("RBM", {"n_components": 256, "method": "cd", "n_iter": 4}),
    "convolutional-dbn": ("ConvolutionalDBN", {}),
}


class PatchFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Fits a model to random patches of images, and applies it at every place of each image.

    Parameters
    ----------
    estimator : {"rbm", "mcrbm", "deep-energy", "convolutional-dbn"} or estimator
        The model of patches. From Python it may be any of reverie's that has ``transform``;
        a copy is fitted. The default is a product of 256 Student-t experts.
    patch_size : int
        The side of a patch, in pixels.
    stride : int or "auto"
        Pixels from one patch to the next. By default 1, or more if that would make over 64
        patches along a side.
    pooling : int or None
        Features are averaged in so many overlapping pools down and across, and their square roots
        taken. With None, every patch keeps its own.
    normalize : bool
        Whether to remove each patch's mean and level its contrast.
    n_patches : int
        How many to learn from.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of the choice of patches, and of the model unless it has its own.
    verbose : bool or int
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    estimator_ : fitted estimator
    image_shape_ : tuple of int
        Height, width and channels.
    stride_ : int
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "estimator": [StrOptions(set(_NAMED)), Estimator],
        "patch_size": [COUNT],
        "stride": [COUNT, AUTO],
        "pooling": [COUNT, None],
        "normalize": ["boolean"],
        "n_patches": [COUNT],
        "max_time": [POSITIVE, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        estimator: Literal["rbm", "mcrbm", "deep-energy", "convolutional-dbn"]
        | Estimator = "deep-energy",
        *,
        patch_size: int = 6,
        stride: int | Literal["auto"] = "auto",
        pooling: int | None = 3,
        normalize: bool = True,
        n_patches: int = 200_000,
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.estimator = estimator
        self.patch_size = patch_size
        self.stride = stride
        self.pooling = pooling
        self.normalize = normalize
        self.n_patches = n_patches
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from (n, height, width) or (n, height, width, channels), from flat rows of square
        images, or from a list of images of any sizes."""
        self._validate_params()
        seed, stacks, size = draw_seed(self.random_state), stacks_of(X), self.patch_size
        shape = stacks[0].shape[1:]
        check_sizes(stacks, size, shape, bool(self.pooling))
        patches = random_patches(stacks, size, self.n_patches, np.random.default_rng(seed))
        if not np.ptp(patches):
            raise ValueError("The images are blank: every pixel has the same value.")
        faint = FAINT * patches.var(1).mean() + 1e-6 * patches.var() if self.normalize else None
        stride = unless_auto(self.stride, -(-(max(shape[:2]) - size + 1) // 64))
        window, model = single(Window(size, stride, faint, None)), self._template(seed)
        rows = window.prepared(patches)
        if getattr(model, "visible", None) in ("auto", "gaussian") and not hasattr(
            model, "complete"
        ):
            window = single(Window(size, stride, faint, zero_phase(rows)))
            rows = window.prepared(patches)
        model.fit(rows.reshape(-1, size, size, shape[2])).set_params(verbose=0)
        self._adopt(model, window, shape, self.pooling)
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """The `feature_maps` of each image, as one row."""
        return (maps := self.feature_maps(X)).reshape(len(maps), -1)

    def feature_maps(self, X: Any) -> NDArray[np.float32]:
        """(n, down, across, features). With pooling, the images may be of any sizes."""
        check_is_fitted(self)
        stacks, tiling = stacks_of(X, self.image_shape_), self._tiling
        check_sizes(stacks, tiling.window.size, self.image_shape_, bool(tiling.n_pools))
        if (size := sum(map(len, stacks)) * self._n_features_out) > MAX_OUTPUT:
            raise ValueError(
                f"That would make {size:,} features, and the limit is {MAX_OUTPUT:,}. "
                "Use pooling, a longer stride, or fewer images at a time."
            )
        maps = (
            tiling(stacks[0]) if len(stacks) == 1 else np.concatenate([tiling(e) for e in stacks])
        )
        for block in np.array_split(maps, 1 + maps.size // (1 << 18)) if tiling.n_pools else ():
            np.copysign(np.sqrt(abs(block)), block, out=block)
        return maps

    def _template(self, seed: int) -> Any:
        if not isinstance(self.estimator, str):
            model = clone(self.estimator)
        else:
            name, settings = _NAMED[self.estimator]
            model = getattr(reverie, name)(**settings)
        if not hasattr(model, "transform") or hasattr(model, "predict"):
            raise ValueError(f"A {type(model).__name__} gives no features of unlabelled patches.")
        return model.set_params(
            random_state=seed if model.random_state is None else model.random_state,
            max_time=self.max_time or model.max_time,
            verbose=self.verbose or model.verbose,
        )

    def _adopt(self, model: Any, window: Window, shape: Any, n_pools: int | None) -> None:
        features = getattr(model, "_feature_map", lambda: None)() or model.transform
        self._tiling = Tiling(window, features, model._n_features_out, n_pools)
        self.estimator_, self.stride_, self.image_shape_ = model, window.stride, tuple(shape)
        self.n_features_in_, self.visible_ = math.prod(shape), model.visible_
        self._form = Plain(list(shape), "float32")

    @property
    def _n_features_out(self) -> int:
        window, _, n_features, n_pools = self._tiling
        return n_features * math.prod(n_pools or window.places(e) for e in self.image_shape_[:2])

    def _export(self) -> tuple[Description, Arrays]:
        (parts, arrays), (window, *_, n_pools) = nested([self.estimator_]), self._tiling
        faint = None if window.faint is None else float(window.faint)
        state = {"parts": parts, "shape": self.image_shape_, "n_pools": n_pools}
        state |= {"window": (window.size, window.stride, faint)}
        state |= {"named": isinstance(self.estimator, str)}
        return state, arrays | named("whitening", window.whitening)

    def _import(self, state: Description, arrays: Arrays) -> None:
        (model,), own = unnested(state["parts"], arrays), under(arrays, "whitening/")
        size, stride, faint = state["window"]
        whitening = Layer(own["weights"], own["bias"], own["offset"]) if own else None
        self._adopt(
            model, single(Window(size, stride, faint, whitening)), state["shape"], state["n_pools"]
        )
        self.estimator = self.estimator if state["named"] else clone(model)

    def _summary(self) -> dict[str, Any]:
        window, _, n_features, n_pools = self._tiling
        pools = f"{n_pools} x {n_pools} pools" if n_pools else "every place"
        return {
            "Images": " x ".join(map(str, self.image_shape_)),
            "Patches": f"{window.size} x {window.size} at stride {window.stride}",
            "Model": type(self.estimator_).__name__,
            "Features": f"{self._n_features_out:,}: {n_features:,} in {pools}",
        }
