"""Learners: all that the training loop sees of a model."""

from abc import abstractmethod
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

from reverie.arrays import Array
from reverie.keys import Key
from reverie.training.objectives import AbstractObjective, Batch, Metrics

# One instance of each, since compiled code is looked up by the optimiser's identity.
OPTIMIZERS = {
    # Momentum makes the weights overshoot chains that already lag behind them.
    "rmsprop": optax.chain(
        optax.scale_by_rms(0.999, eps_in_sqrt=False, bias_correction=True), optax.scale(-1.0)
    ),
    "adam": optax.chain(optax.scale_by_adam(), optax.scale(-1.0)),
    "sgd": optax.scale(-1.0),
}


class LearnerState(NamedTuple):
    model: Any
    carry: Any
    optimizer: optax.OptState


class AbstractLearner(eqx.Module):
    @abstractmethod
    def init(self, model: Any, carry: Any) -> LearnerState: ...

    @abstractmethod
    def step(self, key: Key, state: LearnerState, batch: Batch, rate: Array) -> LearnerState: ...

    @abstractmethod
    def finish(self, state: LearnerState, batch: Batch) -> tuple[LearnerState, Metrics]:
        """Close a chunk of steps, of which ``batch`` was the last."""


class GradientLearner(AbstractLearner):
    """Follows an objective's gradient. The optimiser's updates are multiplied by the rate."""

    objective: AbstractObjective
    optimizer: optax.GradientTransformation = eqx.field(static=True)

    @eqx.filter_jit
    def init(self, model: Any, carry: Any) -> LearnerState:
        return LearnerState(model, carry, self.optimizer.init(model))

    def step(self, key: Key, state: LearnerState, batch: Batch, rate: Array) -> LearnerState:
        gradient, carry = self.objective.gradient(key, state.model, state.carry, batch)
        gradient = _learned_only(state.model, gradient)
        with jax.numpy_dtype_promotion("standard"):  # Optax raises floats to integer powers
            update, optimizer = self.optimizer.update(gradient, state.optimizer, state.model)
        model = state.model.updated(jax.tree.map(lambda change: rate * change, update))
        return LearnerState(model, carry, optimizer)

    def finish(self, state: LearnerState, batch: Batch) -> tuple[LearnerState, Metrics]:
        model, metrics = self.objective.review(state.model, state.carry, batch)
        return state._replace(model=model), metrics


def _learned_only(model: Any, gradient: Any) -> Any:
    """With zeros for the parts that the model's update ignores.

    The optimiser's averages would keep their slopes alive, and an offset's costs a matrix product.
    """
    update = jax.make_jaxpr(lambda change: model.updated(change))(gradient).jaxpr
    read = {id(each) for equation in update.eqns for each in equation.invars}
    slopes, tree = jax.tree.flatten(gradient)
    pairs = zip(slopes, update.invars, strict=True)
    return jax.tree.unflatten(tree, [e if id(at) in read else jnp.zeros_like(e) for e, at in pairs])
