"""Parallel trajectory tempering (Bereux, Decelle, Furtlehner and Seoane), on reverie's core.

The chains swap states with a reservoir of samples of the last checkpoint. This version checks
acceptance every ten updates, and refills the reservoir with a fixed number of steps where the
authors measure autocorrelation times. It is a rival in `kernels.py`, not part of the library.
"""

import time
from dataclasses import replace
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from reverie.keys import key_from
from reverie.sampling.gibbs import Gibbs
from reverie.sampling.kernel import Chains
from reverie.training.contrastive import Contrastive
from reverie.training.objectives import AbstractObjective

DEPTH = 10  # reservoir states for each chain
_BURN_IN, _THINNING = 3, 5
_UPDATES_PER_CHECK = 10


class Carry(NamedTuple):
    hidden: Any
    landmarks: Any
    ladder: None
    checkpoint: Any
    reservoir: Any  # (DEPTH, chains, hidden)
    acceptance: Any


def swap(key, target, checkpoint, hidden, reservoir):
    """Offer each chain a reservoir state in exchange for its own. Returns both, and the rate."""
    pick, turn, test = jax.random.split(key, 3)
    shelf = jax.random.randint(pick, (), 0, len(reservoir))
    offered = jnp.roll(reservoir[shelf], jax.random.randint(turn, (), 0, len(hidden)), axis=0)
    both = jnp.stack([hidden, offered])
    own, other = target.hidden_free_energy(both) - checkpoint.hidden_free_energy(both)
    chance = jnp.minimum(jnp.exp(own - other), 1)
    hidden, offered = jnp.where(
        (jax.random.uniform(test, chance.shape) < chance)[:, None], both[::-1], both
    )
    return hidden, reservoir.at[shelf].set(offered), chance.mean()


class TrajectoryTempering(AbstractObjective):
    plain: Contrastive

    def gradient(self, key, model, carry, batch):
        first, second = jax.random.split(key)
        hidden, reservoir, rate = swap(
            first, model.energy(), carry.checkpoint, carry.hidden, carry.reservoir
        )
        gradient, particles = self.plain.gradient(
            second, model, carry._replace(hidden=hidden), batch
        )
        return gradient, Carry(*particles, carry.checkpoint, reservoir, rate)

    def review(self, model, carry, batch):
        return self.plain.review(model, carry, batch)


@eqx.filter_jit
def _checkpointed(key, model, carry, clean):
    """A carry whose checkpoint is this model, from the last one's untouched reservoir."""
    target = model.energy()

    def step(state, key):
        first, second = jax.random.split(key)
        hidden, reservoir, _ = swap(first, target, carry.checkpoint, *state)
        hidden = Gibbs().step(second, target, Chains.at(target, hidden)).hidden
        return (hidden, reservoir), hidden

    keys = jax.random.split(key, (_BURN_IN + DEPTH) * _THINNING)
    (hidden, _), visited = jax.lax.scan(step, (carry.hidden, clean), keys)
    return carry._replace(
        hidden=hidden, checkpoint=target, reservoir=visited[::_THINNING][_BURN_IN:]
    )


def train(run, prior, seconds):
    """Drive a run of plain PCD with trajectory tempering, for some time."""
    model, particles, optimizer = run.state
    carry = Carry(*particles, model.energy(), jnp.stack([particles.hidden] * DEPTH), jnp.float32(1))
    run.learner = replace(run.learner, objective=TrajectoryTempering(run.learner.objective))
    run.state = saved = run.state._replace(carry=carry, optimizer=optimizer)
    top, share, started, run.decay, run.deadline = run.rate, 1.0, time.monotonic(), 0, float("inf")
    while (progress := (time.monotonic() - started) / seconds) < 1:
        prior.warm_up(progress)
        model = replace(run.state.model, decay=jnp.float32(prior.strength))
        run.state, run.rate = run.state._replace(model=model), top * min(share, (1 - progress) ** 2)
        run.n_rows = (run.step + _UPDATES_PER_CHECK) * run.rows_per_step
        list(run)
        model, carry, _ = run.state
        if carry.acceptance < 0.1:
            run.state, share = saved, run.rate / top / 2
            continue
        share = min(share * 1.1, 1.0)
        if carry.acceptance < 0.3:
            carry = _checkpointed(key_from((run.step,)), model, carry, saved.carry.reservoir)
            run.state = saved = run.state._replace(carry=carry)
