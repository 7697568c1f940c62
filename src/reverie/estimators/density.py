"""A smooth energy as a density: its likelihood and its samples, in the data's own units."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import astuple
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from reverie.arrays import Array
from reverie.encoding.rows import Rows
from reverie.estimators.base import RandomState, check_count, named, under
from reverie.estimators.continuous import Continuous
from reverie.estimators.continuous_fit import Course
from reverie.estimators.machine import MAX_CELLS
from reverie.estimators.scored import Scored
from reverie.io.model_file import Arrays, Description
from reverie.keys import Seed
from reverie.likelihood.ais import SmoothAnnealer
from reverie.likelihood.bounds import LogPartition
from reverie.sampling.equilibrium import N_CHAINS, Mixing, Sampler
from reverie.sampling.hmc import HMC, Walkers
from reverie.sampling.smooth import Mixture, SmoothPath


class Density(Continuous, Scored):
    _walkers: Walkers
    _log_z: LogPartition | None

    @abstractmethod
    def _learn(self, course: Course) -> Any: ...

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        validation: Any = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from rows of real numbers at any scale. The arguments are as for `RBM.fit`."""
        self._validate_params()
        course = Course(self, X, sample_weight, groups)
        course.begin(self._wanted_axes(), validation, len(course.rows))
        model = self._learn(course)
        self._walkers, self._log_z = course.walkers, None
        return self._adopt_fit(course, model)

    def free_energy(self, X: Any) -> NDArray[np.float64]:
        """Minus each row's log-likelihood, less log Z."""
        return self._energies(self._rows(X))

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Each row's log-density, in nats and the data's own units. The first call runs AIS."""
        return self._scores(self._rows(X))

    def log_partition(
        self,
        method: Literal["auto", "ais"] = "auto",
        *,
        n_chains: int | None = None,
        n_temperatures: int | None = None,
    ) -> LogPartition:
        """Log Z with a 95% interval, by two-way AIS with HMC. It is kept, for `score` and `save`,
        until a later call finds a narrower one. The arguments are as for `RBM.log_partition`."""
        check_is_fitted(self)
        if method not in ("auto", "ais"):
            raise ValueError(f"method must be 'auto' or 'ais', not {method!r}.")
        check_count(n_chains, "n_chains", 2)
        check_count(n_temperatures, "n_temperatures", 1)
        known, default = self._log_z, n_chains is None and n_temperatures is None
        if default and known:
            return known
        annealer = SmoothAnnealer((self._own_seed, 5), self._model, self._walkers, n_chains)
        found = annealer.log_partition(n_temperatures).shifted(self._encoding.log_volume)
        if default or (known and found.upper - found.lower < known.upper - known.lower):
            self._log_z = found
        return found

    def sample(
        self, n_samples: int = 1, *, n_steps: int | None = None, random_state: RandomState = None
    ) -> Any:
        """New rows, of the same type, columns and dtypes as the training data.

        ``n_steps`` trajectories lie between draws from a chain; by default enough for it to mix.
        """
        check_is_fitted(self)
        most = MAX_CELLS // self._encoding.n_columns
        check_scalar(n_samples, "n_samples", Integral, min_val=1, max_val=most)
        check_count(n_steps, "n_steps", 1)
        seed = self._seed(random_state)
        blocks = self._sampler(seed).draws(-(-n_samples // N_CHAINS), n_steps)
        return self._decoded(np.concatenate(list(blocks))[:n_samples], seed)

    def mixing(self) -> Mixing:
        """How much the sampler's chains remember of their place after each number of steps."""
        check_is_fitted(self)
        return self._sampler((self._own_seed, 7)).settle()

    def _posteriors(self, rows: Rows) -> Iterable[Any]:
        return ()  # no row has gaps

    def _wanted_axes(self) -> Any:
        return self.n_axes

    def _decoded(self, values: np.ndarray, seed: Seed) -> Any:
        return self._form.new(self._encoding.decode(values, np.random.default_rng(seed)))

    def _sampler(self, seed: Seed) -> Sampler:
        walkers = self._walkers
        starts = np.resize(walkers.positions, (N_CHAINS, self.n_axes_))
        return Sampler(seed, SmoothPath(self._model, walkers.mixture), walkers.kernel, starts)

    def _energies(self, rows: Rows) -> NDArray[np.float64]:
        energies = self._apply(_free_energy, rows)
        if self.n_axes_ < rows.n_columns:
            for span, block in rows.blocks():
                energies[span] -= self._encoding.log_density(block)
        return energies

    def _scores(self, rows: Rows) -> NDArray[np.float64]:
        return -self._energies(rows) - self.log_partition().value

    def _export(self) -> tuple[Description, Arrays]:
        (state, arrays), (positions, hmc, mixture) = super()._export(), self._walkers
        state["hmc"] = float(hmc.step_size), int(hmc.n_leapfrogs)  # type: ignore[arg-type]
        state["log_z"] = self._log_z and astuple(self._log_z)
        return state, arrays | {"chains": positions} | named("mixture", mixture)

    def _import(self, state: Description, arrays: Arrays) -> None:
        super()._import(state, arrays)
        hmc = HMC(*map(np.array, state["hmc"], (np.float32, np.int32)))
        self._walkers = Walkers(arrays["chains"], hmc, Mixture(**under(arrays, "mixture/")))
        self._log_z = state["log_z"] and LogPartition(*state["log_z"])


def _free_energy(model: Any, x: Array) -> Array:
    return model.free_energy(x)
