"""A deep belief net that predicts numbers."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from reverie.encoding.kinds import Kind
from reverie.estimators.base import RandomState
from reverie.estimators.predictor import PREDICTOR_CONSTRAINTS, Predictor
from reverie.forms.targets import Numbers
from reverie.models.network import Network


class DBNRegressor(RegressorMixin, Predictor):
    """A pretrained stack of RBMs, fine-tuned to predict one or more numbers at any scale.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int or "auto"
        Units in each hidden layer, from the data up. By default two layers that follow from the
        numbers of rows and columns.
    visible : {"auto", "bernoulli", "spin", "categorical", "gaussian", "counts"} or dict
        Kind of the visible units, as for RBM.
    pretrain_iter : int or "auto"
        Epochs for each RBM, or 0 to start from random weights. By default up to 10,000 updates.
    n_iter : int or "auto"
        Exact number of epochs of fine-tuning. By default the length follows from the data's shape,
        and held-out rows stop it early if it overfits.
    learning_rate : float or "auto"
        The rate at the start of fine-tuning, from which it falls to zero.
    batch_size : int or "auto"
        Rows in an update of fine-tuning.
    dropout : float or "auto"
        Share of the hidden units left out of each update of backpropagation.
    input_dropout : float or "auto"
        The same for the inputs. By default none for 16 columns or fewer.
    semi_supervised : bool
        Whether a missing target marks a row, or a cell, to learn from without it.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training.
    verbose : bool or int
        Whether to show progress bars on standard error.

    Attributes
    ----------
    hidden_layer_sizes_ : tuple of int
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value for fine-tuning, among them "training_loss" and "validation_loss".
    n_iter_ : int
        Epochs of fine-tuning begun.
    """

    _TARGETS = Numbers
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = PREDICTOR_CONSTRAINTS

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] | Literal["auto"] = "auto",
        *,
        visible: Literal["auto", Kind] | Mapping[Any, Any] = "auto",
        pretrain_iter: int | Literal["auto"] = "auto",
        n_iter: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        dropout: float | Literal["auto"] = "auto",
        input_dropout: float | Literal["auto"] = "auto",
        semi_supervised: bool = False,
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.visible = visible
        self.pretrain_iter = pretrain_iter
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.semi_supervised = semi_supervised
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def predict(self, X: Any) -> np.ndarray:
        """The targets of each row, in their own units and in the shape that ``y`` had."""
        rows = self._rows(X)
        return self._targets.decode(self._apply(Network.outputs, rows))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, averaged over the targets, on the cells present."""
        rows = self._rows(X)
        given = self._targets.encode(y, len(rows), self.semi_supervised).T
        found = self._apply(Network.outputs, rows).T * np.sign(self._targets.scale)[:, None]
        weights = np.ones(len(rows)) if sample_weight is None else np.asarray(sample_weight)
        triples = zip(given, found, given == given, strict=True)
        return float(
            np.mean([r2_score(a[k], b[k], sample_weight=weights[k]) for a, b, k in triples])
        )

    def _losses(self, outputs: np.ndarray, targets: np.ndarray, noise: Any) -> np.ndarray:
        return np.nan_to_num(np.square(outputs - targets)).mean(1)

    def _adopt_targets(self, targets: Numbers) -> None:
        self._targets = targets
