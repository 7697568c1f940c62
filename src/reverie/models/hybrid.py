"""A deep energy model whose layers also predict classes."""

from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.models.deep_energy import DeepEnergy
from reverie.sampling.energy import Dense
from reverie.sampling.hmc import Walkers
from reverie.training.hamiltonian import SmoothContrastive
from reverie.training.objectives import AbstractObjective, Batch, Metrics
from reverie.training.supervised import AbstractPredictor, Dropout, Supervised
from reverie.units import Field, State


class Hybrid(AbstractPredictor):
    """Class scores read the whitened row and every layer. They take no part in the energy."""

    energy: DeepEnergy
    weights: Float[Array, "classes inputs"]
    bias: Float[Array, " classes"]
    offset: Float[Array, " inputs"]
    decay: ArrayLike = 0.0

    def outputs(self, values: State, key: Key | None = None, dropout: Dropout = (0, 0)) -> Field:
        read = jnp.hstack([values, *(outputs for outputs, _ in self.energy.passed(values))])
        return Dense(self.weights).up(read - self.offset) + self.bias

    def features(self, x: State) -> Field:
        return self.energy.features(x)

    def penalty(self) -> ArrayLike:
        return self.decay / 2 * jnp.square(self.weights).sum()

    def updated(self, update: Self) -> Self:
        weights = self.weights + len(self.offset) ** -0.5 * update.weights
        energy = self.energy.updated(update.energy)
        return replace(self, energy=energy, weights=weights, bias=self.bias + update.bias)


class HybridObjective(AbstractObjective):
    """``-log p(y | x) - weight * log p(x)``.

    A batch holds rows for the second term, rows for the first, and then their targets.
    """

    supervised: Supervised
    contrastive: SmoothContrastive
    weight: Array
    noise: Array  # the deviation of what is added to each whitened axis of a labelled row
    generative: bool = eqx.field(static=True)

    def gradient(self, key: Key, model: Hybrid, carry: Walkers, batch: Batch) -> tuple[Hybrid, Any]:
        (walk, blur), projection = jax.random.split(key), self.contrastive.projection
        n_columns = len(projection.matrix)
        rows, labelled, targets = jnp.split(batch.values, [n_columns, 2 * n_columns], axis=1)
        x = projection(labelled)
        x += self.noise * jax.random.normal(blur, x.shape, x.dtype)
        slope = self.supervised.gradient(
            key, model, None, Batch(jnp.hstack([x, targets]), batch.weights)
        )[0]
        if not self.generative:
            return slope, carry
        own, carry = self.contrastive.gradient(
            walk, model.energy, carry, Batch(rows, batch.weights)
        )
        both = jax.tree.map(lambda a, b: a + self.weight * b, slope.energy, own)
        return replace(slope, energy=both), carry

    def review(self, model: Hybrid, carry: Walkers, batch: Batch) -> tuple[Hybrid, Metrics]:
        return model, {}
