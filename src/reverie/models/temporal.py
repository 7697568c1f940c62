"""Conditional RBMs: the last few frames of a series set the biases of an RBM for the next."""

from dataclasses import replace
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import AbstractCoupling, BlockEnergy, Dense, Factored, Scaled
from reverie.sampling.importance import reselected
from reverie.training.conditional import (
    AbstractConditional,
    contrast,
    squares,
    stepped,
    visible_units,
)
from reverie.training.descent import AbstractLoss
from reverie.units import AbstractPlainUnits, Bernoulli, Centred, PerRow, State
from reverie.units.base import row_sums, uniform

PATHWAYS = ("to_visible", "to_hidden", "readout", "coupling")
_REACH = 4.0
_WIDEST = 4.0  # the log-variance of a guess, beyond the linear one
_N_GUESSES = 8
_MOST_GUESSED = 32  # channels; among more, no draw would be chosen


class Past(eqx.Module):
    """What is linear in the history, found in closed form and then held fixed.

    Real frames are modelled as their whitened departure from a stable autoregression. The learned
    pathways see only a bounded context, so they cannot make a series blow up.
    """

    centre: Float[Array, " history"]
    axes: Float[Array, "context history"]
    predictor: Float[Array, "channels history"] | None = None
    intercept: Float[Array, " channels"] | None = None
    whitener: Float[Array, "channels channels"] | None = None
    colourer: Float[Array, "channels channels"] | None = None

    def context(self, history: Array) -> Array:
        x = Dense(self.axes).up(history - self.centre)
        return x * jax.lax.rsqrt(1 + jnp.square(x / _REACH))

    def split(self, windows: Array) -> Array:
        """The context and the visible state, from a history and the frame after it."""
        history, state = jnp.split(windows, [len(self.centre)], axis=1)
        if self.whitener is not None:
            state = Dense(self.whitener).up(state - self._predicted(history))
        return jnp.concatenate([self.context(history), state], axis=1)

    def frame(self, history: Array, state: State) -> Array:
        if self.colourer is None:
            return state
        return self._predicted(history) + Dense(self.colourer).up(state)

    def _predicted(self, history: Array) -> Array:
        assert self.predictor is not None and self.intercept is not None
        return Dense(self.predictor).up(history - self.centre) + self.intercept


class Pathway(eqx.Module):
    """One matrix, or two with gates between them that the style sets."""

    first: Float[Array, "factors inputs"]
    second: Float[Array, "factors outputs"] | None = None
    gates: Float[Array, "styles factors"] | None = None  # less one, so that styles decay to alike

    def __call__(self, style: Array) -> AbstractCoupling:
        if self.second is None or self.gates is None:
            return Dense(self.first)
        return Factored(self.first, self.second, 1 + Dense(self.gates).down(style))

    def multiplied_out(self, style: Array) -> "Pathway":
        if self.second is None:
            return self
        return Pathway(self(style).down(jnp.eye(self.second.shape[1], dtype=jnp.float32)))


class Temporal(AbstractConditional):
    """A row is the context, the visible state and the weight of each style.

    The context sets the hidden biases. It also makes a *guess* at the state, by independent units:
    linearly, and through a ``readout`` of the hidden units' means, which sets variances too.
    Both layers are centred on these expectations, so the coupling models only what is new.
    """

    to_visible: Pathway
    to_hidden: Pathway
    readout: Pathway
    coupling: Pathway
    bias: Float[Array, "styles channels"]
    log_variance: Float[Array, "styles channels"] | None  # beside that of the guess
    hidden_bias: Float[Array, "styles hidden"]
    shift: Float[Array, "styles channels"]  # of the visible bias, from that of the guess
    log_spread: Float[Array, "styles channels"] | None  # of the guess
    narrowest: Float[Array, " channels"]  # how far below zero that may fall
    decay: ArrayLike = 0.0

    def energy(self, context: Array, style: Array) -> tuple[BlockEnergy, AbstractPlainUnits]:
        """And the guess."""

        def of_style(table: Array) -> Array:
            return Dense(table).down(style)

        hidden = Bernoulli(of_style(self.hidden_bias) + self.to_hidden(style).up(context))
        expected = jax.nn.sigmoid(hidden.bias)
        read, width = self.readout(style).up(expected), self.bias.shape[1]
        bias = of_style(self.bias) + self.to_visible(style).up(context) + read[:, :width]
        log_variance, log_spread, gains = None, None, jnp.ones_like(bias)
        if self.log_variance is not None and self.log_spread is not None:
            level = of_style(self.log_spread) + read[:, width:]
            reach = jnp.where(level > 0, _WIDEST, self.narrowest)
            log_spread = reach * jnp.tanh(level / reach)
            log_variance = log_spread + of_style(self.log_variance)
            gains = jnp.exp(-log_variance / 2)
        guess = visible_units(bias, log_spread)
        visible = visible_units(bias + of_style(self.shift) / gains, log_variance)
        centred = Centred(visible, guess.mean(jnp.zeros_like(bias)))
        coupling = Scaled(self.coupling(style), gains)
        return BlockEnergy(centred, Centred(hidden, expected), coupling), guess

    def given(self, values: Array) -> tuple[BlockEnergy[Centred], State]:
        context, state, style = self.parts(values)
        return self.energy(context, style)[0], state

    def multiplied_out(self, style: Array) -> Self:
        """For one style. Many frames cost less through its weights than through their factors."""
        return replace(self, **{n: getattr(self, n).multiplied_out(style) for n in PATHWAYS})

    def parts(self, values: Array) -> list[Array]:
        n_context = self.to_hidden.first.shape[1]
        return jnp.split(values, [n_context, n_context + self.bias.shape[1]], axis=1)

    @property
    def n_guesses(self) -> int:
        return _N_GUESSES * (self.bias.shape[1] <= _MOST_GUESSED)

    def surprise(self, values: Array) -> PerRow:
        """What gaps are filled by. For bits it is minus the log-likelihood, to first order.

        For real frames it is a robust distance from the guess. The likelihood would reward gaps
        that lead to contexts of low variance.
        """
        energy, state = self.given(values)
        if self.log_variance is not None:
            return 3 * row_sums(jnp.log1p(jnp.square(state - energy.visible.offset) / 2))
        layers = energy.visible, energy.hidden
        visible, hidden = (each.log_normalizer(jnp.zeros_like(each.offset)) for each in layers)
        return energy.free_energy(state) + visible + hidden

    def share_of_bound(self, values: Array) -> PerRow:
        """``log p(v | h) - log p(h | v)``, for rows that are followed by hidden states."""
        values, hidden = jnp.split(values, [values.shape[1] - self.hidden_bias.shape[1]], axis=1)
        energy, state = self.given(values)
        return energy.hidden_free_energy(hidden) - energy.free_energy(state)

    def penalty(self) -> ArrayLike:
        return self.decay / 2 * squares([getattr(self, name) for name in PATHWAYS])

    def updated(self, update: Self) -> Self:
        return stepped(self, update, ("narrowest", "decay"))


class Prediction(AbstractLoss):
    """Contrastive divergence, plus the guess's own loss.

    Chains that start at a frame hardly need its context, so divergence alone forecasts poorly.
    """

    n_steps: int = eqx.field(static=True)
    noise: Array  # on the context

    def losses(self, key: Key, model: Temporal, values: Array) -> PerRow:
        (context, data, style), (blur, jump, walk) = model.parts(values), jax.random.split(key, 3)
        context += self.noise * 12**0.5 * (uniform(blur, context) - 0.5)
        energy, guess = model.energy(context, style)
        start = reselected(jump, *jax.lax.stop_gradient((energy, guess)), data, model.n_guesses)
        own = -guess.site_log_probability(data, jnp.zeros_like(data))
        if model.log_spread is not None:  # or else a wide variance would excuse a poor mean
            errors = jnp.square(data - guess.bias)
            own += errors / (2 * jax.lax.stop_gradient(errors.mean()) + 1e-6)
        return contrast(walk, energy, data, start, self.n_steps) + row_sums(own)
