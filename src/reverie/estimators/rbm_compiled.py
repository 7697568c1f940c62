"""What an RBM computes for each row, on encoded values."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from reverie.arrays import Array
from reverie.estimators.blocks import map_blocks
from reverie.estimators.rows import Rows
from reverie.keys import Key
from reverie.sampling.atlas import N_SCOUTS
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.gibbs import Gibbs, chains_from, sweep
from reverie.sampling.kernel import AbstractKernel, Chains
from reverie.units import AbstractPlainUnits, Clamped

Model = BlockEnergy[AbstractPlainUnits]

_BURN_IN = 100
_AVERAGED = 200
_QUENCH = 30


def apply(function: Callable[..., Array], model: Model, *more: Any, **options: Any) -> np.ndarray:
    """`map_blocks` for an RBM."""
    copies = 1 if model.visible.n_sites == len(model.visible.bias) else 3  # one-hot needs room
    width = copies * len(model.visible.bias) + len(model.hidden.bias)
    return map_blocks(function, model, *more, width=width, **options)


def free_energy(model: Model, values: np.ndarray) -> NDArray[np.float64]:
    return apply(free_energies, model, Rows.of(values))


def free_energies(model: Model, values: Array) -> Array:
    return model.free_energy(model.visible.embed(values))


def hidden_means(model: Model, values: Array) -> Array:
    return model.hidden.mean(model.hidden_field(model.visible.embed(values)))


def visible_means(model: Model, hidden: Array) -> Array:
    return model.visible.values(model.visible.mean(model.visible_field(hidden)))


def swept(model: Model, values: Array, n_steps: Array, key: Key) -> Array:
    return model.visible.values(sweep(key, model, model.visible.embed(values), n_steps))


def clamped(model: Model, values: Any) -> BlockEnergy:
    """The model given the values that are not NaN."""
    held = values == values
    state = model.visible.embed(values.__array_namespace__().where(held, values, 0))
    return BlockEnergy(Clamped(model.visible, held, state), model.hidden, model.coupling)


def completed(model: Model, values: Array, kernel: AbstractKernel, key: Key) -> Array:
    """Each missing value's mean, or likeliest letter, given the rest of its row."""
    target = clamped(model, values)
    start, burn, average = jax.random.split(key, 3)
    guess = target.visible.mean(jnp.zeros_like(target.visible.state))
    chains = kernel.run(burn, target, chains_from(start, target, guess), _BURN_IN)

    def accumulate(index: Array, carry: tuple[Chains, Array]) -> tuple[Chains, Array]:
        chains = kernel.step(jax.random.fold_in(average, index), target, carry[0])
        return chains, carry[1] + target.visible.mean(chains.field)

    _, total = jax.lax.fori_loop(0, _AVERAGED, accumulate, (chains, jnp.zeros_like(guess)))
    return model.visible.values(total / _AVERAGED)


@eqx.filter_jit
def quenched(model: Model, key: Key) -> tuple[Array, Array, Array]:
    """Hidden states settled from scattered starts, and the mean and variance of their visibles."""
    scatter, settle, draw = jax.random.split(key, 3)
    density = jnp.linspace(0, 1, N_SCOUTS, dtype=jnp.float32)[:, None]
    on = jax.random.uniform(scatter, (N_SCOUTS, model.hidden.n_sites), jnp.float32) < density
    start = Chains.at(model, model.hidden.spell(on.astype(jnp.float32)))
    chains = Gibbs().run(settle, model, start, _QUENCH)
    visible = model.visible.sample(draw, chains.field)
    return chains.hidden, model.visible.mean(chains.field).mean(0), visible.var(0)
