"""The perception of transparent motion, by a sparse layer over a gated RBM's mapping units."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from reverie.applications.dots import moving_dots
from reverie.estimators.base import (
    COUNT,
    POSITIVE,
    Estimator,
    RandomState,
    draw_seed,
    nested,
    unnested,
)
from reverie.estimators.descent import CONDITIONAL_CONSTRAINTS
from reverie.estimators.gated import GatedRBM
from reverie.estimators.rbm import RBM
from reverie.estimators.stacking import Clock
from reverie.io.model_file import Arrays, Description

DIRECTIONS = np.arange(0, 360, 2.0)
_N_PAIRS = 30_000
_N_PROBES = 100  # for each direction
_SPARSITY = 0.03
_PROMINENCE = 0.1  # of a profile's range


class MotionPerceiver(Estimator):
    """Learns from single fields of moving dots, and says which motions it sees in overlaid ones.

    No layer is told a direction. Afterwards each top unit's tuning is measured with probes.
    Directions are in degrees, anticlockwise from the right.

    Parameters
    ----------
    n_components : int
        Units in the sparse top layer.
    speed : float
        Pixels that the dots move between two images.
    n_iter : int or "auto"
        Epochs for each layer.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training.
    verbose : bool or int
        Whether to show progress bars on standard error.

    Attributes
    ----------
    gated_ : GatedRBM
    top_ : RBM
    directions_ : ndarray of shape (180,)
    tuning_ : ndarray of shape (n_components, 180)
        Each top unit's mean activity when all dots move in one of those directions.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **{
            n: CONDITIONAL_CONSTRAINTS[n] for n in ("n_iter", "max_time", "random_state", "verbose")
        },
        "n_components": [COUNT],
        "speed": [POSITIVE],
    }

    def __init__(
        self,
        n_components: int = 100,
        *,
        speed: float = 2.0,
        n_iter: int | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.n_components = n_components
        self.speed = speed
        self.n_iter = n_iter
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, before: Any = None, after: Any = None) -> Self:
        """Learn from square images like those of `moving_dots`. By default, 30,000 pairs."""
        self._validate_params()
        clock, seed = Clock(self.max_time), draw_seed(self.random_state)
        if before is None and after is None:
            directions = np.random.default_rng(seed).uniform(0, 360, _N_PAIRS)
            before, after, _ = moving_dots(directions, speed=self.speed, random_state=seed)
        if np.ndim(before) != 3 or len(set(np.shape(before)[1:])) > 1:
            raise ValueError(f"Expected square images, not shape {np.shape(before)}.")
        shared: Any = {"n_iter": self.n_iter, "random_state": seed, "verbose": self.verbose}
        gated = GatedRBM(visible="gaussian", max_time=clock.seconds(0.8), **shared).fit(
            before, after
        )
        top = RBM(
            self.n_components, visible="bernoulli", method="cd", sparsity_target=_SPARSITY, **shared
        )
        top.set_params(max_time=clock.seconds(1)).fit(gated.transform(before, after))
        self.gated_, self.top_, self._own_seed = gated, top, seed
        self.tuning_ = self._activity(DIRECTIONS[:, None], _N_PROBES, seed + 1).T
        return self

    def transform(self, before: Any, after: Any) -> np.ndarray:
        """The means of the top units for each pair."""
        check_is_fitted(self)
        return self.top_.transform(self.gated_.transform(before, after))

    def perceive(self, before: Any, after: Any) -> NDArray[np.float64]:
        """The directions that are seen in one display, of which these pairs are glimpses."""
        return _peaks(self._profiles(self.transform(before, after).mean(0)))

    def profiles(self, angles: ArrayLike, n_pairs: int = 500) -> NDArray[np.float64]:
        """The support for each of `directions_`, when two fields of dots move these angles apart.

        The fields lie either side of a bisector, which is turned to 180 degrees.
        """
        check_is_fitted(self)
        bisectors, found = np.arange(0, len(DIRECTIONS), 18), []
        for angle in np.ravel(angles):
            displays = DIRECTIONS[bisectors, None] + np.array([-0.5, 0.5]) * angle
            each = -(-n_pairs // len(bisectors))
            profiles = self._profiles(self._activity(displays, each, self._own_seed + 2))
            turns = len(DIRECTIONS) // 2 - bisectors
            found.append(np.mean(list(map(np.roll, profiles, turns)), axis=0))
        return np.array(found)

    def percepts(self, angles: ArrayLike, n_pairs: int = 500) -> list[NDArray[np.float64]]:
        """For each angle between two fields, the directions seen, measured from their bisector."""
        return [_peaks(profile) - 180 for profile in self.profiles(angles, n_pairs)]

    @property
    def directions_(self) -> NDArray[np.float64]:
        check_is_fitted(self)
        return DIRECTIONS.copy()

    def _activity(self, displays: np.ndarray, n_pairs: int, seed: int) -> np.ndarray:
        size, directions = self.gated_.image_shape_[0], displays.repeat(n_pairs, axis=0)
        pairs = moving_dots(directions, size, self.speed, random_state=seed)
        means = self.top_.transform(self.gated_.transform(pairs.before, pairs.after))
        return means.reshape(len(displays), n_pairs, -1).mean(1, dtype=np.float64)

    def _profiles(self, activity: np.ndarray) -> np.ndarray:
        """The units' tuning curves, weighted by their activity."""
        curves = self.tuning_ - self.tuning_.min(1, keepdims=True)
        return activity @ curves / (curves.sum(0) + 1e-12)

    def _export(self) -> tuple[Description, Arrays]:
        parts, arrays = nested([self.gated_, self.top_])
        return {"parts": parts, "seed": self._own_seed}, arrays | {"tuning": self.tuning_}

    def _import(self, state: Description, arrays: Arrays) -> None:
        self.gated_, self.top_ = unnested(state["parts"], arrays)
        self.tuning_, self._own_seed = arrays["tuning"], state["seed"]

    def _summary(self) -> dict[str, Any]:
        return self.gated_._summary() | {"Top units": str(len(self.tuning_))}


def _peaks(profile: np.ndarray) -> NDArray[np.float64]:
    """Those in the upper half of its range, each placed by a parabola."""
    from scipy.signal import find_peaks

    low, span, size = profile.min(), np.ptp(profile), len(profile)
    ring = np.tile(profile, 3)
    places = find_peaks(ring, low + span / 2, prominence=_PROMINENCE * span)[0]
    places = places[(places >= size) & (places < 2 * size)]
    left, top, right = ring[places - 1], ring[places], ring[places + 1]
    return (places + (right - left) / (4 * top - 2 * left - 2 * right + 1e-30)) % size * 360 / size
