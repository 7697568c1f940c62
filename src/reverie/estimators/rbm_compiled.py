"""What an RBM computes for each row, on encoded values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from reverie.arrays import Array
from reverie.estimators.blocks import map_blocks
from reverie.keys import Key
from reverie.sampling.atlas import N_SCOUTS
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.gibbs import Gibbs, sweep
from reverie.sampling.kernel import Chains
from reverie.units import AbstractPlainUnits

Model = BlockEnergy[AbstractPlainUnits]

_QUENCH = 30


def apply(function: Callable[..., Array], model: Model, *more: Any, **options: Any) -> Any:
    """`map_blocks` for an RBM."""
    copies = 1 if model.visible.n_sites == len(model.visible.bias) else 3  # one-hot needs room
    width = copies * len(model.visible.bias) + len(model.hidden.bias)
    return map_blocks(function, model, *more, width=width, **options)


def free_energies(model: Model, values: Array) -> Array:
    return model.free_energy(model.visible.embed(values))


def hidden_means(model: Model, values: Array) -> Array:
    return model.hidden.mean(model.hidden_field(model.visible.embed(values)))


def hidden_variances(model: Model, values: Array) -> Array:
    field = model.hidden_field(model.visible.embed(values))
    return jax.jvp(model.hidden.mean, (field,), (jnp.ones_like(field),))[1]


def visible_means(model: Model, hidden: Array) -> Array:
    return model.visible.mean(model.visible_field(hidden))


def swept(model: Model, values: Array, n_steps: Array, key: Key) -> Array:
    visible = model.visible.embed(values)
    target = replace(model, visible=model.visible.fitted_to(visible))
    return model.visible.values(sweep(key, target, visible, n_steps))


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
