"""The fully connected Boltzmann machine, in the form in which it learns best."""

from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.models.rbm import _PRIOR_WIDTH, prior
from reverie.sampling.pairwise import Pairwise
from reverie.sampling.paths import PairwisePath
from reverie.training.pairwise import AbstractPairwiseModel
from reverie.units import Bernoulli, Centred, PerRow, State
from reverie.units.base import row_sums

_BIAS_VARIANCE = 4.0


class CentredMachine(AbstractPairwiseModel):
    """Units of 0 or 1, of which each two are coupled through their departures from their means."""

    visible: Centred
    hidden: Centred
    weights: Float[Array, "units units"]  # symmetric, with a zero diagonal
    independent: Bernoulli  # the visible units that fit the data best on their own
    n_rows: Float[Array, ""]
    decay: Float[Array, ""]

    @property
    def offset(self) -> State:
        return _joined(self.visible.offset, self.hidden.offset)

    @property
    def _bias(self) -> State:
        return _joined(self.visible.units.bias, self.hidden.units.bias)

    def plain(self) -> Pairwise:
        """The same distribution without offsets."""
        return Pairwise(Bernoulli(self._bias - self.weights @ self.offset), self.weights)

    def path(self) -> PairwisePath:
        hidden = self.hidden.units.matching(self.hidden.offset, None, 100)
        base = Bernoulli(_joined(self.independent.bias, hidden.bias))
        return PairwisePath.to(self.plain(), base)

    def energies(self, states: State, means: State) -> PerRow:
        offset = jax.lax.stop_gradient(self.offset)[None]
        return (
            -means @ self._bias - row_sums((states - offset) @ self.weights * (means - offset)) / 2
        )

    def penalty(self) -> ArrayLike:
        """The `prior` on each pair, and a faint one that keeps a constant column's bias finite."""
        pairs = prior(self.weights, self.decay, heavy_tailed=True) / 2
        drift = jnp.square(self.visible.units.bias - self.independent.bias).sum()
        return pairs + drift / (2 * _BIAS_VARIANCE * self.n_rows)

    def pull(self, earlier: Self) -> float:
        """``w . gradient`` of the prior at unit strength, for `Prior.adapt`."""
        slope = earlier.weights / (1 + (earlier.weights / _PRIOR_WIDTH) ** 2)
        return float((self.weights * slope).sum()) / 2

    def updated(self, update: Self) -> Self:
        change = (update.weights + update.weights.T) / 2
        return replace(
            self,
            visible=replace(self.visible, units=self.visible.units.updated(update.visible.units)),
            hidden=replace(self.hidden, units=self.hidden.units.updated(update.hidden.units)),
            weights=jnp.where(jnp.eye(len(change), dtype=bool), 0, self.weights + change),
        )

    def recentred(self, activity: State) -> Self:
        n_visible, move = self.independent.n_sites, (activity - self.hidden.offset) / 2
        field = self.weights[:, n_visible:] @ move
        return replace(
            self,
            visible=replace(self.visible, units=self.visible.units.shifted(field[:n_visible])),
            hidden=Centred(self.hidden.units.shifted(field[n_visible:]), self.hidden.offset + move),
        )


def _joined(visible: Array, hidden: Array) -> Array:
    return visible.__array_namespace__().concatenate([visible, hidden])


def to_spins(couplings: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parameters that give units of -1 or +1 the distribution that these give 0 or 1."""
    return couplings / 4, biases / 2 + couplings.sum(1) / 4


def to_bits(couplings: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The inverse of `to_spins`, and how much larger log Z is for the spins."""
    offset = float(couplings.sum() / 2 - biases.sum())
    return 4 * couplings, 2 * (biases - couplings.sum(1)), offset
