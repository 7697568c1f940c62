"""The mean-covariance RBM."""

from numbers import Integral
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from reverie.arrays import Array
from reverie.encoding.rows import Rows
from reverie.estimators.base import AUTO, COUNT, EPOCHS, RandomState, check_count, under
from reverie.estimators.continuous_fit import CONSTRAINTS, Course
from reverie.estimators.density import Density
from reverie.estimators.rbm_recipe import checked_size, unless_auto
from reverie.io.model_file import Arrays, Description
from reverie.keys import Key, Seed
from reverie.models.deep_energy import Bowl
from reverie.models.mean_covariance import Covariances, Given, MeanCovariance, Torus
from reverie.sampling.hmc import HMC
from reverie.sampling.kernel import Chains

MAX_POOL = 64
MAX_FACTORS = 8192
_N_TRAJECTORIES = 30


class MeanCovarianceRBM(Density):
    """An RBM whose mean units say what values to expect, and whose covariance units say which
    values should agree. It suits patches of images and windows of sound.

    Parameters
    ----------
    n_covariance : int or "auto"
        Covariance units. By default two for each axis, and at least 16. With 0, a Gaussian RBM.
    n_mean : int or "auto"
        Mean units. By default one for each axis, and at least 16. With 0 it is a covariance RBM.
    n_factors : int or "auto"
        Filters, whose squared outputs the covariance units pool. By default one for each unit.
    pool_size : int or "auto"
        Factors and units lie on one torus, and a unit pools so many of the nearest. Pools that
        overlap make a topographic map. By default 1 if each unit has one factor, and else
        they overlap by half.
    normalize : bool
        Whether the covariance units see each row scaled to one contrast.
    n_axes : int, float or "auto"
        The principal axes to model, as a number or as a share of the variance; the others are
        Gaussian. By default all of up to 64, and else those with 99% of the variance; but past 40,
        at most 256 and one for 25 rows.
    n_iter : int or "auto"
        Epochs. By default 1,000 to 10,000 updates, and fewer if held-out rows get less likely.
    learning_rate : float or "auto"
        RMSProp's rate at the start, from which it falls to zero.
    batch_size : int or "auto"
        Rows in an update, and the number of chains.
    leapfrog_steps : int or "auto"
        Steps in each trajectory of HMC. Their size tunes itself.
    weight_decay : float or "auto"
        Weight of the mean units' squared weights.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training and of sampling.
    verbose : bool or int
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    filters_ : ndarray of shape (n_factors, n_features)
        The factors' weights on the data's columns, in their order on the torus.
    pooling_ : ndarray of shape (n_covariance, n_factors)
        Each row sums to one.
    components_ : ndarray of shape (n_mean, n_features)
    n_axes_ : int
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CONSTRAINTS,
        "n_covariance": [Interval(Integral, 0, MAX_FACTORS, closed="both"), AUTO],
        "n_mean": [EPOCHS, AUTO],
        "n_factors": [Interval(Integral, 1, MAX_FACTORS, closed="both"), AUTO],
        "pool_size": [COUNT, AUTO],
        "normalize": ["boolean"],
    }

    def __init__(
        self,
        n_covariance: int | Literal["auto"] = "auto",
        n_mean: int | Literal["auto"] = "auto",
        *,
        n_factors: int | Literal["auto"] = "auto",
        pool_size: int | Literal["auto"] = "auto",
        normalize: bool = True,
        n_axes: int | float | Literal["auto"] = "auto",
        n_iter: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        leapfrog_steps: int | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.n_covariance = n_covariance
        self.n_mean = n_mean
        self.n_factors = n_factors
        self.pool_size = pool_size
        self.normalize = normalize
        self.n_axes = n_axes
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.leapfrog_steps = leapfrog_steps
        self.weight_decay = weight_decay
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def reconstruct(
        self, X: Any, n_draws: int | None = None, *, random_state: RandomState = None
    ) -> Any:
        """A draw of each row given a draw of its hidden units; or a list of ``n_draws`` such,
        all from the same hidden states. They show what the hidden units leave open."""
        check_count(n_draws, "n_draws", 1)
        found = self._redraws(self._rows(X), n_draws or 1, self._seed(random_state))
        draws = [self._form.like(X, each) for each in found]
        return draws if n_draws else draws[0]

    @property
    def filters_(self) -> np.ndarray:
        own = self._covariances()
        return self._in_columns(own.filters * np.exp(own.log_length))

    @property
    def pooling_(self) -> np.ndarray:
        own = self._covariances()
        matrix = np.zeros((len(own.bias), len(own.filters)))
        np.put_along_axis(matrix, own.torus.members, own.pooling, 1)
        return matrix

    def _first_weights(self) -> np.ndarray:
        return self._model.weights

    def _redraws(self, rows: Rows, n_draws: int, seed: Seed) -> list[np.ndarray]:
        draws = []
        for number in range(n_draws):
            more = self._walkers.hmc, np.array(number, np.int32)
            values = self._apply(_redrawn, rows, *more, seed=seed)
            draws.append(self._encoding.decode(values, np.random.default_rng((*seed, number))))
        return draws

    def _covariances(self) -> Covariances:
        check_is_fitted(self)
        if self._model.covariances is None:
            raise AttributeError("This model has no covariance units.")
        return self._model.covariances

    def _learn(self, course: Course) -> MeanCovariance:
        return course.stage(self._fresh(course), self.n_iter, 1)

    def _fresh(self, course: Course) -> MeanCovariance:
        width, rng = course.encoding.n_kept, course.rng
        n_units = unless_auto(self.n_covariance, unless_auto(self.n_factors, max(2 * width, 16)))
        n_mean = unless_auto(self.n_mean, max(width, 16))
        if not n_units + n_mean:
            raise ValueError("n_covariance and n_mean cannot both be 0.")
        checked_size(n_mean, width)
        covariances = None
        if n_units:
            torus = self._torus(n_units)
            filters = rng.standard_normal((torus.n_factors, width))
            filters /= np.linalg.norm(filters, axis=1, keepdims=True)
            pooling = np.full((n_units, torus.pool_size), 1 / torus.pool_size)
            length, bias = np.log([2.0]), np.zeros(n_units)
            covariances = Covariances(filters, length, pooling, bias, bool(self.normalize))
        weights = rng.normal(0, 0.3 / width**0.5, (n_mean, width))
        if not n_units:  # whitened rows give weak units no gradient, so they start at some rows
            weights += 1.5 * normalize(rng.choice(course.survey, n_mean))
        return MeanCovariance(
            course.bowl, covariances, weights, np.full(n_mean, -2.0), course.decay
        )

    def _torus(self, n_units: int) -> Torus:
        n_factors = unless_auto(self.n_factors, n_units)
        overlapping = min(round(2.25 * max(n_factors / n_units, 1)), n_factors)
        size = unless_auto(self.pool_size, 1 if n_factors <= n_units else overlapping)
        if size > min(n_factors, MAX_POOL):
            raise ValueError(
                f"Each unit would pool {size} of {n_factors} factors, and the limit is "
                f"{min(n_factors, MAX_POOL)}. Give a smaller pool_size, or more covariance units."
            )
        return Torus(n_factors, n_units, size)

    def _rebuilt(self, state: Description, arrays: Arrays) -> MeanCovariance:
        own, bowl = under(arrays, "covariances/"), Bowl(**under(arrays, "bowl/"))
        covariances = Covariances(**own, normalised=state["normalised"]) if own else None
        return MeanCovariance(bowl, covariances, arrays["weights"], arrays["bias"])

    def _export(self) -> tuple[Description, Arrays]:
        (state, arrays), own = super()._export(), self._model.covariances
        return state | {"normalised": own and own.normalised}, arrays

    @property
    def _n_features_out(self) -> int:
        own = self._model.covariances
        return len(self._model.bias) + (len(own.bias) if own else 0)

    def _summary(self) -> dict[str, Any]:
        own = self._model.covariances
        units = own and "{1}, each pooling {2} of {0} factors".format(*own.torus)
        counts = {"Covariance units": units or "0", "Mean units": str(len(self._model.bias))}
        return super()._summary() | counts


def _redrawn(model: MeanCovariance, x: Array, hmc: HMC, number: Array, key: Key) -> Array:
    draw, walk = jax.random.split(key)
    target = Given(model, jax.random.bernoulli(draw, model.features(x)).astype(jnp.float32))
    chains = Chains.at(target, x)
    return hmc.run(jax.random.fold_in(walk, number), target, chains, _N_TRAJECTORIES).hidden
