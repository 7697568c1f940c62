"""A deep belief net that predicts classes."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from reverie.encoding.kinds import Kind
from reverie.encoding.rows import Rows
from reverie.estimators import dbn_generative
from reverie.estimators.backprop import Plan
from reverie.estimators.base import AUTO, COUNT, PENALTY, RandomState
from reverie.estimators.classifier import Classifier
from reverie.estimators.dbn import DBN
from reverie.estimators.predictor import PREDICTOR_CONSTRAINTS
from reverie.estimators.stack import Unfoldable
from reverie.estimators.stacking import Clock, Data
from reverie.training.history import History


class DBNClassifier(Classifier):
    """A pretrained stack of RBMs, fine-tuned to predict the classes of one or more targets.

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
        Whether a label that is -1 or missing marks a row to learn from without a label.
    noisy_labels : bool
        Whether labels may be wrong. The true class is then hidden, and a confusion is learned.
    generative : bool
        Whether to put label units in the top RBM and fine-tune by up-down, in place of
        backpropagation. The classifier can then draw samples of each class.
    discrimination : float or "auto"
        For the generative kind, the weight of each label's log-probability given its row, beside
        that of the two together. With 0, it is plain up-down, with CD in the top RBM.
    gibbs_steps : int
        For the generative kind, sweeps in the top RBM for each update.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training.
    verbose : bool or int
        Whether to show progress bars on standard error.

    Attributes
    ----------
    classes_ : ndarray, or a list of them for several targets
    confusion_ : ndarray of shape (n_classes, n_classes), or a list of them
        With noisy labels, the probability of each label (column) given each true class (row).
    hidden_layer_sizes_ : tuple of int
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value for fine-tuning, among them "training_loss" and "validation_loss".
    n_iter_ : int
        Epochs of fine-tuning begun.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **PREDICTOR_CONSTRAINTS,
        "noisy_labels": ["boolean"],
        "generative": ["boolean"],
        "discrimination": [PENALTY, AUTO],
        "gibbs_steps": [COUNT],
    }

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
        noisy_labels: bool = False,
        generative: bool = False,
        discrimination: float | Literal["auto"] = "auto",
        gibbs_steps: int = 1,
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
        self.noisy_labels = noisy_labels
        self.generative = generative
        self.discrimination = discrimination
        self.gibbs_steps = gibbs_steps
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    @available_if(lambda self: self.generative)
    def sample(
        self,
        n_samples: int = 1,
        *,
        label: Any = None,
        length: int | None = None,
        n_steps: int | None = None,
        random_state: RandomState = None,
    ) -> Any:
        """New rows of the class ``label``, or of any class. The rest is as for `RBM.sample`."""
        check_is_fitted(self)
        if self._layers:
            raise ValueError("This classifier was not generative when it was fitted; fit it again.")
        given = None if label is None else {self.hidden_layer_sizes_[-2]: self._targets.code(label)}
        seed = self._seed(random_state)
        return self._stack._belief.sample(n_samples, seed, length, given=given, n_steps=n_steps)

    def _plan(self, data: Data, codes: np.ndarray, clock: Clock) -> Plan:
        if self.generative and len(self._sizes) > 1:
            raise ValueError("The generative classifier takes one target, and not several.")
        if self.generative:
            _check_depth(data.sizes(self.hidden_layer_sizes, (1, 1)))
        return super()._plan(data, codes, clock)

    def _learn(self, stack: Unfoldable, plan: Plan, history: History) -> None:
        if not self.generative:
            return super()._learn(stack, plan, history)
        if not isinstance(stack, DBN):
            raise ValueError("The generative classifier can start only from a DBN.")
        _check_depth(stack.hidden_layer_sizes_)
        self._stack = DBN()._adopt(dbn_generative.with_labels(stack._belief, plan, history), {})
        return self._adopt_layers([])

    def _logits(self, rows: Rows) -> NDArray[np.float64]:
        if self._layers:
            return super()._logits(rows)
        return self._stack._belief.apply(dbn_generative.logits, rows)

    def _features(self, rows: Rows) -> NDArray[np.floating]:
        if self._layers:
            return super()._features(rows)
        return self._stack._belief.apply(dbn_generative.features, rows, dtype=rows.float_type)

    @property
    def _n_features_out(self) -> int:
        return self.hidden_layer_sizes_[-1 if self._layers else -2]


def _check_depth(sizes: tuple[int, ...]) -> None:
    if len(sizes) < 2:
        raise ValueError("The generative classifier needs at least two hidden layers.")
