"""The restricted Boltzmann machine, in the form in which it learns best."""

from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.models.bases import AbstractBasis
from reverie.sampling.energy import BlockEnergy, Dense
from reverie.sampling.gibbs import sweep
from reverie.sampling.paths import Path
from reverie.training.contrastive import AbstractEnergyModel
from reverie.units import (
    AbstractPlainUnits,
    Centred,
    Clamped,
    DoubleReLU,
    Gaussian,
    NoisyReLU,
    State,
)
from reverie.units.base import row_sums

_PRIOR_WIDTH = 0.5
_STRONGEST = 0.999  # of the singular values of weights between two real layers, in deviations


def path_to(model: BlockEnergy, independent: AbstractPlainUnits, activity: State) -> Path:
    """The path from independent units, with the hidden ones at their mean ``activity``."""
    hidden = model.hidden.matching(activity, 1 + 0 * activity, 100)
    return Path(model, independent, hidden)


def prior(weights: Array, decay: Array | None, heavy_tailed: bool) -> Any:
    """``decay * w**2 / 2`` for each weight, or a Student-t prior that equals it near zero.

    The latter shrinks the many small weights that are noise, and spares the few large ones that
    strict rules in the data need.
    """
    if decay is None:
        return 0.0
    squares = jnp.square(weights)
    if heavy_tailed:
        squares = _PRIOR_WIDTH**2 * jnp.log1p(squares / _PRIOR_WIDTH**2)
    return decay * squares.sum() / 2


class CentredRBM(AbstractEnergyModel):
    """An RBM whose layers are coupled through their departures from their means.

    Centring changes no distribution, but it makes learning faster and blind to which value of a
    unit is called "on". The weights of Gaussian units count standard deviations, so that a step
    of a given length means as much for narrow units as for broad ones.
    """

    visible: Centred
    hidden: Centred
    weights: Float[Array, "hidden visible"]
    independent: AbstractPlainUnits  # the visible units that fit the data best on their own
    basis: AbstractBasis | None = None
    decay: Float[Array, ""] | None = None
    l1_squared: Float[Array, ""] | None = None
    heavy_tailed: bool = eqx.field(static=True, default=False)
    dtype: str = eqx.field(static=True, default="float32")

    def energy(self, like: State | None = None) -> BlockEnergy[Centred]:
        visible = self.visible
        if like is not None:
            visible = replace(visible, units=visible.units.fitted_to(like))
        return BlockEnergy(visible, self.hidden, Dense(self._couplings, self.dtype))

    def plain(self) -> BlockEnergy[AbstractPlainUnits]:
        """The same distribution without offsets."""
        couplings = self._couplings
        visible = self.visible.units.shifted(-self.hidden.offset @ couplings)
        hidden = self.hidden.units.shifted(-couplings @ self.visible.offset)
        return BlockEnergy(visible, hidden, Dense(couplings))

    def path(self) -> Path:
        return path_to(self.plain(), self.independent, self.hidden.offset)

    def embed(self, values: Array) -> State:
        return self.visible.units.embed(values)

    def completed(self, key: Key, values: Array, n_sweeps: ArrayLike) -> State:
        units, offset = Clamped.on(self.visible.units, values), self.visible.offset
        target = replace(self.energy(), visible=Centred(units, offset))
        start = units.hold(offset)  # a value at its mean sends no field
        return jax.lax.cond(
            units.held.all(), lambda: start, lambda: sweep(key, target, start, n_sweeps)
        )

    def penalty(self) -> ArrayLike:
        """The `prior`, and for each hidden unit ``l1_squared * sum(|w|)**2 / 2`` over the number
        of its weights."""
        total = prior(self.weights, self.decay, self.heavy_tailed)
        if self.l1_squared is not None:
            norms = row_sums(abs(self.weights))
            total += self.l1_squared * jnp.square(norms).sum() / (2 * self.weights.shape[1])
        return total

    def pull(self, earlier: Self) -> float:
        """``w . gradient`` of the prior at unit strength, for `Prior.adapt`.

        One factor comes from an earlier model, so that the jitter of learning averages out.
        """
        slope = earlier.weights / (1 + (earlier.weights / _PRIOR_WIDTH) ** 2)
        return float((self.weights * slope).sum())

    def updated(self, update: Self) -> Self:
        return replace(
            self,
            visible=replace(self.visible, units=self.visible.units.updated(update.visible.units)),
            hidden=replace(self.hidden, units=self.hidden.units.updated(update.hidden.units)),
            weights=self.weights + update.weights,
        )

    def recentred(self, visible: State, hidden: State) -> Self:
        offset = (self.hidden.offset + hidden) / 2
        units = self.visible.units.shifted(self.energy().visible_field(offset))
        return replace(
            self,
            weights=_bounded(self.weights, self.hidden.units) if self.unbounded else self.weights,
            visible=replace(self.visible, units=units),
            hidden=replace(self.hidden, offset=offset),
        )

    @property
    def unbounded(self) -> bool:
        """Whether both layers are real, so that large weights would make Z infinite."""
        real = isinstance(self.hidden.units, Gaussian | DoubleReLU | NoisyReLU)
        return real and isinstance(self.visible.units, Gaussian)

    @property
    def _couplings(self) -> Float[Array, "hidden visible"]:
        if self.basis is not None:
            return self.basis.couplings(self.weights)
        gain = self.visible.units.gain
        return self.weights if isinstance(gain, float) else self.weights * gain[None] ** 0.5


def _bounded(weights: Array, hidden: AbstractPlainUnits) -> Array:
    scale = (
        jnp.minimum(hidden.above, hidden.below)[:, None] ** 0.5
        if isinstance(hidden, DoubleReLU)
        else 1.0
    )
    left, strengths, right = jnp.linalg.svd(weights / scale, full_matrices=False)
    return weights - scale * ((left * jnp.maximum(strengths - _STRONGEST, 0)[None]) @ right)
