"""Plain descent on a loss that can be written down."""

from abc import abstractmethod
from typing import Any

import jax
from jaxtyping import ArrayLike

from reverie.arrays import Array
from reverie.keys import Key
from reverie.training.objectives import AbstractObjective, Batch, Metrics
from reverie.units import PerRow


class AbstractLoss(AbstractObjective):
    @abstractmethod
    def losses(self, key: Key, model: Any, values: Array) -> PerRow:
        """What each row of a batch costs."""

    def noisiness(self, model: Any, losses: PerRow) -> ArrayLike:
        """How much the prior counts beside these losses."""
        return 1.0

    def gradient(self, key: Key, model: Any, carry: None, batch: Batch) -> tuple[Any, None]:
        def total(model: Any) -> Array:
            losses = self.losses(key, model, batch.values)
            share = jax.lax.stop_gradient(self.noisiness(model, losses))
            return ((losses + share * model.penalty()) * batch.weights).mean()

        return jax.grad(total)(model), carry

    def review(self, model: Any, carry: None, batch: Batch) -> tuple[Any, Metrics]:
        return model, {}
