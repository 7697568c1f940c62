"""A feed-forward network, as a pretrained stack unfolds into."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.models.bases import AbstractBasis
from reverie.models.rbm import CentredRBM, prior
from reverie.sampling.energy import Dense
from reverie.training.supervised import AbstractPredictor, Dropout
from reverie.units import AbstractPlainUnits, Field, State
from reverie.units.base import uniform


def _signed(field: Field) -> State:
    """Pairs of rectifiers, one for each sign, which leave a band of exact zeros between them."""
    positive, negative = jnp.split(jax.nn.relu(field), 2, axis=-1)
    return positive - negative


_ACTIVATIONS: dict[str, Callable[[Field], State]] = {
    "sigmoid": jax.nn.sigmoid,
    "linear": lambda field: field,
    "relu": jax.nn.relu,
    "signed": _signed,
}


def embedded(units: AbstractPlainUnits, values: Array) -> State:
    """With NaN in all entries of a missing site."""
    return jnp.where(units.spread(values == values), units.embed(values), jnp.nan)


class Layer(eqx.Module):
    """An affine map of its input's departure from an offset, and then an activation.

    An input that is dropped or missing stands at the offset, so it sends no field.
    """

    weights: Float[Array, "outputs inputs"]
    bias: Float[Array, " outputs"]
    offset: Float[Array, " inputs"]
    basis: AbstractBasis | None = None
    activation: str = eqx.field(static=True, default="sigmoid")

    @classmethod
    def of(cls, rbm: CentredRBM) -> Self:
        """The way up through an RBM. Also works on the host."""
        weights = rbm.energy().coupling.weights if rbm.basis is None else rbm.weights  # type: ignore
        return cls(weights, rbm.hidden.units.bias, rbm.visible.offset, rbm.basis)

    @property
    def couplings(self) -> Float[Array, "outputs inputs"]:
        return self.weights if self.basis is None else self.basis.couplings(self.weights)

    @property
    def n_units(self) -> int:
        return len(self.bias) // (2 if self.activation == "signed" else 1)

    def __call__(self, x: State, key: Key | None = None, dropout: ArrayLike = 0.0) -> State:
        return _ACTIVATIONS[self.activation](self.field(x, key, dropout))

    def field(self, x: State, key: Key | None = None, dropout: ArrayLike = 0.0) -> Field:
        x = x - self.offset
        if key is not None:
            x = jnp.where(uniform(key, x) < dropout, 0, x / (1 - dropout))
        return self.bias + Dense(self.couplings).up(x)

    def updated(self, update: Self, share: ArrayLike = 1.0) -> Self:
        weights, bias = self.weights + share * update.weights, self.bias + share * update.bias
        return replace(self, weights=weights, bias=bias)


class Network(AbstractPredictor):
    """Hidden layers, then a linear one. Values beyond the sites of ``units`` are plain inputs."""

    units: AbstractPlainUnits | None  # None if values are states already
    layers: tuple[Layer, ...]
    plasticity: ArrayLike = 1.0  # how fast the hidden layers learn, beside the last
    decay: Array | None = None

    @property
    def width(self) -> int:
        """About how many numbers a pass holds for a row."""
        return sum(len(each.offset) + len(each.bias) for each in self.layers)

    def features(self, values: Array, key: Key | None = None, dropout: Dropout = (0, 0)) -> State:
        x = values
        if self.units is not None:
            own, rest = jnp.split(values, [self.units.n_sites], axis=-1)
            x = jnp.concatenate([embedded(self.units, own), rest], axis=-1)
        x = jnp.where(x == x, x, self.layers[0].offset)
        for depth, layer in enumerate(self.layers[:-1]):
            own_key = None if key is None else jax.random.fold_in(key, depth + 1)
            x = layer(x, own_key, dropout[depth > 0])
        return x

    def outputs(self, values: Array, key: Key | None = None, dropout: Dropout = (0, 0)) -> Field:
        return self.layers[-1].field(self.features(values, key, dropout), key, dropout[1])

    def penalty(self) -> ArrayLike:
        return sum(prior(each.weights, self.decay, heavy_tailed=False) for each in self.layers)

    def updated(self, update: Self) -> Self:
        shares = [self.plasticity] * (len(self.layers) - 1) + [1.0]
        return replace(self, layers=tuple(map(Layer.updated, self.layers, update.layers, shares)))
