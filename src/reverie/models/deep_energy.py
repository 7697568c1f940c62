"""Deep energy models: a Gaussian, bent by layers of deterministic units."""

from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.sampling.energy import Dense
from reverie.training.hamiltonian import AbstractSmoothModel
from reverie.units import Field, PerRow, State
from reverie.units.base import row_sums, softplus

_WIDEST = -6.0  # the least log-precision, which keeps Z finite


class Bowl(eqx.Module):
    """The Gaussian term, ``precision (x - centre)^2 / 2`` summed over whitened axes."""

    log_precision: Float[Array, " width"]
    centre: Float[Array, " width"]

    def __call__(self, x: State) -> PerRow:
        return row_sums(jnp.exp(self.log_precision) / 2 * jnp.square(x - self.centre))

    def updated(self, update: Self) -> "Bowl":
        log_precision = jnp.maximum(self.log_precision + update.log_precision, _WIDEST)
        return Bowl(log_precision, self.centre + update.centre)


def stepped(units: Any, update: Any, share: ArrayLike = 1.0) -> tuple[Array, Array]:
    """Weights and biases after a step in proportion to each unit's length, so that a unit can
    grow sharp in few steps and then still turn."""
    size = share * jnp.sqrt(1 + jnp.square(units.weights).sum(1))
    weights = units.weights + size[:, None] * units.weights.shape[1] ** -0.5 * update.weights
    return weights, units.bias + size * update.bias


class Experts(eqx.Module):
    """A layer. Each unit adds to the energy its gain times ``-softplus`` of its field, if it is
    a sigmoid, or else times its output, ``log(1 + field^2)``."""

    weights: Float[Array, "units inputs"]
    bias: Float[Array, " units"]
    gain: Float[Array, " units"]
    offset: Float[Array, " inputs"]
    plastic: Array  # 1, or 0 while its outputs must stay as they are
    sigmoid: bool = eqx.field(static=True)

    def __call__(self, x: State) -> tuple[Field, PerRow]:
        """The outputs, and their energy."""
        field = Dense(self.weights).up(x - self.offset) + self.bias
        outputs = jax.nn.sigmoid(field) if self.sigmoid else _student(field)
        terms = softplus(field) - field / 2 if self.sigmoid else outputs
        return outputs, Dense(self.gain[None]).up(terms)[:, 0]

    def updated(self, update: Self) -> Self:
        gain = self.gain + len(self.gain) ** -0.5 * update.gain
        weights, bias = stepped(self, update, self.plastic)
        return replace(
            self,
            weights=weights,
            bias=bias,
            gain=gain if self.sigmoid else jnp.maximum(gain, 1e-3),
        )


class DeepEnergy(AbstractSmoothModel):
    """A layer that is folded under another keeps its term of the energy, whose gains may fade.

    So a new layer starts from the density that the others had reached.
    """

    bowl: Bowl
    layers: tuple[Experts, ...]
    decay: ArrayLike = 0.0

    def free_energy(self, x: State) -> PerRow:
        return self.bowl(x) + sum(energy for _, energy in self.passed(x))

    def features(self, x: State, depth: int = -1) -> Field:
        return self.passed(x)[depth][0]

    def passed(self, x: State) -> list[tuple[Field, PerRow]]:
        """The outputs and energy of each layer."""
        found: list[tuple[Field, PerRow]] = []
        for layer in self.layers:
            found.append(layer(found[-1][0] if found else x))
        return found

    def penalty(self) -> ArrayLike:
        return (
            self.decay / 2 * sum((e.weights**2).sum() + (e.gain**2).sum() / 4 for e in self.layers)
        )

    def updated(self, update: Self) -> Self:
        layers = tuple(map(Experts.updated, self.layers, update.layers))
        return replace(self, bowl=self.bowl.updated(update.bowl), layers=layers)


class NetworkEnergy(AbstractSmoothModel):
    """The bowl, plus a user's network of one row. Only its real-valued arrays are traced."""

    bowl: Bowl
    arrays: tuple[Array, ...]
    rest: Any = eqx.field(static=True)  # the tree, and its other leaves with None for an array
    shape: tuple[int, ...] = eqx.field(static=True)
    decay: ArrayLike = 0.0

    @classmethod
    def of(cls, bowl: Bowl, network: Any, shape: tuple[int, ...]) -> Self:
        leaves, tree = jax.tree.flatten(network)
        arrays = tuple(filter(eqx.is_inexact_array, leaves))
        others = tuple(None if eqx.is_inexact_array(each) else _Held(each) for each in leaves)
        return cls(bowl, arrays, (tree, others), shape)

    @property
    def network(self) -> Any:
        (tree, others), arrays = self.rest, iter(self.arrays)
        return jax.tree.unflatten(tree, [each.leaf if each else next(arrays) for each in others])

    def free_energy(self, x: State) -> PerRow:
        return self.bowl(x) + jax.vmap(self.network)(x.reshape(-1, *self.shape)).reshape(len(x))

    def features(self, x: State) -> Field:
        raise ValueError("A network of your own gives an energy, and no features.")

    def penalty(self) -> ArrayLike:
        return self.decay / 2 * sum(jnp.square(each).sum() for each in self.arrays)

    def updated(self, update: Self) -> Self:
        pairs = zip(self.arrays, update.arrays, strict=True)
        arrays = tuple(own + (own[:1].size if own.ndim else 1) ** -0.5 * by for own, by in pairs)
        return replace(self, bowl=self.bowl.updated(update.bowl), arrays=arrays)


class _Held:
    """A leaf that compiled code is looked up by, even if it is an array of indices."""

    def __init__(self, leaf: Any) -> None:
        self.leaf, self._name = leaf, (leaf.shape, leaf.tobytes()) if eqx.is_array(leaf) else leaf

    def __hash__(self) -> int:
        return hash(self._name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Held) and self._name == other._name


def _student(field: Field) -> Field:
    return jnp.log(1 + field * field)  # `log1p` is slower, and no more exact in a sum
