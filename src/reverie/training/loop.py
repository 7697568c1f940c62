"""The one training loop: Python around compiled chunks of steps."""

import math
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from sklearn.exceptions import ConvergenceWarning

from reverie.arrays import Array
from reverie.keys import Key, Seed, key_from
from reverie.training.batches import Batches
from reverie.training.learners import AbstractLearner, LearnerState
from reverie.training.objectives import Batch, Metrics

_CHUNK_CELLS = 1 << 21
_CHUNK_STEPS = 128
_LARGEST_PARAMETER = 1e8
_MAX_RETREATS = 30
_LANDING = 0.1


@dataclass
class Run:
    """A learner's progress through ``n_rows`` rows of a stream of batches.

    Iterating trains it, and hands control back after each chunk. Between chunks a caller may read
    or replace any field. Keys and batches follow from ``step`` alone, so a run that is taken up
    again equals an unbroken one.
    """

    learner: AbstractLearner
    state: LearnerState
    batches: Batches
    seed: Seed
    n_rows: int
    rate: float
    decay: float = 1.0  # the share of the run, at its end, over which the rate falls to zero
    deadline: float = math.inf  # on the clock of `time.monotonic`
    least_seconds: float = 0.0  # that it gets after its first chunk, whatever the deadline
    chunk_steps: int = _CHUNK_STEPS  # the most; fewer cost no compilation
    step: int = 0
    progress: float = 0.0

    @property
    def rows_per_step(self) -> int:
        return min(self.batches.batch_size, self.batches.n_rows)

    @property
    def n_steps(self) -> int:
        return -(-self.n_rows // self.rows_per_step)

    @property
    def n_epochs(self) -> float:
        return min(self.step * self.rows_per_step, self.n_rows) / self.batches.n_rows

    def __iter__(self) -> Iterator[dict[str, float]]:
        started, key, retreats = time.monotonic(), key_from(self.seed), 0
        batch = (self.batches.batch_size, self.batches.n_columns)
        # Each chunk copies the model, so a large model needs large chunks.
        cells = max(_CHUNK_CELLS, *(leaf.size for leaf in jax.tree.leaves(self.state.model)))
        capacity = min(max(cells // math.prod(batch), 1), _CHUNK_STEPS)
        buffer = aligned_zeros((capacity, *batch))  # reused, since fresh pages are slow to touch
        first = self.step
        while self.step < self.n_steps:
            chunk, n_steps = self._chunk(buffer)
            spent = (time.monotonic() - started) / max(self.deadline - started, 1e-9)
            spent *= self.step > first  # however late it is, the first chunk learns
            rates = self._rates(len(chunk.weights), spent)
            span = np.array([self.step, n_steps], np.int32)
            state, metrics, sound = _advance(self.learner, self.state, key, chunk, rates, span)
            if not sound:
                retreats = self._retreat(retreats)
                continue
            if self.step == first and self.least_seconds:  # that chunk's time went on compiling
                started = time.monotonic()
                self.deadline = max(self.deadline, started + self.least_seconds)
            self.state = state
            self.step += n_steps
            self.progress = min(1.0, max(self.step / self.n_steps, 2 * spent - 1))
            measures = {name: float(value) for name, value in metrics.items()}
            yield {"learning_rate": float(rates[n_steps - 1]), **measures}
            if time.monotonic() >= self.deadline:
                return

    def _rates(self, n_steps: int, spent: float) -> np.ndarray:
        if not self.decay:
            return np.full(n_steps, self.rate, np.float32)
        # A deadline takes over the decay only in a run that would otherwise miss it.
        left = np.minimum(1 - (self.step + np.arange(n_steps)) / self.n_steps, 2 * (1 - spent))
        left = np.clip(left / self.decay, 0, 1)
        # Linear but for a soft landing, which the balance between distant modes needs to settle.
        return (self.rate * left**2 * (1 + _LANDING) / (left + _LANDING)).astype(np.float32)

    def _retreat(self, retreats: int) -> int:
        if retreats == _MAX_RETREATS:
            raise ValueError("Training diverges at every learning rate; check the optimizer.")
        if not retreats:
            message = "Training diverged, and went on from a sound state at a lower learning rate."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.rate /= 4
        return retreats + 1

    def _chunk(self, values: np.ndarray) -> tuple[Batch, int]:
        """The next batches, padded to a shape that does not depend on the number of rows."""
        size, used = self.batches.batch_size, self.rows_per_step
        capacity = len(values)
        start = self.step * used
        stop = start + min(capacity, self.chunk_steps) * used
        rows = self.batches.draw(start, min(stop, self.n_rows))
        n_steps = -(-len(rows) // used)
        slots = np.arange(n_steps)[:, None] * used + np.arange(size) % used
        self.batches.take(rows[slots.ravel() % len(rows)], values[:n_steps].reshape(slots.size, -1))
        weights = np.zeros((capacity, size), np.float32)
        weights[:n_steps, :used] = (slots[:, :used] < len(rows)) * (size / used)
        return jax.device_put(Batch(values, weights), _by_row(size)), n_steps


def aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Zeros on a 64-byte boundary, which JAX on a CPU takes without a copy."""
    buffer = np.zeros(math.prod(shape) + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + math.prod(shape)].reshape(shape)


def _by_row(batch_size: int) -> NamedSharding | None:
    """Rows split evenly over the local devices. Chains follow the rows they are paired with."""
    devices = jax.local_devices()
    n_devices = math.gcd(batch_size, len(devices))
    if n_devices == 1:
        return None
    return NamedSharding(Mesh(np.array(devices[:n_devices]), "rows"), PartitionSpec(None, "rows"))


@eqx.filter_jit
def _advance(
    learner: AbstractLearner, state: LearnerState, key: Key, chunk: Batch, rates: Array, span: Array
) -> tuple[LearnerState, Metrics, Array]:
    first, n_steps = span

    def batch(index: Array) -> Batch:
        return Batch(*(jax.lax.dynamic_index_in_dim(part, index, keepdims=False) for part in chunk))

    def step(index: Array, state: LearnerState) -> LearnerState:
        step_key = jax.random.fold_in(key, first + index)
        return learner.step(step_key, state, batch(index), rates[index])

    state = jax.lax.fori_loop(jnp.int32(0), n_steps, step, state)
    state, metrics = learner.finish(state, batch(n_steps - 1))
    bounded = [(abs(leaf) < _LARGEST_PARAMETER).all() for leaf in jax.tree.leaves(state.model)]
    return state, metrics, jnp.stack(bounded).all()
