"""A deep energy model whose layers also predict classes."""

from dataclasses import replace
from itertools import accumulate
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
from reverie.training.hamiltonian import AbstractSmoothModel, SmoothContrastive
from reverie.training.objectives import AbstractObjective, Batch, Metrics
from reverie.training.supervised import AbstractPredictor, Dropout, Supervised
from reverie.units import Field, PerRow, State


class Hybrid(AbstractPredictor, AbstractSmoothModel):
    """Class scores read the whitened row and every layer. Each lowers the energy of its class."""

    energy: DeepEnergy
    weights: Float[Array, "classes inputs"]
    bias: Float[Array, " classes"]
    offset: Float[Array, " inputs"]
    sizes: tuple[int, ...] = eqx.field(static=True)  # the classes of each target
    decay: ArrayLike = 0.0

    def outputs(self, values: State, key: Key | None = None, dropout: Dropout = (0, 0)) -> Field:
        read = jnp.hstack([values, *(outputs for outputs, _ in self.energy.passed(values))])
        return Dense(self.weights).up(read - self.offset) + self.bias

    def free_energy(self, x: State) -> PerRow:
        scores = jnp.split(self.outputs(x), list(accumulate(self.sizes))[:-1], axis=1)
        return self.energy.free_energy(x) - sum(jax.nn.logsumexp(each, 1) for each in scores)

    def features(self, x: State) -> Field:
        return self.energy.features(x)

    def penalty(self) -> ArrayLike:
        return self.decay / 2 * jnp.square(self.weights).sum() + self.energy.penalty()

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

    def gradient(self, key: Key, model: Hybrid, carry: Walkers, batch: Batch) -> tuple[Any, Any]:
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
        own, carry = self.contrastive.gradient(walk, model, carry, Batch(rows, batch.weights))
        return jax.tree.map(lambda a, b: a + self.weight * b, slope, own), carry

    def review(self, model: Hybrid, carry: Walkers, batch: Batch) -> tuple[Hybrid, Metrics]:
        return model, {}
