"""The deep belief net: an RBM on top, and directed layers that lead down from it to the data."""

from dataclasses import replace
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import BlockEnergy
from reverie.units import Clamped, PerRow, State
from reverie.units.base import row_sums

_FILLING_STEPS = 4


class BeliefNet(eqx.Module):
    """Each directed layer is half of an RBM: recognition uses the way up, generation the way down.

    The visible units of the ``top`` are the last directed layer's hidden ones, then any label.
    """

    recognition: tuple[BlockEnergy, ...]
    generation: tuple[BlockEnergy, ...]
    top: BlockEnergy
    typical: Float[Array, " width"] | None = None  # the mean visible state, if there may be gaps

    def embed(self, values: Array) -> State:
        """The state of some rows, with gaps filled by a few passes of means up and down."""
        up, down = self.recognition[0], self.generation[0]
        plain = getattr(down.visible, "units", down.visible)
        if self.typical is None:
            return plain.embed(values)
        units = Clamped.on(plain, values)

        def step(_: Array, x: State) -> State:
            return units.mean(down.visible_field(up.hidden.mean(up.hidden_field(x))))

        return jax.lax.fori_loop(0, _FILLING_STEPS, step, units.hold(self.typical))

    def fitted_to(self, x: State) -> Self:
        """The net that generates rows like ``x``: of its lengths, if they are counts."""
        first, *rest = self.generation
        return replace(self, generation=(replace(first, visible=first.visible.fitted_to(x)), *rest))

    def features(self, x: State) -> State:
        """What the top sees of a row when means are passed up."""
        for layer in self.recognition:
            x = layer.hidden.mean(layer.hidden_field(x))
        return x

    def reconstruction(self, x: State) -> State:
        """The inverse of `features`, as far as passing means down can give it."""
        for layer in reversed(self.generation):
            x = layer.visible.mean(layer.visible_field(x))
        return x

    def upward(self, key: Key, x: State) -> list[State]:
        """A row, and a draw of each directed layer above it."""
        states = [x]
        for depth, layer in enumerate(self.recognition):
            field = layer.hidden_field(states[-1])
            states.append(layer.hidden.sample(jax.random.fold_in(key, depth), field))
        return states

    def downward(self, key: Key, x: State) -> list[State]:
        """As `upward`, but drawn from what the top sees down to the data."""
        states = [x]
        for depth, layer in enumerate(reversed(self.generation)):
            field = layer.visible_field(states[0])
            states.insert(0, layer.visible.sample(jax.random.fold_in(key, depth), field))
        return states

    def log_recognition(self, states: list[State]) -> PerRow:
        """The log-probability of going up through these states."""
        return sum(
            row_sums(layer.hidden.site_log_probability(above, layer.hidden_field(below)))
            for layer, below, above in zip(self.recognition, states, states[1:], strict=False)
        )

    def log_generation(self, states: list[State], known: Bool[Array, "rows sites"]) -> PerRow:
        """The log-probability of going down through them, with gaps in the data summed out."""
        first, *rest = (
            layer.visible.site_log_probability(below, layer.visible_field(above))
            for layer, below, above in zip(self.generation, states, states[1:], strict=False)
        )
        first = first if self.typical is None else jnp.where(known, first, 0)
        return sum(map(row_sums, [first, *rest]))

    def log_weight(self, key: Key, x: State, known: Array) -> PerRow:
        """Of one upward pass. Less log Z, its mean is the variational bound, and the mean of its
        exponential is the likelihood."""
        states, net = self.upward(key, x), self.fitted_to(x)
        directed = net.log_generation(states, known) - net.log_recognition(states)
        return directed - self.top.free_energy(states[-1])


def label_scores(top: BlockEnergy, x: State) -> Float[Array, "rows classes"]:
    """Minus the free energy of ``x`` beside each class, up to a constant for each row.

    The last visible site of the RBM is the label.
    """
    weights = top.coupling.weights[:, x.shape[-1] :].T  # type: ignore[attr-defined]
    unlabelled = jnp.pad(x, [(0, 0), (0, len(weights))])
    labels = jnp.eye(len(weights), unlabelled.shape[-1], x.shape[-1], x.dtype)
    fields = top.hidden_field(unlabelled)[:, None] + weights[None]
    return top.hidden.log_normalizer(fields) - top.visible.energy(labels)[None]
