"""Samples at equilibrium, with the number of steps chosen by watching the chains."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from reverie.arrays import Array
from reverie.keys import Key, Seed, key_from
from reverie.sampling.annealing import anneal_from_base
from reverie.sampling.atlas import N_SCOUTS, Atlas, explore, mixer
from reverie.sampling.diagnostics import memory
from reverie.sampling.gibbs import shown
from reverie.sampling.kernel import AbstractKernel, Chains, Target
from reverie.sampling.paths import AbstractPath, AbstractUnitsPath
from reverie.sampling.smooth import AbstractSmooth
from reverie.units import State

N_CHAINS = 256
FORGOTTEN = 0.2
"""Three standard errors of a correlation across `N_CHAINS` chains that have none."""

_JUMP_RATE = 0.25
_FIRST_LAG = 8
_CLOSEST = 32
_LONGEST_LAG = 1 << 14
_WORK = 1 << 30  # the longest lag, times the number of weights


class Mixing(NamedTuple):
    """The `memory` that chains had left after each number of steps."""

    lags: list[int]
    memories: list[float]


class Sampler:
    """Chains on the model at the end of a path. They begin near its equilibrium."""

    def __init__(
        self, seed: Seed, path: AbstractPath, kernel: AbstractKernel, starts: State
    ) -> None:
        self._seed, self._n_runs, self._max_lag = seed, 0, _max_lag(path)
        self._target, self._kernel, self._hidden = jax.device_put(path.model), kernel, starts

    def settle(self) -> Mixing:
        """Run for twice as long each time, until a run leaves no memory or the budget is spent."""
        mixing, lag = Mixing([], []), _FIRST_LAG
        field, _ = self._run(4 * lag)
        while lag <= self._max_lag:
            before, (field, _) = field, self._run(lag)
            mixing.lags.append(lag)
            mixing.memories.append(memory(before, field))
            if mixing.memories[-1] < FORGOTTEN:
                break
            lag *= 2
        return mixing

    def draws(self, n_blocks: int, n_steps: int | None = None) -> Iterator[np.ndarray]:
        """Blocks of `N_CHAINS` visible states, ``n_steps`` apart.

        By default many blocks share one budget. Closer draws are more alike, but no less fair.
        """
        if n_steps is None:
            lags, memories = self.settle()
            n_steps = min(lags[-1], max(2 * self._max_lag // n_blocks, _CLOSEST))
            if memories[-1] >= FORGOTTEN:
                warnings.warn(
                    f"The chains had not mixed after {lags[-1]} steps (correlation "
                    f"{memories[-1]:.2f}), so clusters may be out of proportion. "
                    "Pass a larger n_steps to run them for longer.",
                    ConvergenceWarning,
                    stacklevel=3,
                )
        for _ in range(n_blocks):
            yield self._run(n_steps)[1]

    def _run(self, n_steps: int) -> tuple[np.ndarray, np.ndarray]:
        """The visible field and a visible sample, after some more steps."""
        # Short calls let Ctrl-C through.
        for done in range(0, n_steps, 256):
            self._n_runs += 1
            key, count = key_from((*self._seed, 5, self._n_runs)), min(256, n_steps - done)
            hidden, field, visible = _run(
                key, self._target, self._kernel, self._hidden, np.array(count)
            )
            self._hidden = np.asarray(hidden)
        return np.asarray(field), np.asarray(visible)


class AtlasSampler(Sampler):
    """By Gibbs steps and mode jumps."""

    def __init__(
        self, seed: Seed, path: AbstractUnitsPath, atlas: Atlas, jumps: bool = True
    ) -> None:
        path, rate = jax.device_put(path), _JUMP_RATE * jumps
        quenched = explore((*seed, 1), path)
        if not len(atlas.chains):
            kernel = mixer(atlas.landmarks((*seed, 2), path.model, quenched), rate)
            betas = np.linspace(0, 1, min(_max_lag(path), 1024))
            ends = anneal_from_base((*seed, 3), path, kernel, N_CHAINS, betas)
            scouts = np.concatenate([atlas.scouts[: N_SCOUTS // 2], ends.hidden])
            atlas = Atlas(ends.resampled(N_CHAINS), scouts)
        kernel = mixer(atlas.landmarks((*seed, 4), path.model, quenched), rate)
        super().__init__(seed, path, kernel, atlas.starts(N_CHAINS))


def _max_lag(path: AbstractPath) -> int:
    return int(np.clip(_WORK // path.size, 64, _LONGEST_LAG))


@eqx.filter_jit
def _run(
    key: Key, target: Target, kernel: AbstractKernel, hidden: State, n_steps: Array
) -> tuple[State, Array, State]:
    walk, draw = jax.random.split(key)
    chains = kernel.run(walk, target, Chains.at(target, hidden), n_steps)
    if isinstance(target, AbstractSmooth):
        # Whitened positions have no main direction, and the energy is often the slowest of all.
        level = 3 * jax.nn.standardize(chains.field - chains.field[0], axis=0)
        return chains.hidden, jnp.hstack([chains.hidden, level]), chains.hidden
    return chains.hidden, chains.field, shown(draw, target, chains)
