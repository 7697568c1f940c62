"""Timing jobs side by side."""

import statistics
import time

import jax
import jax.numpy as jnp

from reproductions.record import timed

N_ROUNDS = 5


def race(ours, theirs, variants=None):
    """Median work per second of jobs given as ``(callable, work)``, taking turns.

    Our first call is cold; what it takes beyond a warm one is the compile time.
    """
    jobs = {"reverie": ours, **theirs, **(variants or {})}
    jax.clear_caches()
    cold = {name: timed(job)[1] for name, (job, _) in jobs.items()}
    seconds = {name: [] for name in jobs}
    for _ in range(N_ROUNDS):
        for name, (job, _) in jobs.items():
            time.sleep(0.3)  # lets the last library's threads stop spinning
            seconds[name].append(timed(job)[1])
    warm = {name: statistics.median(times) for name, times in seconds.items()}
    rates = {name: work / warm[name] for name, (_, work) in jobs.items()}
    ratio = rates["reverie"] / max(rates[name] for name in theirs)
    return {**rates, "ratio": ratio, "compile": cold["reverie"] - warm["reverie"]}


def products(shapes, n_steps):
    """A job that does nothing but a step's matrix products: the most that dense float32 allows."""
    pairs = [
        (jnp.ones((rows, inner)), jnp.ones((columns, inner))) for rows, inner, columns in shapes
    ]

    @jax.jit
    def job(pairs):
        def step(_, pairs):
            results = jax.lax.optimization_barrier([a @ b.T for a, b in pairs])
            return [
                (a.at[0, 0].set(c[0, 0] * 0), b) for (a, b), c in zip(pairs, results, strict=True)
            ]

        return jax.lax.fori_loop(0, n_steps, step, pairs)

    return lambda: jax.block_until_ready(job(pairs))
