"""A pairwise model given some of its units: the mass of the rest, and what they hold."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import entr, expit

from reverie.arrays import Array
from reverie.keys import Key, scramble
from reverie.sampling.gibbs import Gibbs
from reverie.sampling.kernel import Chains
from reverie.sampling.pairwise import Pairwise
from reverie.sampling.paths import PairwisePath
from reverie.units import Bernoulli, PerRow, State

N_CHAINS = 16
_N_TEMPERATURES, _N_AVERAGED = 96, 32
_MEAN_FIELD_STEPS = 6
_OFF = -40.0  # the bias of a unit that only pads a row


class Completion(NamedTuple):
    log_mass: PerRow  # minus the energy, where no unit is unknown
    means: State
    draw: State


def enumerated(model: Pairwise, values: np.ndarray, chances: np.ndarray) -> Completion:
    """Exactly, for rows that all have the same number of NaN. ``chances`` pick their draws."""
    couplings, biases = model.couplings.astype(np.float64), model.units.bias
    unknown = np.isnan(values)
    free = np.nonzero(unknown)[1].reshape(len(values), -1)
    known = np.where(unknown, 0.0, values).astype(np.float64)
    fields = known @ couplings
    table = (np.arange(1 << free.shape[1])[:, None] >> np.arange(free.shape[1]) & 1) * 1.0
    first, second = np.triu_indices(free.shape[1], 1)
    terms = np.take_along_axis(fields + biases, free, 1), couplings[free[:, first], free[:, second]]
    logits = np.hstack(terms) @ np.hstack([table, table[:, first] * table[:, second]]).T
    highest = logits.max(1)
    masses = np.exp(logits - highest[:, None])
    totals = masses.sum(1)
    chosen = (masses.cumsum(1)[:, :-1] <= (chances * totals)[:, None]).sum(1)
    means, draw = known.copy(), known.copy()
    means[unknown], draw[unknown] = (
        (masses @ table / totals[:, None]).ravel(),
        table[chosen].ravel(),
    )
    log_mass = (known * (biases + fields / 2)).sum(1) + highest + np.log(totals)
    return Completion(log_mass, means, draw)


def annealed(path: PairwisePath, values: Array, most: int, salted: Array, key: Key) -> Completion:
    """An estimate by AIS for rows with at ``most`` so many NaN, whose mass is unbiased.

    A row's random numbers follow from its values, and if ``salted`` from its position too.
    """
    sites, rows = (jnp.arange(n, dtype=jnp.uint32) for n in values.shape[::-1])
    letters = jnp.where(values == values, values, 2).astype(jnp.uint32)
    hashes = scramble(letters, 3 * sites[None], ~sites[None]).sum(-1, jnp.uint32)
    keys = jax.vmap(jax.random.fold_in, (None, 0))(key, hashes + jnp.where(salted, rows, 0))
    return jax.vmap(lambda row, key: _anneal_row(path, row, most, key))(values, keys)


def _anneal_row(whole: PairwisePath, values: Array, most: int, key: Key) -> Completion:
    # The unknown units form a small model of their own. At the start each already feels the
    # known values, and the base rates of the others.
    unknown, known = values != values, jnp.nan_to_num(values)
    free = jnp.argsort(~unknown)[:most]
    used, fields = unknown[free], whole.model.visible_field(known)
    couplings = jnp.where(used[:, None] & used[None], whole.model.couplings[free[:, None], free], 0)
    model = Pairwise(
        Bernoulli(jnp.where(used, (whole.model.units.bias + fields)[free], _OFF)), couplings
    )
    rates = jax.nn.sigmoid(whole.base_hidden.bias[free])
    path = PairwisePath.to(model, model.units.shifted(model.visible_field(rates)))
    start, climb, pick = jax.random.split(key, 3)

    def step(index: Array, carry: tuple[Chains, PerRow, State]) -> tuple[Chains, PerRow, State]:
        chains, log_weights, sums = carry
        before, after = (
            jnp.minimum((index + each).astype(jnp.float32) / _N_TEMPERATURES, 1) for each in (0, 1)
        )
        log_weights += path.log_weight(before, after, chains)
        chains = Gibbs().step(jax.random.fold_in(climb, index), path.at(after), chains)
        sums += jnp.where(before == 1, model.units.mean(chains.field), 0)
        return chains, log_weights, sums

    chains = Chains.at(model, path.base_sample(start, N_CHAINS))
    carry = chains, jnp.zeros(N_CHAINS, jnp.float32), jnp.zeros_like(chains.field)
    n_steps = jnp.int32(_N_TEMPERATURES + _N_AVERAGED)
    chains, log_weights, sums = jax.lax.fori_loop(jnp.int32(0), n_steps, step, carry)
    log_mass = path.base_log_partition() - whole.model.free_energy(known, fields)
    log_mass += jax.nn.logsumexp(log_weights, b=jnp.float32(1 / N_CHAINS))
    means = jax.nn.softmax(log_weights) @ sums / _N_AVERAGED
    draw = chains.hidden[jax.random.categorical(pick, log_weights)]
    filled = (known.at[free].add(jnp.where(used, each, 0)) for each in (means, draw))
    return Completion(log_mass, *filled)


def mean_field_mass(model: Pairwise, values: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """A quick lower bound on `Completion.log_mass`, which is exact for a row with no NaN."""
    unknown = np.isnan(values)
    means, free = np.where(unknown, rates, values), np.flatnonzero(unknown.any(0))
    for step in range(_MEAN_FIELD_STEPS):
        target = expit(model.units.bias[free] + means @ model.couplings[:, free])
        # Units that move at once would swing about, unless they go only half of the way.
        means[:, free] += unknown[:, free] * (target - means[:, free]) / (2 if step else 1)
    entropy = (entr(means[:, free]) + entr(1 - means[:, free])).sum(1)
    return (means * (model.units.bias + means @ model.couplings / 2)).sum(1) + entropy
