"""A deep Boltzmann machine that predicts classes."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from reverie.encoding.kinds import Kind
from reverie.estimators.base import RandomState
from reverie.estimators.classifier import Classifier
from reverie.estimators.dbm import DBM
from reverie.estimators.predictor import PREDICTOR_CONSTRAINTS
from reverie.estimators.stacking import Data


class DBMClassifier(Classifier):
    """A deep Boltzmann machine, unfolded into a network and fine-tuned to predict classes.

    The first hidden layer reads the second one's mean field beside the row, as it does in the
    machine.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int or "auto"
        Units in each hidden layer, from the data up. By default two layers that follow from the
        numbers of rows and columns.
    visible : {"auto", "bernoulli", "spin", "categorical", "gaussian"} or dict
        Kind of the visible units, as for RBM.
    pretrain_iter : int or "auto"
        Epochs for the RBMs, and again for their joint training. By default up to 10,000 updates.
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
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def _pretrained(self, data: Data, **settings: Any) -> DBM:
        return DBM(n_iter=settings["pretrain_iter"], **settings)._fit(data)
