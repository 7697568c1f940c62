"""Rows with missing values: their mass with the gaps summed out, and what the gaps hold."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from reverie.arrays import Array, full_precision
from reverie.keys import Key, row_keys
from reverie.likelihood.exact import digits
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.gibbs import Gibbs
from reverie.sampling.kernel import Chains
from reverie.sampling.paths import Path
from reverie.units import Centred, Clamped, PerRow, State

N_CHAINS = 8
AT_A_TIME = 32
_MEAN_FIELD_STEPS = 4


class Posterior(NamedTuple):
    log_mass: PerRow  # minus the free energy, where there is no gap
    hidden: State  # the means given the values that are known
    visible: State


def clamped(model: BlockEnergy, values: Array) -> BlockEnergy:
    """The model given the values that are not NaN."""
    return BlockEnergy(Clamped.on(model.visible, values), model.hidden, model.coupling)


def over_completions(model: BlockEnergy, values: Array, n_values: Array) -> Posterior:
    """Exactly, by visiting every way to fill each row. Sites can take ``n_values`` each."""
    units = Clamped.on(model.visible, values[:, None])
    radices = jnp.where(units.held, 1, n_values)
    totals = radices.prod(-1)

    def terms(index: Array) -> Posterior:
        visible = units.hold(model.visible.spell(digits(index, radices)))
        field = model.hidden_field(visible)
        log_mass = jnp.where(index < totals, -model.free_energy(visible, field), -jnp.inf)
        return Posterior(log_mass, model.hidden.mean(field), visible)

    return _summed(terms, totals.max())


def over_hidden_states(model: BlockEnergy, values: Array, n_values: Array) -> Posterior:
    """Exactly, by visiting every state of hidden sites that can take ``n_values`` each."""
    target, total = clamped(model, values[:, None]), n_values.prod()

    def terms(index: Array) -> Posterior:
        hidden = model.hidden.spell(digits(index, n_values))[None]
        field = model.visible_field(hidden)
        log_mass = jnp.where(index < total, -target.hidden_free_energy(hidden, field), -jnp.inf)
        return Posterior(log_mass, hidden, target.visible.mean(field))

    return _summed(terms, total)


def _summed(terms: Callable[[Array], Posterior], count: Array) -> Posterior:
    """The mixture of ``count`` terms for each row, which come `AT_A_TIME` along the second axis."""
    offsets = jnp.arange(AT_A_TIME, dtype=jnp.int32)

    def add(index: Array, so_far: Posterior) -> Posterior:
        new = terms(index * AT_A_TIME + offsets)
        log_mass = jnp.logaddexp(so_far.log_mass, jax.nn.logsumexp(new.log_mass, axis=1))
        kept, shares = (
            jnp.exp(so_far.log_mass - log_mass),
            jnp.exp(new.log_mass - log_mass[:, None]),
        )
        hidden, visible = (
            kept[:, None] * old
            + jnp.matmul(shares[:, None], more, precision=full_precision())[:, 0]
            for old, more in zip(so_far[1:], new[1:], strict=True)
        )
        return Posterior(log_mass, hidden, visible)

    shapes = jax.eval_shape(terms, offsets)
    n_rows = len(shapes.log_mass)
    means = (jnp.zeros((n_rows, each.shape[-1]), jnp.float32) for each in shapes[1:])
    start = Posterior(jnp.full(n_rows, -jnp.inf, jnp.float32), *means)
    return jax.lax.fori_loop(jnp.int32(0), (count + AT_A_TIME - 1) // AT_A_TIME, add, start)


def by_annealing(
    path: Path, values: Array, counts: Array, salted: Array, key: Key
) -> tuple[Posterior, Array]:
    """An estimate by AIS, whose mass is unbiased, and `N_CHAINS` draws of each row's values.

    ``counts`` are those of the temperatures, and of the sweeps at the last that give the means.
    ``salted`` is as for `row_keys`.
    """
    keys = row_keys(key, values, salted)
    return jax.vmap(_anneal_row, (None, 0, None, 0))(path, values, counts, keys)


def _anneal_row(whole: Path, values: Array, counts: Array, key: Key) -> tuple[Posterior, Array]:
    # At the start the hidden units already feel the known values, and the means of the others.
    # Only the departures from those are annealed, which makes the path short.
    model, base = whole.model, Clamped.on(whole.base_visible, values)
    silence = jnp.zeros_like(base.state)
    guess = base.mean(silence)
    pull = model.hidden_field(guess)
    hidden = model.hidden.shifted(pull)
    visible = Centred(Clamped(model.visible, base.held, base.state), guess)
    path = Path(BlockEnergy(visible, hidden, model.coupling), whole.base_visible, hidden)
    n_steps, n_averaged = counts
    start, climb, pick, rest, last = jax.random.split(key, 5)

    def anneal(index: Array, carry: tuple[Chains, PerRow]) -> tuple[Chains, PerRow]:
        before, after = (
            (index + each).astype(jnp.float32) / n_steps.astype(jnp.float32) for each in (0, 1)
        )
        log_weights = carry[1] + path.log_weight(before, after, carry[0])
        return Gibbs().step(jax.random.fold_in(climb, index), path.at(after), carry[0]), log_weights

    carry = Chains.at(model, path.base_sample(start, N_CHAINS)), jnp.zeros(N_CHAINS, jnp.float32)
    chains, log_weights = jax.lax.fori_loop(jnp.int32(0), n_steps, anneal, carry)
    log_base = base.log_normalizer(silence) + model.hidden.log_normalizer(pull)
    log_mass = log_base + jax.nn.logsumexp(log_weights, b=jnp.float32(1 / N_CHAINS))

    marks = (
        jax.random.uniform(pick, dtype=jnp.float32) + jnp.arange(N_CHAINS, dtype=jnp.float32)
    ) / N_CHAINS
    chosen = (jnp.cumsum(jax.nn.softmax(log_weights))[:-1] <= marks[:, None]).sum(-1)

    def average(index: Array, carry: tuple[Chains, State, State]) -> tuple[Chains, State, State]:
        down, up = jax.random.split(jax.random.fold_in(rest, index))
        field = model.hidden_field(visible.sample(down, carry[0].field))
        chains = Chains.at(model, model.hidden.sample(up, field))
        return chains, carry[1] + model.hidden.mean(field), carry[2] + visible.mean(chains.field)

    chains = jax.tree.map(lambda part: part[chosen], chains)
    sums = chains, jnp.zeros_like(chains.hidden), jnp.zeros_like(chains.field)
    chains, *totals = jax.lax.fori_loop(jnp.int32(0), n_averaged, average, sums)
    means = (total.mean(0) / n_averaged.astype(jnp.float32) for total in totals)
    return Posterior(log_mass, *means), model.visible.values(visible.sample(last, chains.field))


def mean_field_mass(model: BlockEnergy, values: Array) -> PerRow:
    """A quick lower bound on `Posterior.log_mass`, which is exact for a row with no gap."""
    units = Clamped.on(model.visible, values)

    def step(_: Array, field: Array) -> Array:
        return model.visible_field(model.hidden.mean(model.hidden_field(units.mean(field))))

    field = jax.lax.fori_loop(0, _MEAN_FIELD_STEPS, step, jnp.zeros_like(units.state))
    means = units.mean(field)
    own = units.log_normalizer(field) - (means * field).sum(-1)
    return own + model.hidden.log_normalizer(model.hidden_field(means))
