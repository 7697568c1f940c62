"""The gated RBM: one image sets the weights between the next image and the mapping units."""

from typing import Self

import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array, full_precision
from reverie.sampling.energy import AbstractCoupling, BlockEnergy, Dense, Factored
from reverie.training.conditional import AbstractConditional, squares, stepped, visible_units
from reverie.units import Bernoulli, Centred, PerRow, State
from reverie.units.base import row_sums


class Tensor(AbstractCoupling):
    """A matrix of weights for each pixel of the context."""

    weights: Float[Array, "context hidden visible"]
    context: Float[Array, "*batch context"]

    def up(self, visible: State) -> Array:
        return self._product("...c,chv,...v->...h", visible)

    def down(self, hidden: State) -> Array:
        return self._product("...c,chv,...h->...v", hidden)

    def _product(self, subscripts: str, x: State) -> Array:
        return jnp.einsum(subscripts, self.context, self.weights, x, precision=full_precision())


class Gated(AbstractConditional):
    """A row is an image and the next one. It has three matrices of factors, or else the tensor."""

    before: Float[Array, "factors pixels"] | None
    after: Float[Array, "factors pixels"] | None
    mapping: Float[Array, "factors hidden"] | None
    tensor: Float[Array, "pixels hidden pixels"] | None
    bias: Float[Array, " pixels"]
    log_variance: Float[Array, " pixels"] | None  # if the pixels are real
    hidden_bias: Float[Array, " hidden"]
    offset: Float[Array, " pixels"]
    gain: Float[Array, " pixels"]  # brings the first image to unit variance
    decay: ArrayLike = 0.0

    def energy(self, before: Array) -> BlockEnergy[Centred]:
        context = (before - self.offset) * self.gain
        coupling: AbstractCoupling
        if self.tensor is not None:
            coupling = Tensor(self.tensor, context)
        else:
            assert self.before is not None and self.after is not None and self.mapping is not None
            coupling = Factored(self.after, self.mapping, Dense(self.before).up(context))
        visible = Centred(visible_units(self.bias, self.log_variance), self.offset)
        hidden = Centred(Bernoulli(self.hidden_bias), jnp.zeros_like(self.hidden_bias))
        return BlockEnergy(visible, hidden, coupling)

    def given(self, values: Array) -> tuple[BlockEnergy[Centred], State]:
        before, after = jnp.split(values, 2, axis=1)
        return self.energy(before), after

    def analogy(self, values: Array) -> State:
        """A row is a pair and a third image, which is changed as the first was."""
        n_pixels = len(self.bias)
        energy = self.energy(values[:, 2 * n_pixels :])
        return energy.visible.mean(energy.visible_field(self.features(values[:, : 2 * n_pixels])))

    def targets(self, values: Array, n_places: int) -> Array:
        """For each place in the first image, the one in the second that it excites the most.

        It is -1 if another place excites that one more, as when a pixel leaves the image.
        """
        hidden = self.features(values)
        if self.tensor is not None:
            weights = jnp.einsum("chv,rh->rcv", self.tensor, hidden)
        else:
            assert self.before is not None and self.after is not None and self.mapping is not None
            gates = Dense(self.mapping).up(hidden)
            weights = jnp.einsum("fc,rf,fv->rcv", self.before, gates, self.after)
        by_colour = weights.reshape(len(values), n_places, -1, n_places, len(self.bias) // n_places)
        links = jnp.trace(by_colour, axis1=2, axis2=4)
        best = links.argmax(2)
        mutual = jnp.take_along_axis(links.argmax(1), best, 1) == jnp.arange(n_places)
        return jnp.where(mutual, best, -1)

    @property
    def width(self) -> int:
        """About how many numbers a row takes on its way through."""
        n_pixels, n_hidden = len(self.bias), len(self.hidden_bias)
        return n_pixels * (4 if self.tensor is None else n_hidden) + n_hidden

    def surprise(self, values: Array) -> PerRow:
        """Of the second image, given the first and the mean of their mapping units."""
        energy, after = self.given(values)
        field = energy.visible_field(self.features(values))
        return -row_sums(energy.visible.site_log_probability(after, field))

    def penalty(self) -> ArrayLike:
        return self.decay / 2 * squares((self.before, self.after, self.mapping, self.tensor))

    def updated(self, update: Self) -> Self:
        return stepped(self, update, ("offset", "gain", "decay"))
