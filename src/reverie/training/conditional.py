"""Models that are a block energy once their context is known, and how they learn."""

import math
from abc import abstractmethod
from dataclasses import fields, replace
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.gibbs import sweep
from reverie.training.descent import AbstractLoss
from reverie.training.objectives import AbstractModel
from reverie.units import AbstractPlainUnits, Bernoulli, Centred, Gaussian, PerRow, State

_MIN_LOG_VARIANCE = 2 * math.log(0.05)  # narrower units send fields that swamp the gradient


class AbstractConditional(AbstractModel):
    """A row of its data holds a context, and the visible state that goes with it."""

    @abstractmethod
    def given(self, values: Array) -> tuple[BlockEnergy[Centred], State]:
        """An energy whose biases and gates have a row for each context, and the visible states."""

    def features(self, values: Array) -> State:
        """The means of the hidden units."""
        energy, data = self.given(values)
        return energy.hidden.mean(energy.hidden_field(data))


def visible_units(bias: Array, log_variance: Array | None) -> AbstractPlainUnits:
    """Binary ones if they have no variance."""
    if log_variance is None:
        return Bernoulli(bias)
    return Gaussian(bias, log_variance, jnp.full_like(log_variance, _MIN_LOG_VARIANCE))


def squares(weights: Any) -> ArrayLike:
    return sum(jnp.square(each).sum() for each in jax.tree.leaves(weights))


def stepped[Model: AbstractConditional](
    model: Model, update: Model, fixed: tuple[str, ...]
) -> Model:
    """A model after a step in all its fields but the ``fixed`` ones."""
    names = (field.name for field in fields(model) if field.name not in fixed)
    moved = {n: jax.tree.map(jnp.add, getattr(model, n), getattr(update, n)) for n in names}
    if moved["log_variance"] is not None:
        moved["log_variance"] = jnp.maximum(moved["log_variance"], _MIN_LOG_VARIANCE)
    return replace(model, **moved)


class ConditionalDivergence(AbstractLoss):
    """Contrastive divergence. Chains start at the data, since no two rows share an energy."""

    n_steps: int = eqx.field(static=True)

    def losses(self, key: Key, model: AbstractConditional, values: Array) -> PerRow:
        energy, data = model.given(values)
        return contrast(key, energy, data, data, self.n_steps)


def contrast(key: Key, energy: BlockEnergy, data: State, start: State, n_steps: int) -> PerRow:
    """A loss whose gradient is the data's statistics less those of chains from ``start``."""
    samples = sweep(key, jax.lax.stop_gradient(energy), start, n_steps)
    return energy.free_energy(data) - energy.free_energy(jax.lax.stop_gradient(samples))
