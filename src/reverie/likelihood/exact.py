"""The partition function by summing over every state of the smaller layer."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import logsumexp

from reverie.arrays import Array
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.pairwise import Pairwise
from reverie.units import AbstractPlainUnits

MAX_STATES = 1 << 26
_BLOCK_CELLS = 1 << 18
_BLOCKS_PER_CALL = 1024


def n_states(units: AbstractPlainUnits) -> float:
    """How many states a layer has, or infinity if they are far too many to visit."""
    return math.inf if np.log2(units.n_values).sum() > 62 else float(units.n_values.prod())


def digits(index: Array, radices: Array) -> Array:
    """The value of each site in the states with these numbers, if sites take so many values."""
    places = radices.__array_namespace__().cumprod(radices, axis=-1, dtype=np.int32) // radices
    numbers, places, radices = jnp.broadcast_arrays(index[:, None], places, radices)
    return jax.lax.rem(jax.lax.div(numbers, places), radices).astype(jnp.float32)


def enumeration_cost(model: BlockEnergy[AbstractPlainUnits]) -> float:
    """The number of unit evaluations in `exact_log_partition`."""
    width = len(model.visible.bias) + len(model.hidden.bias)
    if isinstance(model, Pairwise):  # its layers are too narrow for the product to be cheap
        width = model.couplings.size
    fewest = min(n_states(model.visible), n_states(model.hidden))
    return fewest * width if fewest <= MAX_STATES else math.inf


def exact_log_partition(model: BlockEnergy[AbstractPlainUnits]) -> float:
    """Log Z, in memory that does not grow with the number of states."""
    if enumeration_cost(model) == math.inf:
        sizes = f"{model.visible.n_sites} visible and {model.hidden.n_sites} hidden units"
        sizes = f"{model.hidden.n_sites} units in one" if isinstance(model, Pairwise) else sizes
        raise ValueError(
            "An exact log partition function needs a layer of at most 2**26 states, but this model "
            f"has {sizes}. Use method='ais'."
        )
    over_hidden = n_states(model.hidden) <= n_states(model.visible)
    radices = tuple((model.hidden if over_hidden else model.visible).n_values.astype(int).tolist())
    total = math.prod(radices)
    width = len(model.visible.bias) + len(model.hidden.bias)
    size = min(total, max(64, _BLOCK_CELLS // width))
    n_blocks = min(_BLOCKS_PER_CALL, -(-total // size))
    starts = np.arange(0, total, size * n_blocks, dtype=np.int32)
    shape = size, n_blocks
    sums = [_sum_blocks(model, np.array(start), shape, radices, over_hidden) for start in starts]
    return float(logsumexp(np.asarray(sums, np.float64)))


@eqx.filter_jit
def _sum_blocks(
    model: BlockEnergy, start: Array, shape: tuple[int, int], radices: tuple[int, ...], hidden: bool
) -> Array:
    units, (size, n_blocks) = model.hidden if hidden else model.visible, shape
    free_energy = model.hidden_free_energy if hidden else model.free_energy

    def block(first: Array) -> Array:
        index = first + jnp.arange(size, dtype=jnp.int32)
        energies = free_energy(units.spell(digits(index, np.array(radices, np.int32))))
        return jax.nn.logsumexp(-energies, where=index < math.prod(radices))

    return jax.lax.map(block, start + size * jnp.arange(n_blocks, dtype=jnp.int32))
