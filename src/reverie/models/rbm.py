"""The restricted Boltzmann machine, in the form in which it learns best."""

from dataclasses import replace
from typing import Self

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.sampling.energy import BlockEnergy, Dense
from reverie.sampling.paths import Path
from reverie.training.contrastive import AbstractEnergyModel
from reverie.units import AbstractPlainUnits, Centred, State

_PRIOR_WIDTH = 0.5


def path_to(model: BlockEnergy, independent: AbstractPlainUnits, activity: State) -> Path:
    """The path from independent units, with the hidden ones at their mean ``activity``."""
    hidden = model.hidden.matching(activity, 1 + 0 * activity, 100, model.hidden.n_sites)
    return Path(model, independent, hidden)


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
    decay: Float[Array, ""] | None = None
    heavy_tailed: bool = eqx.field(static=True, default=False)
    dtype: str = eqx.field(static=True, default="float32")

    def energy(self) -> BlockEnergy[Centred]:
        return BlockEnergy(self.visible, self.hidden, Dense(self._couplings, self.dtype))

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

    def penalty(self) -> ArrayLike:
        """``decay * w**2 / 2`` for each weight, or a Student-t prior that equals it near zero.

        The prior shrinks the many small weights that are noise, and spares the few large ones
        that strict rules in the data need.
        """
        if self.decay is None:
            return 0.0
        squares = jnp.square(self.weights)
        if self.heavy_tailed:
            squares = _PRIOR_WIDTH**2 * jnp.log1p(squares / _PRIOR_WIDTH**2)
        return self.decay * squares.sum() / 2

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

    def recentred(self, activity: State) -> Self:
        offset = (self.hidden.offset + activity) / 2
        units = self.visible.units.shifted(self.energy().visible_field(offset))
        return replace(
            self,
            visible=replace(self.visible, units=units),
            hidden=replace(self.hidden, offset=offset),
        )

    @property
    def _couplings(self) -> Float[Array, "hidden visible"]:
        gain = self.visible.units.gain
        return self.weights if isinstance(gain, float) else self.weights * gain[None] ** 0.5
