"""The deep autoencoder."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.utils._param_validation import Interval

from reverie.encoding.kinds import Kind
from reverie.estimators.base import AUTO, PENALTY, RandomState
from reverie.estimators.coder import CODER_CONSTRAINTS, StackedCoder
from reverie.estimators.coder_fit import Job
from reverie.estimators.rbm_recipe import default_n_hidden, unless_auto
from reverie.estimators.unrolling import pretrained
from reverie.models.autoencoder import Autoencoder, Reconstruction


class DeepAutoencoder(StackedCoder):
    """Short real codes: a stack of RBMs, unrolled and fine-tuned to reconstruct each row.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int or "auto"
        Units in each layer from the data up, the last being the code. By default three layers, with
        a code of a quarter of the columns, from 2 to 30.
    visible : {"auto", "bernoulli", "spin", "categorical", "gaussian", "counts"} or dict
        Kind of the data, as for RBM.
    pretrain_iter : int or "auto"
        Epochs for each RBM. By default 500 to 5,000 updates.
    n_iter : int or "auto"
        Exact number of epochs of fine-tuning. By default the length follows from the data's shape,
        and held-out rows stop it early if it overfits.
    input_dropout : float or "auto"
        Share of the inputs left out of each update. By default none, but half of the words.
    weight_decay : float or "auto"
        Coefficient of an L2 penalty in fine-tuning. By default it follows from the number of rows.
    learning_rate : float or "auto"
        Adam's rate at the start, from which it falls to zero.
    batch_size : int or "auto"
        Rows in an update.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training.
    verbose : bool or int
        Whether to show progress bars on standard error.

    Attributes
    ----------
    components_ : ndarray
        The first layer's filters, a row for each unit.
    hidden_layer_sizes_ : tuple of int
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value for the last run, among them "training_loss".
    n_iter_ : int
        Epochs begun in that run.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CODER_CONSTRAINTS,
        "input_dropout": [Interval(Real, 0, 1, closed="left"), AUTO],
        "weight_decay": [PENALTY, AUTO],
    }

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] | Literal["auto"] = "auto",
        *,
        visible: Literal["auto", Kind] | Mapping[Any, Any] = "auto",
        pretrain_iter: int | Literal["auto"] = "auto",
        n_iter: int | Literal["auto"] = "auto",
        input_dropout: float | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.visible = visible
        self.pretrain_iter = pretrain_iter
        self.n_iter = n_iter
        self.input_dropout = input_dropout
        self.weight_decay = weight_decay
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def _learn(self, job: Job) -> Autoencoder:
        encoding, size = job.data.outline.encoding, default_n_hidden(job.data.outline, True)
        code = int(np.clip(encoding.n_columns // 4, min(2, encoding.n_columns), 30))
        sizes = self._learn_sizes(job, (size, max(size // 2, code), code))
        model = pretrained(job, sizes, self.pretrain_iter, "gaussian")
        masking = unless_auto(self.input_dropout, 0.5 * (encoding.kind == "shares"))
        loss = Reconstruction(masking or None)
        # The more inputs a unit has, the less each should weigh. Reals and words count for more.
        heavy = encoding.kind in ("gaussian", "shares")
        precision = 4 if heavy else np.clip(encoding.width / 200, 0.25, 4)
        decay = unless_auto(self.weight_decay, precision / len(job.data.rows))
        model = replace(model, decay=decay or None)
        return job.trained(model, loss, job.batches(), job.rate(model), self.n_iter, final=True)
