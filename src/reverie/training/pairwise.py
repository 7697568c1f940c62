"""Maximum likelihood for a model in which any two units may be coupled."""

from abc import abstractmethod
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.jumps import ModeJumps
from reverie.sampling.kernel import AbstractKernel, Chains
from reverie.sampling.pairwise import Pairwise, sweep_units
from reverie.training.contrastive import binarized
from reverie.training.objectives import AbstractModel, AbstractObjective, Batch, Metrics
from reverie.units import Field, PerRow, State

_SCOUT_LIFE = 12  # updates, on average
_CLAMPED_SWEEPS = 4


class AbstractPairwiseModel(AbstractModel):
    """A model that is a pairwise energy, with its visible units first."""

    @property
    @abstractmethod
    def offset(self) -> State:
        """About the mean of each unit."""

    @abstractmethod
    def plain(self) -> Pairwise: ...

    @abstractmethod
    def energies(self, states: State, means: State) -> PerRow:
        """The energy, but with one unit of each term replaced by its mean given the others."""

    @abstractmethod
    def recentred(self, activity: State) -> Self:
        """The same distribution, with the hidden offsets moved towards a batch's ``activity``."""


class Walkers(NamedTuple):
    """The carry of `ClampedAndFree`. Each state is of all the units."""

    hidden: State  # the chains
    scouts: State
    data: State  # the last batch, completed
    landmarks: Field


class ClampedAndFree(AbstractObjective):
    """Match the statistics of the units when the data hold them and when they run free.

    The free chains persist, and jump towards the rows of the batch before, which keeps clusters in
    proportion. They also jump towards scouts, which keep falling into modes from far-off starts,
    and so find those that grow where there are no data.
    """

    n_sweeps: ArrayLike
    gaps: bool = eqx.field(static=True)  # whether values may be missing

    def gradient(
        self, key: Key, model: AbstractPairwiseModel, carry: Walkers, batch: Batch
    ) -> tuple[AbstractPairwiseModel, Walkers]:
        fill, jump, scatter, walk = jax.random.split(key, 4)
        energy, n_chains = model.plain(), len(carry.hidden)
        data = self._completed(fill, energy, model.offset, batch.values)
        jumps: AbstractKernel = ModeJumps(carry.landmarks)
        chains = jumps.step(jump, energy, Chains.at(energy, carry.hidden))

        def sweep(index: Array, states: State) -> State:
            return energy.swept(jax.random.fold_in(walk, index), states)

        free = jnp.concatenate([chains.hidden, _scattered(scatter, carry, model.offset)])
        free = jax.lax.fori_loop(0, self.n_sweeps, sweep, free)
        states = jnp.concatenate([free, data])
        fields = energy.visible_field(states)
        samples, scouts = free[:n_chains], free[n_chains:]

        both = jnp.concatenate([data, samples])
        means = jnp.concatenate([data, energy.units.mean(fields[:n_chains])])
        share = batch.weights.mean()
        signs = jnp.concatenate([batch.weights / len(data), jnp.full(n_chains, -share / n_chains)])

        def loss(model: AbstractPairwiseModel) -> Array:
            return signs @ model.energies(both, means) + share * model.penalty()

        return jax.grad(loss)(model), Walkers(samples, scouts, data, fields[n_chains:])

    def review(
        self, model: AbstractPairwiseModel, carry: Walkers, batch: Batch
    ) -> tuple[AbstractPairwiseModel, Metrics]:
        n_visible, fields = batch.values.shape[1], carry.landmarks[len(carry.scouts) :]
        fidelity = model.plain().units.site_log_probability(carry.data, fields)[:, :n_visible]
        fidelity = jnp.where(batch.values == batch.values, fidelity, 0).sum(-1).mean()
        return model.recentred(carry.data[:, n_visible:].mean(0)), {"reconstruction": fidelity}

    def _completed(self, key: Key, energy: Pairwise, offset: State, values: Array) -> State:
        """The rows, with a draw of their hidden units and missing values."""
        first = 0 if self.gaps else values.shape[1]  # the units before it are all known
        if first == len(offset):
            return values
        values = jnp.pad(values, [(0, 0), (0, len(offset) - values.shape[1])], constant_values=2)
        known, rest = values[:, :first], values[:, first:]
        biases = energy.units.bias[None, first:] + known @ energy.couplings[:first, first:]
        held = rest < 2
        biases = jnp.where(held, (2 * rest - 1) * jnp.inf, biases)

        def sweep(index: Array, states: State) -> State:
            own = jax.random.fold_in(key, index)
            return sweep_units(own, energy.couplings[first:, first:], biases, states)

        start = jnp.where(held, rest, offset[None, first:])
        return jnp.concatenate([known, jax.lax.fori_loop(0, _CLAMPED_SWEEPS, sweep, start)], 1)


def _scattered(key: Key, carry: Walkers, offset: State) -> State:
    """Some scouts start afresh: from the base rates, from coin flips, or from a row's negative."""
    pick, draw = jax.random.split(key)
    places = jnp.arange(len(carry.scouts), dtype=jnp.int32)
    kind, mirrored = places[:, None] % 3, 1 - carry.data[places % len(carry.data)]
    chances = jnp.where(kind == 0, offset[None], jnp.where(kind == 1, 0.5, mirrored))
    fresh = jax.random.uniform(pick, kind.shape, jnp.float32) < 1 / _SCOUT_LIFE
    return jnp.where(fresh, binarized(draw, chances), carry.scouts)
