"""Contrastive learning of smooth energies, from persistent chains that move by HMC."""

from abc import abstractmethod
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import Dense
from reverie.sampling.hmc import Walkers, Warp
from reverie.sampling.kernel import Chains
from reverie.sampling.smooth import AbstractSmooth
from reverie.training.contrastive import signs_of
from reverie.training.objectives import AbstractModel, AbstractObjective, Batch, Metrics
from reverie.units import Field, State
from reverie.units.base import uniform


class AbstractSmoothModel(AbstractSmooth, AbstractModel):
    @abstractmethod
    def features(self, x: State) -> Field: ...


class Projection(eqx.Module):
    """From standardised columns onto the whitened axes that a model sees."""

    matrix: Float[Array, "columns width"]
    rounding: Float[Array, " columns"]

    def __call__(self, values: Array, key: Key | None = None) -> State:
        """With a key, each value is moved within its rounding, so no density collapses on it."""
        if key is not None:
            values += self.rounding * (uniform(key, values) - 0.5)
        return Dense(self.matrix).down(values)


class SmoothContrastive(AbstractObjective):
    """As `Contrastive`, with a jump and a trajectory for a sweep. The step size tunes itself."""

    projection: Projection

    def gradient(
        self, key: Key, model: AbstractSmoothModel, carry: Walkers, batch: Batch
    ) -> tuple[AbstractSmoothModel, Walkers]:
        jump, walk, blur = jax.random.split(key, 3)
        start = Warp(carry.mixture).step(jump, model, Chains.at(model, carry.positions))
        samples = carry.hmc.step(walk, model, start).hidden
        moved = (samples != start.hidden).any(1).mean(dtype=jnp.float32)

        def loss(model: AbstractSmoothModel) -> Array:
            energies = model.free_energy(
                jnp.concatenate([self.projection(batch.values, blur), samples])
            )
            return signs_of(batch).ravel() @ energies + batch.weights.mean() * model.penalty()

        return jax.grad(loss)(model), Walkers(samples, carry.hmc.tuned(moved), carry.mixture)

    def review(self, model: Any, carry: Walkers, batch: Batch) -> tuple[Any, Metrics]:
        return model, {"step_size": carry.hmc.step_size}
