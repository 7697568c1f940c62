"""The mean-covariance RBM, whose covariance units pool the squares of filters' outputs."""

import functools
import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array, full_precision
from reverie.models.deep_energy import Bowl, stepped
from reverie.sampling.energy import Dense
from reverie.sampling.smooth import AbstractSmooth
from reverie.training.hamiltonian import AbstractSmoothModel
from reverie.units import Field, PerRow, State
from reverie.units.base import row_sums, softplus

_FAINT = 0.1  # the mean square below which a row's contrast is not raised


class Torus(NamedTuple):
    """Factors and covariance units, spread over one torus. A unit pools its nearest factors."""

    n_factors: int
    n_units: int
    pool_size: int

    @property
    def members(self) -> np.ndarray:
        """The factors of each unit."""
        return _wiring(self)[0]


def sides(count: int) -> tuple[int, int]:
    """Of the squarest grid that holds so many, of which the last row may be short."""
    across = math.ceil(count**0.5)
    return -(-count // across), across


@functools.lru_cache(8)
def _wiring(torus: Torus) -> tuple[np.ndarray, np.ndarray]:
    """The members, and for each factor its places among them, padded with one past the end."""

    def places(count: int) -> np.ndarray:
        grid = sides(count)
        return np.stack(np.unravel_index(np.arange(count), grid), axis=1) / grid

    apart = abs(places(torus.n_units)[:, None] - places(torus.n_factors))
    distances = np.square(np.minimum(apart, 1 - apart)).sum(2).round(9)
    members = np.argsort(distances, axis=1, kind="stable")[:, : torus.pool_size]
    order, counts = np.argsort(members.ravel()), np.bincount(members.ravel(), None, torus.n_factors)
    uses = np.full((torus.n_factors, counts.max()), members.size)
    uses[np.arange(counts.max()) < counts[:, None]] = order
    return members.astype(np.int32), uses.astype(np.int32)


def _gathered(weights: Array, rows: Array, which: np.ndarray) -> Array:
    """Sums of a few whole rows. A dense product would cost more than the filters do."""
    picks = (rows.at[each].get(mode="promise_in_bounds") for each in which.T)
    return sum(weights[:, at, None] * pick for at, pick in enumerate(picks))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def pooled(torus: Torus, weights: Array, outputs: Float[Array, "factors rows"]) -> Array:
    """Each unit's weighted sum of squared outputs."""
    picks = (outputs.at[each].get(mode="promise_in_bounds") for each in torus.members.T)
    return sum(weights[:, at, None] * pick * pick for at, pick in enumerate(picks))


def _pooled_back(torus: Torus, saved: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    # Gathered too, since the scatter that differentiation would give is slow.
    (weights, outputs), (members, uses) = saved, _wiring(torus)
    slope = jax.lax.optimization_barrier(slope)
    units = np.minimum(uses // torus.pool_size, torus.n_units - 1)
    back = _gathered(jnp.append(weights, jnp.float32(0))[uses], slope, units)
    return row_sums(slope[:, None] * jnp.square(outputs[members])), 2 * outputs * back


pooled.defvjp(lambda torus, *given: (pooled(torus, *given), given), _pooled_back)


class Covariances(eqx.Module):
    """Units that switch off when their filters find an edge, and so lift a constraint."""

    filters: Float[Array, "factors width"]  # of unit length, so that none can grow on the rest
    log_length: Float[Array, " 1"]
    pooling: Float[Array, "units pool"]  # each row sums to one
    bias: Float[Array, " units"]
    normalised: bool = eqx.field(static=True)

    @property
    def torus(self) -> Torus:
        return Torus(len(self.filters), *self.pooling.shape)

    def field(self, x: State) -> Field:
        if self.normalised:
            x = x * jax.lax.rsqrt(row_sums(x * x)[:, None] / x.shape[1] + _FAINT)
        outputs = jnp.matmul(self.filters, x.T, precision=full_precision())
        weights = self.pooling * jnp.exp(2 * self.log_length) / 2
        return self.bias - pooled(self.torus, weights, outputs).T

    def updated(self, update: Self) -> Self:
        filters = self.filters + self.filters.shape[1] ** -0.5 * update.filters
        pooling = jnp.maximum(self.pooling + 0.3 / self.pooling.shape[1] * update.pooling, 1e-6)
        return replace(
            self,
            filters=filters * jax.lax.rsqrt(jnp.square(filters).sum(1, keepdims=True)),
            log_length=self.log_length + 0.3 * update.log_length,
            pooling=pooling / pooling.sum(1, keepdims=True),
            bias=self.bias + update.bias,
        )


class MeanCovariance(AbstractSmoothModel):
    """There may be no covariance units, or no mean units."""

    bowl: Bowl
    covariances: Covariances | None
    weights: Float[Array, "means width"]
    bias: Float[Array, " means"]
    decay: ArrayLike = 0.0

    def fields(self, x: State) -> list[Field]:
        """Of the covariance units and of the mean units."""
        means = [Dense(self.weights).up(x) + self.bias] if len(self.bias) else []
        return means if self.covariances is None else [self.covariances.field(x), *means]

    def free_energy(self, x: State) -> PerRow:
        return self.bowl(x) - sum(row_sums(softplus(field)) for field in self.fields(x))

    def features(self, x: State) -> Field:
        return jax.nn.sigmoid(jnp.concatenate(self.fields(x), axis=1))

    def penalty(self) -> ArrayLike:
        own = self.covariances
        lengths = len(own.bias) * jnp.exp(2 * own.log_length[0]) if own else 0.0
        return self.decay / 2 * (jnp.square(self.weights).sum() + lengths)

    def updated(self, update: Any) -> Self:
        weights, bias = stepped(self, update)
        return replace(
            self,
            bowl=self.bowl.updated(update.bowl),
            covariances=self.covariances and self.covariances.updated(update.covariances),
            weights=weights,
            bias=bias,
        )


class Given(AbstractSmooth):
    """The energy of each row, given its own state of the hidden units."""

    model: MeanCovariance
    hidden: Float[Array, "rows units"]

    def free_energy(self, x: State) -> PerRow:
        fields = jnp.concatenate(self.model.fields(x), axis=1)
        return self.model.bowl(x) - row_sums(self.hidden * fields)
