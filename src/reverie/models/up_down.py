"""Contrastive wake-sleep, the "up-down" fine-tuning of a deep belief net."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike

from reverie.arrays import Array
from reverie.keys import Key
from reverie.models.dbn import BeliefNet, label_scores
from reverie.models.rbm import CentredRBM
from reverie.training.contrastive import Contrastive, Particles, binarized
from reverie.training.objectives import AbstractModel, AbstractObjective, Batch, Metrics
from reverie.training.supervised import Noise, by_target
from reverie.units import Categorical


class UntiedNet(AbstractModel):
    """A belief net whose ways up and down learn separately."""

    recognition: tuple[CentredRBM, ...]
    generation: tuple[CentredRBM, ...]
    top: CentredRBM
    gaps: bool = eqx.field(static=True)

    def net(self, values: Array | None = None) -> BeliefNet:
        """The net that generates rows like these ``values``."""
        first, *rest = self.generation
        return BeliefNet(
            tuple(each.energy() for each in self.recognition),
            (first.energy(values), *(each.energy() for each in rest)),
            self.top.energy(),
            first.visible.offset if self.gaps else None,
        )

    def plain(self) -> BeliefNet:
        """The same distributions without offsets. Also works on the host."""
        up, down = (tuple(map(CentredRBM.plain, e)) for e in (self.recognition, self.generation))
        typical = self.generation[0].visible.offset if self.gaps else None
        return BeliefNet(up, down, self.top.plain(), typical)

    def loosened(self, factor: float) -> Self:
        """With a prior that is so many times weaker."""

        def loose(rbm: CentredRBM) -> CentredRBM:
            return rbm if rbm.decay is None else replace(rbm, decay=rbm.decay / factor)

        return replace(self, generation=tuple(map(loose, self.generation)), top=loose(self.top))

    def penalty(self) -> ArrayLike:
        """That of the way down. The top's is part of its contrastive gradient."""
        return sum(each.penalty() for each in self.generation)

    def updated(self, update: Self) -> Self:
        return replace(
            self,
            recognition=tuple(map(CentredRBM.updated, self.recognition, update.recognition)),
            generation=tuple(map(CentredRBM.updated, self.generation, update.generation)),
            top=self.top.updated(update.top),
        )


class Dreams(NamedTuple):
    """The carry of `UpDown`."""

    particles: Particles
    noise: Noise | None = None


class UpDown(AbstractObjective):
    """Draws up from the data train the way down and the top; draws down from the top's chains
    train the way up.

    If the top has label units, a batch's last column is the label. A missing or noisy one is drawn
    given its row.
    """

    top: Contrastive
    n_classes: int = eqx.field(static=True, default=0)
    binarize: bool = eqx.field(static=True, default=False)
    discrimination: ArrayLike | None = None  # the weight of log p(label | row), if it has any
    partial: bool = eqx.field(static=True, default=False)  # labels may be missing

    def gradient(
        self, key: Key, model: UntiedNet, carry: Dreams, batch: Batch
    ) -> tuple[UntiedNet, Dreams]:
        coin, up, choose, chain, down = jax.random.split(key, 5)
        values = batch.values[:, :-1] if self.n_classes else batch.values
        values = binarized(coin, values) if self.binarize else values
        net = model.net(values)
        wake = net.upward(up, net.embed(values))
        seen, noise = wake[-1], carry.noise
        if self.n_classes:
            truth, labelled, noise = self._truth(net, wake, batch.values[:, -1:], noise)
            classes = Categorical(jnp.zeros(self.n_classes, seen.dtype), self.n_classes)
            seen = jnp.hstack([seen, classes.values(classes.sample(choose, jnp.log(truth)))])
        top, particles, samples = self.top.contrast(
            chain, model.top, carry.particles, Batch(seen, batch.weights)
        )
        sleep = net.downward(down, samples[:, : wake[-1].shape[1]])

        def loss(model: UntiedNet) -> Array:
            net = model.net(values)
            gain = net.log_generation(wake, values == values) + net.log_recognition(sleep)
            if self.discrimination is not None:
                means = net.features(wake[0])
                drawn = means + jax.lax.stop_gradient(wake[-1] - means)
                fit = (truth * jax.nn.log_softmax(label_scores(net.top, drawn))).sum(1)
                gain += self.discrimination * labelled * fit
            return (batch.weights * (model.penalty() - gain)).mean()

        gradient = jax.grad(loss)(model)
        top = jax.tree.map(jnp.add, top, gradient.top)
        return replace(gradient, top=top), Dreams(particles, noise)

    def review(self, model: UntiedNet, carry: Dreams, batch: Batch) -> tuple[UntiedNet, Metrics]:
        activity = model.top.hidden.mean(carry.particles.landmarks).mean(0)
        return replace(model, top=model.top.recentred(activity, activity)), {}

    def _truth(
        self, net: BeliefNet, wake: list[Array], codes: Array, noise: Noise | None
    ) -> tuple[Array, Array, Any]:
        """The chances of each row's classes, whether it has a label, and the next noise."""
        scores = label_scores(net.top, net.features(wake[0]))  # XLA drops it where it is not used
        label = by_target(scores, codes, (self.n_classes,))[1][0]
        truth, labelled = label, label.sum(1)
        if noise is not None:
            (truth,), noise = noise.inferred([scores], [label])
        if self.partial:
            truth = jnp.where(labelled[:, None] > 0, truth, jax.nn.softmax(scores))
        return truth, labelled, noise
