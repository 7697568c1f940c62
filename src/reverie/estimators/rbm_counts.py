"""What is particular to word counts: a partition function for each length, and perplexity."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from scipy.interpolate import CubicSpline

from reverie.arrays import Array
from reverie.encoding.rows import Rows
from reverie.estimators.rbm_compiled import Model, apply


def of_length(model: Any, length: int) -> Model:
    return replace(model, visible=replace(model.visible, length=np.array([length], np.float32)))


def log_partitions(lengths: np.ndarray, at: Callable[[int], float], exact: bool) -> np.ndarray:
    """Log Z at each length. If that is costly, it is found at powers of four and interpolated.

    It is smooth in the length, which acts as an inverse temperature.
    """
    distinct, which = np.unique(lengths.astype(int), return_inverse=True)
    if exact or len(distinct) == 1:
        return np.array([at(length) for length in distinct.tolist()])[which]
    # Knots that do not depend on the rows give each row the same score in any company.
    powers = np.log(distinct.clip(1)) / np.log(4)
    found = np.full(len(distinct), at(0))
    for power in np.unique(np.floor(powers[distinct > 0])):
        knots = np.arange(max(power - 1, 0), power + 2)
        per_word = [(at(int(4**knot)) - at(0)) / 4**knot for knot in knots]
        near = (np.floor(powers) == power) & (distinct > 0)
        found[near] += distinct[near] * CubicSpline(knots, per_word)(powers[near])
    return found[which]


def halves(rows: Rows) -> Rows:
    """Each document's words dealt into two halves, at random but repeatably, side by side."""
    whole = scipy.sparse.csr_array(rows.matrix, dtype=np.int64, copy=True)
    whole.sum_duplicates()
    first = whole.copy()
    first.data = np.random.default_rng(0).binomial(whole.data, 0.5)
    return pair(Rows(first), Rows(whole - first))


def pair(seen: Rows, unseen: Rows) -> Rows:
    if len(seen) != len(unseen):
        raise ValueError(f"held_out has {len(unseen)} rows, but X has {len(seen)}.")
    both = [scipy.sparse.csr_array(each.matrix) for each in (seen, unseen)]
    return Rows(scipy.sparse.hstack(both, format="csr"))


def completion(model: Model, paired: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The log-probability of each second half given the first, and its number of words."""
    return tuple(apply(_completion, model, paired).T)


def _completion(model: Model, values: Array) -> Array:
    seen, unseen = jnp.split(values, 2, axis=-1)
    field = model.visible_field(model.hidden.mean(model.hidden_field(seen)))
    log_shares = jax.nn.log_softmax(model.visible.bias + field)
    return jnp.stack([(unseen * log_shares).sum(-1), unseen.sum(-1)], axis=-1)
