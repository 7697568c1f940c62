"""Maximum likelihood for energy models: CD, PCD, and PCD with better-mixing chains."""

from abc import abstractmethod
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.gibbs import Gibbs, chains_from
from reverie.sampling.jumps import ModeJumps
from reverie.sampling.kernel import Chains, Sometimes
from reverie.sampling.paths import Path
from reverie.sampling.tempering import ParallelTempering
from reverie.training.objectives import AbstractModel, AbstractObjective, Batch, Metrics
from reverie.units import Field, State
from reverie.units.base import uniform

_HOTTEST = 0.6  # rules loosen well before this, and a longer ladder would swap less


class AbstractEnergyModel(AbstractModel):
    """A model that is a block energy."""

    @abstractmethod
    def energy(self, like: State | None = None) -> BlockEnergy:
        """The energy of each row of a batch that is ``like`` some visible states."""

    @abstractmethod
    def path(self) -> Path:
        """A path from independent units to the same distribution."""

    @abstractmethod
    def embed(self, values: Array) -> State:
        """The visible state of rows of data."""

    @abstractmethod
    def completed(self, key: Key, values: Array, n_sweeps: ArrayLike) -> State:
        """As `embed`, with a draw for each missing value given the rest of its row."""

    @abstractmethod
    def recentred(self, visible: State, hidden: State) -> Self:
        """The same distribution, with the offsets of hidden units moved towards a batch's means."""


class Particles(NamedTuple):
    """The carry of contrastive learning."""

    hidden: State
    landmarks: Field  # the hidden fields of the last batch
    ladder: Float[Array, "rungs chains hidden"] | None = None  # hotter chains, if any


class Contrastive(AbstractObjective):
    """Lower the free energy of the data, and raise that of the model's samples.

    CD starts its chains at the batch, and PCD where they last stood. Two moves can be added.
    Mode jumps towards the rows of the batch before keep the data's clusters in proportion, and
    a ladder of hotter chains finds the modes that grow where there are no data. Missing values
    are drawn given their rows, which in expectation is the gradient with them summed out.
    """

    persistent: bool = eqx.field(static=True)
    extra_sweeps: ArrayLike | None = None
    jump_rate: ArrayLike | None = None
    gap_sweeps: ArrayLike | None = None  # if values may be missing
    sparsity: tuple[ArrayLike, ArrayLike] | None = None  # target activity, and cost
    binarize: bool = eqx.field(static=True, default=False)  # values are chances of being on

    def gradient(
        self, key: Key, model: AbstractEnergyModel, carry: Particles, batch: Batch
    ) -> tuple[AbstractEnergyModel, Particles]:
        return self.contrast(key, model, carry, batch)[:2]

    def contrast(
        self, key: Key, model: AbstractEnergyModel, carry: Particles, batch: Batch
    ) -> tuple[AbstractEnergyModel, Particles, State]:
        """The `gradient` and next carry, and the visible samples behind them."""
        heat, start, down, up, fill, coin = jax.random.split(key, 6)
        values = binarized(coin, batch.values) if self.binarize else batch.values
        if self.gap_sweeps is None:
            data = model.embed(values)
        else:
            data = model.completed(fill, values, self.gap_sweeps)
        energy = model.energy(data)
        if carry.ladder is not None:
            carry = _tempered(heat, model.path(), carry.hidden, carry.landmarks, carry.ladder)
        samples = energy.visible.sample(down, self._chains(start, energy, carry, data).field)

        # Data and samples share one product up and one for the gradient, and the samples' field
        # also draws their next hidden states: five products for PCD-1, counting the one down.
        both = jnp.stack([data, samples])
        share, signs = batch.weights.mean(), signs_of(batch)

        def loss(model: AbstractEnergyModel) -> tuple[Array, Field]:
            energy = model.energy()
            field = energy.hidden_field(both)
            contrast = (signs * energy.free_energy(both, field)).sum()
            return contrast + share * (model.penalty() + self._crowding(energy, field)), field

        gradient, (data_field, sample_field) = jax.grad(loss, has_aux=True)(model)
        hidden = energy.hidden.sample(up, sample_field)
        return gradient, Particles(hidden, data_field, carry.ladder), samples

    def review(
        self, model: AbstractEnergyModel, carry: Particles, batch: Batch
    ) -> tuple[AbstractEnergyModel, Metrics]:
        known = batch.values == batch.values
        data = model.embed(jnp.where(known, batch.values, 0))
        energy = model.energy(data)
        means = energy.hidden.mean(carry.landmarks)
        fidelity = energy.visible.site_log_probability(data, energy.visible_field(means))
        fidelity = fidelity[:, : known.shape[1]]  # further sites are hidden ones
        if self.gap_sweeps is not None:
            fidelity = jnp.where(known, fidelity, 0)
        metrics = {"reconstruction": fidelity.sum(-1).mean()}
        return model.recentred(data.mean(0), means.mean(0)), metrics

    def _chains(self, key: Key, energy: BlockEnergy, carry: Particles, data: State) -> Chains:
        start, jump, sweep = jax.random.split(key, 3)
        if self.persistent:
            chains = Chains.at(energy, carry.hidden)
        else:
            chains = chains_from(start, energy, data)
        if self.jump_rate is not None:
            jumps = Sometimes(ModeJumps(carry.landmarks), self.jump_rate)
            chains = jumps.step(jump, energy, chains)
        if self.extra_sweeps is not None:
            chains = Gibbs().run(sweep, energy, chains, self.extra_sweeps)
        return chains

    def _crowding(self, energy: BlockEnergy, field: Field) -> ArrayLike:
        """The penalty on hidden units whose mean over the batch is off its target."""
        if self.sparsity is None:
            return 0.0
        target, cost = self.sparsity
        return cost * jnp.square(energy.hidden.mean(field[0]).mean(0) - target).sum() / 2


def signs_of(batch: Batch) -> Float[Array, "2 rows"]:
    """The weights of the free energies of a batch's rows, and of as many samples."""
    weights = batch.weights
    return jnp.stack([weights, -jnp.full_like(weights, weights.mean())]) / len(weights)


def binarized(key: Key, chances: Array) -> Array:
    """0 or 1 with these chances. A missing one stays missing."""
    return (uniform(key, chances) < chances).astype(chances.dtype) + 0 * chances


def _tempered(key: Key, path: Path, hidden: State, landmarks: Field, ladder: Array) -> Particles:
    """A step of parallel tempering. The chains take turns, a few at a time, as the coldest rung."""
    n_rungs, n_chains, _ = ladder.shape
    betas = jnp.linspace(1, _HOTTEST, n_rungs + 1, dtype=jnp.float32)
    kernel = ParallelTempering(Gibbs(), path.base_visible, path.base_hidden, betas)
    rungs = Chains.at(path.model, jnp.concatenate([hidden[None, :n_chains], ladder]))
    rungs = kernel.step(key, path.model, rungs)
    return Particles(
        jnp.concatenate([hidden[n_chains:], rungs.hidden[0]]), landmarks, rungs.hidden[1:]
    )
