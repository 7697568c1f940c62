"""Sparse autoencoders: reconstruction ICA, and sigmoid units that are seldom on."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from reverie.encoding.kinds import Kind
from reverie.estimators.base import AUTO, PENALTY, RandomState
from reverie.estimators.coder import CODER_CONSTRAINTS, StackedCoder
from reverie.estimators.coder_fit import Job
from reverie.estimators.layers import affine, rectifiers
from reverie.estimators.layerwise import linear_stack, sigmoid_stack
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.models.autoencoder import Autoencoder, Reconstruction
from reverie.models.network import Layer
from reverie.models.sparse import ReconstructionICA, normalised


class SparseAutoencoder(StackedCoder):
    """Features of which few are active at a time, such as independent sources or edges.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int or "auto"
        Units in each layer from the data up, the last being the code. By default one layer, as wide
        as the data up to 256 units.
    visible : {"auto", "bernoulli", "spin", "categorical", "gaussian", "counts"} or dict
        Kind of the data, as for RBM.
    penalty : {"l1", "kl"}
        Reconstruction ICA, with linear filters on whitened data (l1); or sigmoid units whose mean
        activity is held near sparsity_target (kl).
    sparsity_cost : float or "auto"
        Weight of the penalty, beside the loss of reconstruction.
    sparsity_target : float
        Mean activity of each unit, under the penalty kl.
    n_iter : int or "auto"
        Epochs for each layer. By default 1,000 to 10,000 updates.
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
        "penalty": [StrOptions({"l1", "kl"})],
        "sparsity_cost": [PENALTY, AUTO],
        "sparsity_target": [Interval(Real, 0, 1, closed="neither")],
    }

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] | Literal["auto"] = "auto",
        *,
        visible: Literal["auto", Kind] | Mapping[Any, Any] = "auto",
        penalty: Literal["l1", "kl"] = "l1",
        sparsity_cost: float | Literal["auto"] = "auto",
        sparsity_target: float = 0.05,
        n_iter: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.visible = visible
        self.penalty = penalty
        self.sparsity_cost = sparsity_cost
        self.sparsity_target = sparsity_target
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def _learn(self, job: Job) -> Autoencoder:
        width = min(job.data.outline.encoding.width, 256)
        sizes = self._learn_sizes(job, (width if self.penalty == "l1" else max(width, 32),))
        if self.penalty == "l1":
            return linear_stack(job, sizes, self._independent)
        sparsity = self.sparsity_target, unless_auto(self.sparsity_cost, 5.0)
        losses = [Reconstruction(sparsity=single(sparsity))] * len(sizes)
        return sigmoid_stack(job, sizes, losses, self.n_iter, 1)

    def _independent(self, white: Layer, atoms: np.ndarray, train: Any) -> Layer:
        loss = ReconstructionICA(single(unless_auto(self.sparsity_cost, 0.5)))
        (layer,) = train(loss, affine(atoms, 0 * atoms[0])).encoder
        return rectifiers(normalised(layer.weights), 0)
