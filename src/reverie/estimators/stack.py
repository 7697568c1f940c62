"""What deep models share: unfolding into a network, and bounds on a likelihood."""

from abc import abstractmethod
from collections.abc import Callable
from numbers import Integral
from typing import Any, get_args

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions

from reverie.arrays import Array
from reverie.encoding.kinds import Kind
from reverie.encoding.rows import Rows
from reverie.estimators.base import AUTO, COUNT, EPOCHS, PENALTY, POSITIVE, Encoded
from reverie.estimators.scored import Scored
from reverie.keys import Key, row_keys
from reverie.likelihood.bounds import LogPartition
from reverie.models.network import Layer

N_DRAWS = 32
SHARED_CONSTRAINTS: dict[str, list[Any]] = {
    "hidden_layer_sizes": ["array-like", COUNT, AUTO],
    "visible": [StrOptions({"auto", *get_args(Kind)}), dict],
    "pretrain_iter": [EPOCHS, AUTO],
    "n_iter": [EPOCHS, AUTO],
    "learning_rate": [POSITIVE, AUTO],
    "batch_size": [COUNT, AUTO],
    "weight_decay": [PENALTY, AUTO],
    "max_time": [POSITIVE, None],
    "random_state": ["random_state"],
    "verbose": ["verbose"],
}


class Unfoldable(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Encoded):
    """Layers of features, which can start a network that predicts."""

    hidden_layer_sizes_: tuple[int, ...]
    _n_rows_seen: float  # in training; 0 if that had no epochs
    _n_beside = 0  # columns in `_side_input`

    @abstractmethod
    def _means(self, rows: Rows, depth: int, dtype: Any = np.float32) -> NDArray[np.floating]: ...

    @abstractmethod
    def _unfolded(self) -> tuple[list[Layer], np.ndarray]:
        """The layers of the network that it starts, and the mean of the last one's units."""

    def _side_input(self, rows: Rows) -> np.ndarray:
        """What that network reads beside each row."""
        return np.empty((len(rows), 0), np.float32)

    def transform(self, X: Any) -> NDArray[np.floating]:
        """The means of the top layer's units, given the cells of each row that are present."""
        return self.layer_features(X, -1)

    def layer_features(self, X: Any, layer: int) -> NDArray[np.floating]:
        """As `transform`, for any hidden layer, counted from 0."""
        rows = self._rows(X)
        return self._means(rows, self._depth(layer), rows.float_type)

    def _depth(self, layer: int) -> int:
        """The index from 0 of a hidden layer."""
        return checked_depth(layer, len(self.hidden_layer_sizes_))

    @property
    def _n_features_out(self) -> int:
        return self.hidden_layer_sizes_[-1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Stack(Unfoldable, Scored):
    """A deep model, whose likelihood can only be bounded."""

    @abstractmethod
    def _log_weights(self, rows: Rows) -> NDArray[np.float64]:
        """For each row, `N_DRAWS` log-weights whose exponentials have the mean p(row) Z."""

    @abstractmethod
    def log_partition(self, *arguments: Any, **options: Any) -> LogPartition: ...

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """A lower bound on each row's log-likelihood in nats, from 32 weighted draws of its
        hidden units. It holds on average, and is tighter than the `variational_bound`."""
        return self._scores(self._rows(X))

    def variational_bound(self, X: Any) -> NDArray[np.float64]:
        """Each row's log-likelihood, less the divergence of its approximate posterior."""
        return self._bounds(self._rows(X), lambda weights: weights.mean(1))

    def _scores(self, rows: Rows) -> NDArray[np.float64]:
        return self._bounds(rows, lambda weights: logsumexp(weights, 1, b=1 / weights.shape[1]))

    def _bounds(self, rows: Rows, reduce: Callable) -> NDArray[np.float64]:
        bounds = reduce(self._log_weights(rows)) - self.log_partition().value
        for span, block in rows.blocks():
            bounds[span] += self._encoding.log_density(block)
            bounds[span][np.isnan(block).all(1)] = 0
        return bounds


def checked_depth(layer: int, n_layers: int) -> int:
    if not isinstance(layer, Integral) or not -n_layers <= layer < n_layers:
        raise ValueError(f"layer must be from 0 to {n_layers - 1}, or -1, not {layer!r}.")
    return int(layer % n_layers)


def repeated(log_weight: Callable[..., Array], key: Key, values: Array, *more: Any) -> Array:
    """``log_weight(key, *more)`` for each row, `N_DRAWS` times, with keys that follow from it."""
    keys = row_keys(key, values)

    def one(index: Array, key: Key, more: Any) -> Array:
        row = jax.tree.map(lambda part: part[None], more)
        return log_weight(jax.random.fold_in(key, index), *row)[0]

    def draw(index: Array) -> Array:
        return jax.vmap(one, (None, 0, 0))(index, keys, more)

    return jax.lax.map(draw, jnp.arange(N_DRAWS, dtype=jnp.int32)).T
