"""Backpropagation with dropout, towards numbers or towards classes whose labels may be wrong.

A batch's last columns are its targets. One that is NaN sends no gradient.
"""

from abc import abstractmethod
from itertools import accumulate
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.training.objectives import AbstractModel, AbstractObjective, Batch, Metrics
from reverie.units import Field

Dropout = tuple[ArrayLike, ArrayLike]  # of the inputs, and of hidden units


class AbstractPredictor(AbstractModel):
    @abstractmethod
    def outputs(self, values: Array, key: Key | None = None, dropout: Dropout = (0, 0)) -> Field:
        """With units dropped at random, if there is a key."""


class Noise(NamedTuple):
    """What is known of how labels go wrong: the carry of learning from noisy labels."""

    counts: tuple[Float[Array, "classes labels"], ...]  # recent rows, for each target
    memory: ArrayLike  # the share of the counts that outlasts a step
    wait: Array  # 1 while the labels are still taken at their word, else 0

    def inferred(self, logits: list[Array], labels: list[Array]) -> tuple[list[Array], "Noise"]:
        """A step of online EM: each row's true class given its label, and the next counts.

        While it waits, the class that the model prefers stands for the true one. That ties each
        class to its own label, and keeps the model from explaining the noise by its own doubt.
        """
        truths, counts = [], []
        for own, label, count in zip(logits, labels, self.counts, strict=True):
            truth = posterior(own, label, confusion(count))
            preferred = jax.nn.one_hot(own.argmax(-1), len(count), dtype=own.dtype)
            truths.append(jnp.where(self.wait > 0, label, truth))
            seen = jnp.where(self.wait > 0, preferred, truth).T @ label
            counts.append(self.memory * count + seen)
        return truths, self._replace(counts=tuple(counts))


def confusion(counts: Array) -> Array:
    """``p(label | class)``, after adding one row to each class that is spread over its labels."""
    return (counts + 1 / len(counts)) / (counts.sum(1, keepdims=True) + 1)


def posterior(logits: Array, label: Array, matrix: Array) -> Array:
    """``p(class | row, label)`` for one-hot labels. A label of all zeros says nothing."""
    return jax.nn.softmax(logits + label @ jnp.log(matrix).T)


def guessed(logits: Array, truth: Array, label: Array, sure: Array) -> Array:
    """With the likeliest class in each row that has no label, if it is as likely as ``sure``."""
    guess = (jax.nn.softmax(logits) > sure).astype(truth.dtype)
    return jnp.where(label.sum(1, keepdims=True) > 0, truth, guess)


def by_target(outputs: Array, targets: Array, sizes: tuple[int, ...]) -> tuple[list, list]:
    """The logits of each target, and its labels as one-hot rows."""
    xp = outputs.__array_namespace__()
    logits = [outputs[:, end - n : end] for n, end in zip(sizes, accumulate(sizes), strict=True)]
    return logits, [
        (targets[:, at, None] == xp.arange(n, dtype=targets.dtype)[None]).astype(outputs.dtype)
        for at, n in enumerate(sizes)
    ]


class Supervised(AbstractObjective):
    """Cross-entropy if the targets have ``sizes`` classes each, and else squared error.

    If the carry is `Noise`, the whole network infers the true classes and the thinned one learns
    them. So the network must also agree with itself, which few wrong labels can outweigh.
    Likewise, a row without a label learns the whole network's class if that is ``sure`` enough.
    """

    n_targets: int = eqx.field(static=True)
    sizes: tuple[int, ...] | None = eqx.field(static=True)
    dropout: Dropout
    sure: Array | None = None

    def gradient(
        self, key: Key, model: AbstractPredictor, carry: Noise | None, batch: Batch
    ) -> tuple[AbstractPredictor, Noise | None]:
        values, targets = batch.values[:, : -self.n_targets], batch.values[:, -self.n_targets :]

        def forward(model: AbstractPredictor) -> tuple[Field, Array]:
            return model.outputs(values, key, self.dropout), jnp.float32(model.penalty())

        (outputs, _), backward = jax.vjp(forward, model)
        share = batch.weights.mean()
        if self.sizes is None:
            slope = jnp.where(targets == targets, outputs - targets, 0)
            share *= jnp.square(slope).mean()  # a prior counts as much as the data are noisy
        else:
            logits, labels = by_target(outputs, targets, self.sizes)
            truths, whole = labels, by_target(model.outputs(values), targets, self.sizes)[0]
            if carry is not None:
                truths, carry = carry.inferred(whole, labels)
            if self.sure is not None:
                labels = truths = [
                    guessed(*pair, self.sure) for pair in zip(whole, truths, labels, strict=True)
                ]
            slopes = (
                (jax.nn.softmax(own) - truth) * label.sum(1, keepdims=True)
                for own, truth, label in zip(logits, truths, labels, strict=True)
            )
            slope = jnp.concatenate(list(slopes), axis=1)
        return backward((slope * batch.weights[:, None] / len(values), share))[0], carry

    def review(self, model: Any, carry: Any, batch: Batch) -> tuple[Any, Metrics]:
        return model, {}
