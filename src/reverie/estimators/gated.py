"""The gated RBM, which learns how one image turns into another."""

import math
from collections.abc import Callable
from dataclasses import fields
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from reverie.arrays import Array
from reverie.encoding.pairs import Pixels
from reverie.encoding.rows import Rows, blaming
from reverie.estimators.base import (
    AUTO,
    COUNT,
    Estimator,
    RandomState,
    check_count,
    draw_seed,
    named,
    under,
)
from reverie.estimators.blocks import map_blocks
from reverie.estimators.descent import CONDITIONAL_CONSTRAINTS
from reverie.estimators.gated_fit import encoded, trained
from reverie.estimators.stacking import Clock
from reverie.io.model_file import Arrays, Description
from reverie.keys import Key
from reverie.likelihood.conditional import conditional_scores
from reverie.models.gated import Gated
from reverie.sampling.gibbs import sweep
from reverie.training.batches import batches_of

MAX_PIXELS = 4096


class GatedRBM(Estimator):
    """An RBM for the second image of a pair, whose weights the first one sets.

    Its hidden *mapping units* stand for the change between the two, whatever they show.

    Parameters
    ----------
    n_components : int or "auto"
        Mapping units. By default half as many as the factors.
    n_factors : int, "auto" or None
        Pairs of filters. By default a few more than the pixels, from 32 to 1,000. With None the
        three-way weights are not factored, which suits only small images.
    visible : {"auto", "bernoulli", "gaussian"}
        By default binary if the images have only two values, and else real.
    n_iter : int or "auto"
        Epochs. By default up to 30,000 updates, and fewer if held-out pairs get worse.
    learning_rate : float or "auto"
        Adam's rate at the start, from which it falls to zero.
    batch_size : int or "auto"
        Pairs in an update.
    gibbs_steps : int or "auto"
        Sweeps of contrastive divergence. By default five.
    weight_decay : float or "auto"
        Weight of the squared weights.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training.
    verbose : bool or int
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    filters_ : ndarray of shape (n_factors, 2, *image_shape_)
        Each factor's filters on the first image and on the second, the strongest factor first.
    image_shape_ : tuple of int
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value. The losses are those of rebuilding the second image.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CONDITIONAL_CONSTRAINTS,
        "n_factors": [COUNT, AUTO, None],
    }

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        n_factors: int | Literal["auto"] | None = "auto",
        visible: Literal["auto", "bernoulli", "gaussian"] = "auto",
        n_iter: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        gibbs_steps: int | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.n_components = n_components
        self.n_factors = n_factors
        self.visible = visible
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.gibbs_steps = gibbs_steps
        self.weight_decay = weight_decay
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, before: Any, after: Any) -> Self:
        """Learn from two arrays of one shape, with an image or a flat row for each pair."""
        self._validate_params()
        clock, images = Clock(self.max_time), _paired(before=before, after=after)
        first, second = images.values()
        if first.n_columns > MAX_PIXELS:
            raise ValueError(
                f"The images have {first.n_columns:,} values, and the limit is {MAX_PIXELS:,}. "
                "Shrink them, or cut them into patches."
            )
        for name, rows in images.items():
            with blaming(name):
                Pixels(np.empty(0)).check(rows)
        pixels, seed = Pixels.of(first, second, self.visible), draw_seed(self.random_state)
        model, history = trained(self, encoded(pixels, first, second)[0], pixels, seed, clock)
        self._adopt(model, pixels, first.shape, history)
        self._own_seed, self._n_draws = seed, 0
        return self

    def transform(self, before: Any, after: Any) -> NDArray[np.float32]:
        """The means of the mapping units for each pair."""
        return self._apply(Gated.features, self._encoded(before=before, after=after)[0])

    def fit_transform(self, before: Any, after: Any) -> NDArray[np.float32]:
        return self.fit(before, after).transform(before, after)

    def analogy(self, before: Any, after: Any, new: Any) -> np.ndarray:
        """The ``new`` images, each changed as its pair was: the mean of each pixel.

        One pair may serve for all of them.
        """
        pairs, (values, contrast) = (
            self._encoded(before=before, after=after)[0],
            self._encoded(new=new),
        )
        if len(pairs) not in (1, len(values)):
            raise ValueError(f"There are {len(pairs):,} pairs for {len(values):,} new images.")
        pairs = np.broadcast_to(pairs, (len(values), pairs.shape[1]))
        means = self._apply(Gated.analogy, np.hstack([pairs, values]))
        return self._pixels.decode(means, contrast).reshape(np.shape(new))

    def sample(
        self, before: Any, *, n_steps: int = 200, random_state: RandomState = None
    ) -> np.ndarray:
        """An image to follow each of these, after so many Gibbs sweeps."""
        check_count(n_steps, "n_steps", 1)
        values, contrast = self._encoded(before=before)
        states = self._apply(_drawn, values, np.int32([n_steps]), seed=self._seed(random_state))
        return self._pixels.decode(states, contrast).reshape(np.shape(before))

    def score_samples(
        self, before: Any, after: Any, *, n_temperatures: int | None = None
    ) -> NDArray[np.float64]:
        """The log-likelihood of each second image given the first, in nats and the data's units.

        It is exact with at most 12 mapping units. Otherwise it is by reverse AIS, and errs low.
        """
        check_count(n_temperatures, "n_temperatures", 1)
        (values, contrast), seed = self._encoded(before=before, after=after), (self._own_seed, 42)
        scores = conditional_scores(seed, self._model, batches_of(values), n_temperatures)
        return scores + self._pixels.log_jacobian(contrast)

    def score(self, before: Any, after: Any) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(before, after).mean())

    def flow(self, before: Any, after: Any) -> np.ndarray:
        """Where each change sends each pixel: (n_pairs, height, width, 2), down and right."""
        values = self._encoded(before=before, after=after)[0]
        side = math.isqrt(self.n_features_in_)
        shape = (side, side) if self.image_shape_ == (side**2,) else (*self.image_shape_, 1)[:2]
        shape = shape if len(self.image_shape_) > 1 or shape == (side, side) else shape[::-1]
        options: Any = {"width": self.n_features_in_**2, "short_cut": False, "dtype": np.int64}
        targets = map_blocks(Gated.targets, self._model, Rows(values), math.prod(shape), **options)
        ends = np.stack(np.unravel_index(targets.clip(0), shape), axis=-1).reshape(-1, *shape, 2)
        moves = ends - np.indices(shape).transpose(1, 2, 0)
        return np.where(targets.reshape(-1, *shape, 1) < 0, np.nan, moves)

    @property
    def filters_(self) -> np.ndarray:
        check_is_fitted(self)
        if (model := self._model).tensor is not None:
            raise AttributeError("An unfactored GatedRBM has no filters.")
        parts = np.asarray(model.before), np.asarray(model.after), np.asarray(model.mapping)
        order = np.argsort(-np.prod([np.linalg.norm(each, axis=1) for each in parts], axis=0))
        return np.stack(parts[:2], axis=1)[order].reshape(len(order), 2, *self.image_shape_)

    def _encoded(self, **images: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        shape = self.image_shape_
        found = _paired(**{n: [x] if np.shape(x) == shape else x for n, x in images.items()})
        for name, rows in found.items():
            with blaming(name):
                flat = rows.n_columns == self.n_features_in_ and 1 in (len(shape), len(rows.shape))
                if not (flat or rows.shape == shape):
                    raise ValueError(
                        f"The images have shape {rows.shape}, and the model's {shape}."
                    )
                self._pixels.check(rows)
        return encoded(self._pixels, *found.values())

    def _apply(self, function: Callable, values: np.ndarray, *more: Any, **options: Any) -> Any:
        options |= {"width": self._model.width, "dtype": np.float32, "short_cut": False}
        return map_blocks(function, self._model, Rows(values), *more, **options)

    def _adopt(self, model: Gated, pixels: Pixels, shape: Any, history: dict) -> None:
        self._model, self._pixels, self.history_ = model, pixels, history
        self.image_shape_, self.n_features_in_ = tuple(shape), math.prod(shape)
        self.visible_ = "gaussian" if pixels.levels is None else "bernoulli"

    def _export(self) -> tuple[Description, Arrays]:
        parts = {"model": self._model, "pixels": vars(self._pixels), "history": self.history_}
        arrays = {name: each for part in parts.items() for name, each in named(*part).items()}
        return {
            "shape": self.image_shape_,
            "seed": self._own_seed,
            "n_draws": self._n_draws,
        }, arrays

    def _import(self, state: Description, arrays: Arrays) -> None:
        own: Any = dict.fromkeys(each.name for each in fields(Gated)) | under(arrays, "model/")
        pixels, history = Pixels(**under(arrays, "pixels/")), under(arrays, "history/")
        self._adopt(Gated(**own), pixels, state["shape"], history)
        self._own_seed, self._n_draws = state["seed"], state["n_draws"]

    def _summary(self) -> dict[str, Any]:
        model = self._model
        return {
            "Images": f"{' x '.join(map(str, self.image_shape_))} {self.visible_}",
            "Mapping units": str(len(model.hidden_bias)),
            "Factors": "none" if model.mapping is None else str(len(model.mapping)),
        }


def _paired(**images: Any) -> dict[str, Rows]:
    found = {}
    for name, each in images.items():
        with blaming(name):
            found[name] = Rows.of(each)
    shapes = {name: (len(rows), *rows.shape) for name, rows in found.items()}
    if len(set(shapes.values())) > 1:
        sizes = " and ".join(f"{name} has shape {shape}" for name, shape in shapes.items())
        raise ValueError(f"The images must come in pairs of one size, but {sizes}.")
    return found


def _drawn(model: Gated, before: Array, n_steps: Array, key: Key) -> Array:
    energy = model.energy(before)
    return sweep(key, energy, 0 * before + energy.visible.offset, n_steps[0])
