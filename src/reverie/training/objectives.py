"""The contracts of a model that learns by gradient, and of the loss that it descends."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import equinox as eqx
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.keys import Key

Metrics = dict[str, Array]


class Batch(NamedTuple):
    """Rows of data. Those that only pad a batch to its fixed size have weight zero."""

    values: Float[Array, "*steps rows sites"]
    weights: Float[Array, "*steps rows"]


class AbstractModel(eqx.Module):
    """Parameters that can be learned by gradient."""

    @abstractmethod
    def penalty(self) -> ArrayLike:
        """The regulariser, in the units of one row's loss."""

    @abstractmethod
    def updated(self, update: Self) -> Self:
        """The model after a step, which only its learned parameters take."""


class AbstractObjective(eqx.Module):
    """A loss to descend. ``carry`` is whatever it keeps between batches."""

    @abstractmethod
    def gradient(self, key: Key, model: Any, carry: Any, batch: Batch) -> tuple[Any, Any]:
        """The gradient, shaped as the model, and the next carry."""

    @abstractmethod
    def review(self, model: Any, carry: Any, batch: Batch) -> tuple[Any, Metrics]:
        """Upkeep too costly for every step: the model to go on with, and measures of progress."""
