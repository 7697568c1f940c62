"""What is known of where a model's probability lies."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from reverie.arrays import Array
from reverie.keys import Key, Seed, key_from
from reverie.sampling.gibbs import Gibbs, stepped
from reverie.sampling.jumps import ModeJumps
from reverie.sampling.kernel import AbstractKernel, Chains, Cycle, Sometimes, Target
from reverie.sampling.paths import AbstractUnitsPath
from reverie.units import Field, State

N_SCOUTS = 64
"""Landmarks come in parties of this size, so that one compiled function serves them all."""

N_KEPT_CHAINS = 512
_SETTLING_STEPS = 24
_FLIPS_PER_UNIT = 6
_MOST_CLIMBED = 64  # hidden units; the cost grows with their square


class Atlas(NamedTuple):
    """Hidden states of the model's own making. Either part may be empty.

    ``chains`` are in about the model's proportions. ``scouts`` are in no proportion, but have
    settled into modes that the chains may have lost.
    """

    chains: np.ndarray
    scouts: np.ndarray

    def starts(self, n_chains: int) -> np.ndarray:
        """States to start from. Chains that serve as landmarks come last, since a chain that
        starts on a landmark is too eager to jump."""
        return np.resize(self.chains[::-1], (n_chains, self.chains.shape[1]))

    def landmarks(self, seed: Seed, target: Target, *others: np.ndarray) -> np.ndarray:
        """The fields of four parties: the scouts, the ``others``, and chains for the rest."""
        parties = [party for party in (self.scouts, *others) if len(party)]
        width = self.chains.shape[1]
        spare = np.resize(self.chains if len(self.chains) else parties[-1], (4, N_SCOUTS, width))
        parties = [*parties, *spare][:4]
        surveys = [survey((*seed, n), target, party, 1) for n, party in enumerate(parties)]
        return np.concatenate([field for _, field in surveys])


def survey(
    seed: Seed, target: Target, hidden: np.ndarray, n_steps: int = _SETTLING_STEPS
) -> tuple[np.ndarray, np.ndarray]:
    """A party of hidden states after some Gibbs steps, and a landmark near each."""
    party = np.resize(hidden, (N_SCOUTS, hidden.shape[1]))
    return jax.device_get(_survey(key_from(seed), target, party, np.array(n_steps, np.int32)))


@eqx.filter_jit
def _survey(key: Key, target: Target, hidden: State, n_steps: Array) -> tuple[State, Field]:
    def step(index: Array, carry: tuple[State, Field]) -> tuple[State, Field]:
        return stepped(jax.random.fold_in(key, index), target, Chains.at(target, carry[0]))

    return jax.lax.fori_loop(0, n_steps, step, (hidden, hidden))


def explore(seed: Seed, path: AbstractUnitsPath) -> np.ndarray:
    """A party that has settled into modes from random starts, which the data need not lie near."""
    party = np.array(path.base_sample(key_from((*seed, 0)), N_SCOUTS))
    if party.shape[1] <= _MOST_CLIMBED and (path.base_hidden.n_values == 2).all():
        ends = np.arange(2, dtype=np.float32)[:, None] + 0 * party[:1]
        n_flips = np.array(_FLIPS_PER_UNIT * party.shape[1], np.int32)
        climbed = _climb(key_from((*seed, 1)), path.model, path.base_hidden.spell(ends), n_flips)
        party[::2] = climbed[::2]
    return survey((*seed, 2), path.model, party)[0]


@eqx.filter_jit
def _climb(key: Key, target: Target, ends: State, n_flips: Array) -> State:
    """Flip binary hidden units in turn wherever that gains, with the visible block summed out.

    Gibbs steps cannot do this, since a visible state pins the hidden one that made it.
    """
    on = jax.random.bernoulli(key, shape=(N_SCOUTS, ends.shape[1]))

    def flip(index: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        hidden, energy = carry
        chosen = jnp.arange(ends.shape[1]) == index % ends.shape[1]
        other = jnp.where(chosen[None], ends.sum(0)[None] - hidden, hidden)
        lower = target.hidden_free_energy(other)
        return jnp.where((lower < energy)[:, None], other, hidden), jnp.minimum(lower, energy)

    start = jnp.where(on, ends[1:], ends[:1]), jnp.full(N_SCOUTS, jnp.inf, jnp.float32)
    return jax.lax.fori_loop(0, n_flips, flip, start)[0]


def mixer(landmarks: np.ndarray, jump_rate: float) -> AbstractKernel:
    """Gibbs steps, a share of which begin with a mode jump."""
    jumps = Sometimes(ModeJumps(landmarks), np.array(jump_rate, np.float32))
    return Cycle((jumps, Gibbs()))
