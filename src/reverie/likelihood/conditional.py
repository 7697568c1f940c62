"""The log-likelihood of each row given its context, on which the partition function depends."""

import math
import warnings
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

from reverie.arrays import Array
from reverie.keys import Key, Seed, key_from
from reverie.likelihood.exact import digits, n_states
from reverie.sampling.annealing import anneal
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.gibbs import Gibbs
from reverie.sampling.paths import Path
from reverie.units import PerRow, State

if TYPE_CHECKING:
    from reverie.training.batches import Batches
    from reverie.training.conditional import AbstractConditional

MAX_STATES = 1 << 12
_BLOCK = 128
_N_CHAINS = 2
_LENGTHS = (32, 128, 512, 2048)
_TOLERANCE = 0.05
_TOLERANCE_PER_SITE = 5e-3
_SLACK = 4


def conditional_scores(
    seed: Seed, model: "AbstractConditional", batches: "Batches", n_temperatures: int | None = None
) -> NDArray[np.float64]:
    """Exact if a layer has few states. Else by reverse AIS from each row, which errs low.

    By default the run is as long as it takes to agree with a forward one, which errs high, on a
    sample of the rows.
    """
    model, probe = jax.device_put(model), _padded(batches.rows(batches.sample(_BLOCK)))
    path = _path(key_from(seed), model, probe)[0]
    layers = path.base_visible, path.base_hidden
    exact = min(map(n_states, layers)) <= MAX_STATES
    over_hidden = n_states(layers[1]) <= n_states(layers[0])
    length = 0 if exact else n_temperatures or _length_needed(seed, model, probe)
    scores = np.empty(batches.n_rows)
    for start in range(0, batches.n_rows, _BLOCK):
        which = np.arange(start, min(start + _BLOCK, batches.n_rows))
        values = _padded(batches.rows(which))
        found = (
            _exact(model, values, layers[over_hidden].n_sites, over_hidden)
            if exact
            else _annealed((*seed, start), model, values, length, reverse=True)
        )
        scores[which] = np.asarray(found)[: len(which)]
    return scores


def _padded(values: np.ndarray) -> np.ndarray:
    return np.resize(values, (_BLOCK, values.shape[1]))


def _length_needed(seed: Seed, model: Any, probe: np.ndarray) -> int:
    n_sites = jax.eval_shape(model.given, probe)[1].shape[1]
    tolerance, last = max(_TOLERANCE, _TOLERANCE_PER_SITE * n_sites), (0, -math.inf)
    for length in _LENGTHS:
        high, low = (_annealed(seed, model, probe, length, back).mean() for back in (False, True))
        if (gap := high - low) < tolerance:
            return length
        if gap < _SLACK * tolerance and abs(low - last[1]) < tolerance:
            return last[0]  # the reverse run has settled, as it does before the forward one
        last = length, low
    if gap > max(1, _SLACK * tolerance):
        warnings.warn(
            f"Forward and reverse AIS still differ by {gap:.1f} nats after {length} temperatures, "
            "so the likelihood is taken at the pessimistic end. Pass a larger n_temperatures.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return length


def _annealed(seed: Seed, model: Any, values: np.ndarray, length: int, reverse: bool) -> np.ndarray:
    path, posterior, unnormalised = _path(key_from((*seed, 0)), model, values)
    betas = np.linspace(0, 1, length + 1)
    start = posterior if reverse else path.base_sample(key_from((*seed, 1)), _N_CHAINS)
    weights = anneal((*seed, 2), path, Gibbs(), start, betas[::-1] if reverse else betas)
    ratio = logsumexp(weights.log_weights, axis=0) - math.log(_N_CHAINS)
    return np.asarray(unnormalised, np.float64) + (ratio if reverse else -ratio)


@eqx.filter_jit
def _path(key: Key, model: Any, values: Array) -> tuple[Path, State, PerRow]:
    """From the uncoupled layers; hidden states given the rows; the scores if Z were Z0."""
    energy, data = model.given(values)
    field = energy.hidden_field(data)
    # Adding zeros gives each row its own biases, where all rows share them.
    visible = energy.visible.units.shifted(jnp.zeros_like(data))
    path = Path(energy, visible, energy.hidden.units.shifted(jnp.zeros_like(field)))
    posterior = energy.hidden.sample(key, jnp.broadcast_to(field, (_N_CHAINS, *field.shape)))
    return path, posterior, -energy.free_energy(data, field) - path.base_log_partition()


@eqx.filter_jit
def _exact(model: Any, values: Array, n_bits: int, over_hidden: bool) -> PerRow:
    energy: BlockEnergy
    energy, data = model.given(values)
    free_energy = energy.hidden_free_energy if over_hidden else energy.free_energy
    states = digits(jnp.arange(1 << n_bits, dtype=jnp.int32), np.full(n_bits, 2, np.int32))
    energies = jax.lax.map(lambda state: free_energy(state[None]), states)
    return -energy.free_energy(data) - jax.nn.logsumexp(-energies, axis=0)
