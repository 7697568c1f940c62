"""The classifier that is also a deep energy model."""

from dataclasses import asdict, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reverie.encoding.rows import Rows
from reverie.estimators.base import AUTO, PENALTY, RandomState, under
from reverie.estimators.classes import Classes
from reverie.estimators.continuous import Continuous
from reverie.estimators.continuous_fit import Course
from reverie.estimators.dem_layers import LAYER_CONSTRAINTS, greedy, layer_sizes, passed, rebuilt
from reverie.estimators.hybrid_lesson import lesson_of
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.forms.base import listed
from reverie.forms.targets import Labels
from reverie.io.model_file import Arrays, Description
from reverie.models.hybrid import Hybrid, HybridObjective
from reverie.training.hamiltonian import SmoothContrastive
from reverie.training.supervised import Supervised


class DeepEnergyClassifier(Classes, Continuous):
    """A classifier of real numbers, whose layers must also model the rows' density.

    Parameters
    ----------
    hidden_layer_sizes : int, sequence of int or "auto"
        Units in each layer. By default one layer, with two units for each axis and at least 256.
    energy : {"student_t", "sigmoid"}
        The kind of unit.
    generative_weight : float or "auto"
        The weight of ``log p(x)`` beside ``log p(y | x)``. With 0 the classifier is purely
        discriminative, and is not pretrained.
    semi_supervised : bool
        Whether a label that is -1 or missing marks a row from which only the density learns.
    n_axes : int, float or "auto"
        The principal axes to read, as a number or as a share of the variance. The default is
        that of `DeepEnergyModel`, with only labelled rows counted.
    pretrain_iter : int or "auto"
        Epochs for each layer in turn, by the density alone.
    n_iter : int or "auto"
        Epochs of the hybrid objective. By default each stage takes 1,000 to 10,000 updates, and
        fewer if held-out rows get worse.
    learning_rate : float or "auto"
        RMSProp's rate at the start of a stage, from which it falls to zero.
    batch_size : int or "auto"
        Rows in an update, and the number of chains.
    leapfrog_steps : int or "auto"
        Steps in each trajectory of HMC. Their size tunes itself.
    weight_decay : float or "auto"
        Weight of the squared weights.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training.
    verbose : bool or int
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    classes_ : ndarray, or a list of them if there are several targets
    hidden_layer_sizes_ : tuple of int
    n_axes_ : int
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value, in the hybrid stage. The losses are Brier's score.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **LAYER_CONSTRAINTS,
        "generative_weight": [PENALTY, AUTO],
        "semi_supervised": ["boolean"],
    }

    def __init__(
        self,
        hidden_layer_sizes: int | tuple[int, ...] | Literal["auto"] = "auto",
        *,
        energy: Literal["student_t", "sigmoid"] = "student_t",
        generative_weight: float | Literal["auto"] = "auto",
        semi_supervised: bool = False,
        n_axes: int | float | Literal["auto"] = "auto",
        pretrain_iter: int | Literal["auto"] = "auto",
        n_iter: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        leapfrog_steps: int | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.energy = energy
        self.generative_weight = generative_weight
        self.semi_supervised = semi_supervised
        self.n_axes = n_axes
        self.pretrain_iter = pretrain_iter
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.leapfrog_steps = leapfrog_steps
        self.weight_decay = weight_decay
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        validation: tuple[Any, Any] | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from rows of real numbers. The arguments are as for `DBNClassifier.fit`."""
        self._validate_params()
        if validation is not None and not (
            isinstance(validation, tuple | list) and len(validation) == 2
        ):
            raise ValueError("validation must be a pair, (X, y).")
        course = Course(self, X, sample_weight, groups)
        targets = Labels.of(y, len(course.rows), self.semi_supervised, None)
        codes = targets.encode(y, len(course.rows), self.semi_supervised)
        n_labelled = int((codes == codes).any(1).sum())
        course.begin(self.n_axes, validation and validation[0], n_labelled)
        lesson, width = lesson_of(course, targets, codes, validation), course.encoding.n_kept
        weight = unless_auto(self.generative_weight, 4 / width)
        energy = greedy(course, layer_sizes(course, 256, 1), self.pretrain_iter if weight else 0)
        offset = np.hstack([each.mean(0) for each in passed(energy, course.survey)])
        sizes = tuple(map(len, targets.classes))
        readout = np.zeros((sum(sizes), len(offset))), np.zeros(sum(sizes)), offset
        energy = replace(energy, decay=unless_auto(self.weight_decay, 1 / n_labelled))
        model = Hybrid(energy, *readout, sizes, 3 / n_labelled)
        # Few axes need sharp boundaries, and many labels can place them.
        noise = 0.4 * min(width / 40, 1) * min(1000 / n_labelled, 1) ** 0.25
        parts = Supervised(len(sizes), sizes, (0, 0)), SmoothContrastive(course.projection)
        objective = HybridObjective(*parts, single(weight), single(noise), weight > 0)
        course.history = {}
        model = course.stage(model, self.n_iter, 1, objective, lesson)
        self._adopt_targets(targets)
        return self._adopt_fit(course, model)

    @property
    def hidden_layer_sizes_(self) -> tuple[int, ...]:
        return tuple(len(each.bias) for each in self._model.energy.layers)

    def _first_weights(self) -> np.ndarray:
        return self._model.energy.layers[0].weights

    def _logits(self, rows: Rows) -> NDArray[np.float64]:
        return self._apply(Hybrid.outputs, rows)

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = super()._export()
        sigmoid = self._model.energy.layers[0].sigmoid
        return state | {"targets": asdict(self._targets), "sigmoid": sigmoid}, arrays

    def _rebuilt(self, state: Description, arrays: Arrays) -> Hybrid:
        self._adopt_targets(Labels(**state["targets"]))
        energy = rebuilt(under(arrays, "energy/"), state["sigmoid"])
        return Hybrid(energy, arrays["weights"], arrays["bias"], arrays["offset"], self._sizes)

    @property
    def _target_names(self) -> list[Any]:
        return self._targets.titles

    @property
    def _n_features_out(self) -> int:
        return self.hidden_layer_sizes_[-1]

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {
            "Hidden units": ", ".join(map(str, self.hidden_layer_sizes_)),
            "Predicts": ", ".join(map(str, self._target_names)),
            "Classes": "; ".join(map(listed, self._targets.classes)),
        }
