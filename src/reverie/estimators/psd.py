"""Predictive sparse decomposition."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from reverie.arrays import Array
from reverie.encoding.kinds import Kind
from reverie.estimators.base import POSITIVE, RandomState
from reverie.estimators.blocks import map_blocks
from reverie.estimators.coder import CODER_CONSTRAINTS, StackedCoder
from reverie.estimators.coder_fit import Job
from reverie.estimators.layers import affine, export_layers, import_layers, rectifiers
from reverie.estimators.layerwise import linear_stack
from reverie.estimators.rbm_parameters import single
from reverie.io.model_file import Arrays, Description
from reverie.models.autoencoder import Autoencoder, through
from reverie.models.network import Layer
from reverie.models.sparse import PredictiveSparse, lasso, normalised


class PredictiveSparseDecomposition(StackedCoder):
    """Sparse coding, with an encoder that guesses each code in one step.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int or "auto"
        Atoms in each layer from the data up, the last being the code. By default one layer, as wide
        as the data up to 256 atoms.
    visible : {"auto", "bernoulli", "spin", "categorical", "gaussian", "counts"} or dict
        Kind of the data, as for RBM.
    sparsity_cost : float
        Weight of the codes' L1 norm, beside half the squared error of whitened rows.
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
        "sparsity_cost": [POSITIVE],
    }

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] | Literal["auto"] = "auto",
        *,
        visible: Literal["auto", Kind] | Mapping[Any, Any] = "auto",
        sparsity_cost: float = 0.5,
        n_iter: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.visible = visible
        self.sparsity_cost = sparsity_cost
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def solve(self, X: Any) -> NDArray[np.floating]:
        """The best sparse codes, which `transform` only guesses: the top layer's lasso, solved."""
        rows, model = self._rows(X), (self._model, *self._problem, single(self._cost))
        options = {"width": self._model.width, "dtype": rows.float_type, "short_cut": False}
        return map_blocks(_solved, model, rows, encode=self._encoding.encode_finely, **options)

    def _learn(self, job: Job) -> Autoencoder:
        self._cost = self.sparsity_cost
        sizes = self._learn_sizes(job, (min(job.data.outline.encoding.width, 256),))
        return linear_stack(job, sizes, self._decomposed)

    def _decomposed(self, white: Layer, atoms: np.ndarray, train: Any) -> Layer:
        overlap = atoms.shape[1] / len(atoms)
        encoder, decoder = (
            rectifiers(atoms * overlap, self._cost * overlap),
            affine(atoms.T, 0 * atoms[:, 0]),
        )
        model = train(PredictiveSparse(single(self._cost)), encoder, decoder)
        self._problem = single(
            (white, replace(decoder, weights=normalised(model.decoder[0].weights.T).T))
        )
        return model.encoder[0]

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = super()._export()
        return state | {"cost": self._cost}, arrays | export_layers(self._problem, "problem")[1]

    def _import(self, state: Description, arrays: Arrays) -> None:
        super()._import(state, arrays)
        self._cost, self._problem = state["cost"], import_layers(["linear"] * 2, arrays, "problem")


def _solved(problem: tuple[Autoencoder, Layer, Layer, Array], values: Array) -> Array:
    model, white, dictionary, cost = problem
    below = through(model.encoder[:-1], model.state(values))
    return lasso(dictionary.weights.T, white(below), cost, model.encoder[-1](below))
