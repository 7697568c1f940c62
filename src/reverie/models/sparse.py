"""Sparse codes of white data: reconstruction ICA, and predictive sparse decomposition."""

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.models.autoencoder import Autoencoder
from reverie.sampling.energy import Dense
from reverie.training.descent import AbstractLoss
from reverie.units import PerRow, State
from reverie.units.base import row_sums

Atoms = Float[Array, "atoms width"]

_SMOOTHING = 1e-3
_LEARNING_STEPS = 12  # the encoder's guess leaves few to take
_MOST_STEPS = 2000
_TOLERANCE = 1e-4


def normalised(rows: Array) -> Array:
    """Of length one, or as they are if they are zero. Also works on the host."""
    return rows / ((rows * rows).sum(-1, keepdims=True) + 1e-20) ** 0.5


class ReconstructionICA(AbstractLoss):
    """``|W'Wx - x|² + sparsity |Wx|``, for the encoder's one layer.

    The filters have one length, at which they can be a tight frame, so that none can vanish.
    """

    sparsity: Array

    def losses(self, key: Key, model: Autoencoder, values: Array) -> PerRow:
        n_filters, width = model.encoder[0].weights.shape
        filters = Dense(normalised(model.encoder[0].weights))
        codes = filters.up(values)
        misses = filters.down(codes) * (width / n_filters) - values
        return row_sums(misses**2) + self.sparsity * row_sums(jnp.sqrt(_SMOOTHING + codes**2))


class PredictiveSparse(AbstractLoss):
    """``|x - Dz|²/2 + sparsity |z| + |z - f(x)|²/2`` at its best ``z``.

    The atoms have length one, or else the codes would shrink while they grew.
    """

    sparsity: Array

    def losses(self, key: Key, model: Autoencoder, values: Array) -> PerRow:
        atoms, guess = normalised(model.decoder[0].weights.T), model.encoder[0](values)
        fixed = jax.lax.stop_gradient((atoms, guess))
        codes = lasso(fixed[0], values, self.sparsity, fixed[1], 1.0, _LEARNING_STEPS)
        misses = row_sums((Dense(atoms).down(codes) - values) ** 2) + row_sums((codes - guess) ** 2)
        return misses / 2 + self.sparsity * row_sums(abs(codes))


def lasso(
    atoms: Atoms,
    x: State,
    sparsity: ArrayLike,
    guess: State,
    pull: float = 0.0,
    most_steps: int = _MOST_STEPS,
) -> State:
    """The least of ``|x - z atoms|²/2 + sparsity |z| + pull |z - guess|²/2``, by FISTA."""
    dictionary, rate = Dense(atoms), 1 / (_steepest(atoms) + pull)

    def step(state: tuple) -> tuple:
        codes, ahead, age, count, _ = state
        slope = dictionary.up(dictionary.down(ahead) - x) + pull * (ahead - guess)
        moved = ahead - rate * slope
        new = moved - jnp.clip(moved, -rate * sparsity, rate * sparsity)
        # Momentum starts afresh in each row that it has carried uphill.
        age = jnp.where(row_sums((ahead - new) * (new - codes))[:, None] > 0, 0, age + 1)
        return new, new + age / (age + 3) * (new - codes), age, count + 1, abs(new - ahead).max()

    def unsettled(state: tuple) -> Array:
        return (state[3] < most_steps) & (state[4] > _TOLERANCE * rate)

    start = guess, guess, jnp.zeros_like(guess[:, :1]), jnp.int32(0), jnp.float32(jnp.inf)
    return jax.lax.while_loop(unsettled, step, start)[0]


def _steepest(atoms: Atoms) -> Array:
    """A close upper bound on the largest eigenvalue of their Gram matrix: its Schatten 32-norm."""
    gram, bound = atoms.T @ atoms, 1.0
    for level in range(5):
        size = jnp.linalg.norm(gram)
        gram, bound = (gram / size) @ (gram / size), bound * size ** (0.5**level)
    return jnp.asarray(bound)
