"""Energies over two blocks of units."""

from abc import abstractmethod

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Float

from reverie.arrays import Array, full_precision
from reverie.units import AbstractUnits, Field, PerRow, State


class AbstractCoupling(eqx.Module):
    """A linear map between two blocks, and its adjoint."""

    @abstractmethod
    def up(self, visible: State) -> Field: ...

    @abstractmethod
    def down(self, hidden: State) -> Field: ...


class Dense(AbstractCoupling):
    """A full matrix of weights.

    Products are in full float32 on every device unless ``dtype`` asks for less, because rounding
    the weights changes the model: harmless in training, but wrong in a likelihood or a sample.
    """

    weights: Float[Array, "hidden visible"]
    dtype: str = eqx.field(static=True, default="float32")

    def up(self, visible: State) -> Field:
        return self._product(visible, 1)

    def down(self, hidden: State) -> Field:
        return self._product(hidden, 0)

    def _product(self, x: State, axis: int) -> Field:
        if x.ndim > 1 and x.size == x.shape[-1]:  # XLA is twice as fast with a bare vector
            return self._product(x.ravel(), axis).reshape(*x.shape[:-1], -1)
        return jax.lax.dot_general(
            x.astype(self.dtype),
            self.weights.astype(self.dtype),
            (((x.ndim - 1,), (axis,)), ((), ())),
            precision=full_precision(),
            preferred_element_type=jnp.float32,
        )


class Factored(AbstractCoupling):
    """The weights ``hidden.T @ diag(gates) @ visible``, never formed. Rows have their own gates."""

    visible: Float[Array, "factors visible"]
    hidden: Float[Array, "factors hidden"]
    gates: Float[Array, "*batch factors"]

    def up(self, visible: State) -> Field:
        return Dense(self.hidden).down(self.gates * Dense(self.visible).up(visible))

    def down(self, hidden: State) -> Field:
        return Dense(self.visible).down(self.gates * Dense(self.hidden).up(hidden))


class Scaled(AbstractCoupling):
    """A coupling that sees each visible unit times a gain. Rows have their own gains."""

    coupling: AbstractCoupling
    gains: Float[Array, "*batch visible"]

    def up(self, visible: State) -> Field:
        return self.coupling.up(self.gains * visible)

    def down(self, hidden: State) -> Field:
        return self.gains * self.coupling.down(hidden)


class BlockEnergy[Units: AbstractUnits](eqx.Module):
    """``E(v, h) = visible.energy(v) + hidden.energy(h) - h . coupling.up(v)``.

    Each block is independent given the other, so either can be summed out. The free energies take
    the field if the caller has it already, since the product is most of their cost.
    """

    visible: Units
    hidden: Units
    coupling: AbstractCoupling

    def hidden_field(self, visible: State) -> Field:
        return self.coupling.up(self.visible.statistic(visible))

    def visible_field(self, hidden: State) -> Field:
        return self.coupling.down(self.hidden.statistic(hidden))

    def free_energy(self, visible: State, field: Field | None = None) -> PerRow:
        """The energy of visible states, with the hidden block summed out."""
        field = self.hidden_field(visible) if field is None else field
        return self.visible.energy(visible) - self.hidden.log_normalizer(field)

    def hidden_free_energy(self, hidden: State, field: Field | None = None) -> PerRow:
        """The energy of hidden states, with the visible block summed out."""
        field = self.visible_field(hidden) if field is None else field
        return self.hidden.energy(hidden) - self.visible.log_normalizer(field)
