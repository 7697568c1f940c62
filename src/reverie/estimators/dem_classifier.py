"""The classifier that is also a deep energy model."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import equinox as eqx
import numpy as np
from numpy.typing import ArrayLike, NDArray

from reverie.encoding.rows import Rows, blaming
from reverie.estimators.base import AUTO, PENALTY, RandomState, under
from reverie.estimators.classes import Classes
from reverie.estimators.continuous import Continuous
from reverie.estimators.continuous_fit import Course
from reverie.estimators.dem_layers import LAYER_CONSTRAINTS, greedy, layer_sizes, passed, rebuilt
from reverie.estimators.descent import by_batch
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.supervision import Lesson, beside
from reverie.forms.base import listed
from reverie.forms.targets import Labels
from reverie.io.model_file import Arrays, Description
from reverie.models.hybrid import Hybrid, HybridObjective
from reverie.training.batches import Batches, Indices
from reverie.training.hamiltonian import Projection, SmoothContrastive
from reverie.training.learners import LearnerState
from reverie.training.supervised import Supervised

_GENERATIVE = 1.0
_READOUT_DECAY = 1.0
_NOISE = 0.0


class DeepEnergyClassifier(Classes, Continuous):
    """A classifier of real numbers, whose layers must also model the rows' density.

    Parameters
    ----------
    hidden_layer_sizes : int, sequence of int or "auto"
        Units in each layer. By default two layers, with two units for each axis and at least 64.
    energy : {"student_t", "sigmoid"}
        The kind of unit.
    generative_weight : float or "auto"
        The weight of ``log p(x)`` beside ``log p(y | x)``. With 0 the classifier is purely
        discriminative, and is not pretrained.
    semi_supervised : bool
        Whether a label that is -1 or missing marks a row from which only the density learns.
    n_axes : int, float or "auto"
        The principal axes to read, as a number or as a share of the variance. By default all of
        up to 64, and else those with 99% of the variance, up to 256 and to a tenth of the rows.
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
        course = Course(self, X, sample_weight, groups, self.n_axes)
        targets = Labels.of(y, len(course.rows), self.semi_supervised, None)
        lesson = self._lesson(course, targets, y, validation)
        weight = unless_auto(self.generative_weight, _GENERATIVE / course.encoding.n_kept)
        course.watch(validation and validation[0])
        energy = greedy(course, layer_sizes(course, 64), self.pretrain_iter if weight else 0)
        offset = np.hstack([each.mean(0) for each in passed(energy, course.survey)])
        sizes = tuple(map(len, targets.classes))
        readout = np.zeros((sum(sizes), len(offset))), np.zeros(sum(sizes)), offset
        model = Hybrid(energy, *readout, _READOUT_DECAY / len(course.rows))
        supervised = Supervised(len(sizes), sizes, (0, 0))
        settings = np.array(weight, np.float32), np.array(_NOISE, np.float32), weight > 0
        objective = HybridObjective(supervised, SmoothContrastive(course.projection), *settings)
        course.history = {}
        model = course.stage(model, self.n_iter, 1, objective, lesson)
        self._adopt_targets(targets)
        return self._adopt_fit(course, model)

    @property
    def hidden_layer_sizes_(self) -> tuple[int, ...]:
        return tuple(len(each.bias) for each in self._model.energy.layers)

    def _lesson(self, course: Course, targets: Labels, y: Any, validation: Any) -> Lesson:
        """Each row beside a labelled one, which is itself if it has a label."""
        judge = DeepEnergyClassifier()
        judge._adopt_targets(targets)
        outputs = by_batch(partial(_outputs, course.projection), course.batches)
        width, codes = (
            course.rows.n_columns,
            targets.encode(y, len(course.rows), self.semi_supervised),
        )

        def losses(state: LearnerState, values: np.ndarray) -> np.ndarray:
            logits = outputs(state, values[:, width : 2 * width])
            return judge._losses(logits, values[:, 2 * width :], None)

        labelled = ~np.isnan(codes).all(1)
        own = Lesson(beside(course.batches, codes), losses)
        if validation is None and self.n_iter == "auto":
            own.hold_out(codes, course.groups, _firsts(codes))
        lesson = Lesson(_paired(own.batches, labelled, width), losses, weights=own.weights)
        if own.all_batches and own.watched is not None:
            lesson.all_batches = _paired(own.all_batches, labelled, width)
            lesson.watched = np.hstack([own.watched[:, :width], own.watched])
        if validation is not None:
            if not isinstance(validation, tuple | list) or len(validation) != 2:
                raise ValueError("validation must be a pair, (X, y).")
            others = course.others(validation[0])
            with blaming("validation"):
                given = targets.encode(validation[1], others.n_rows, self.semi_supervised)
            lesson.validate(_paired(beside(others, given), ~np.isnan(given).all(1), width))
        return lesson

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
        return Hybrid(energy, arrays["weights"], arrays["bias"], arrays["offset"], energy.decay)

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


def _firsts(codes: np.ndarray) -> Indices:
    """A row of each class, which must not be held out."""
    return np.concatenate([np.unique(each, return_index=True)[1] for each in codes.T])


def _paired(batches: Batches, labelled: np.ndarray, width: int) -> Batches:
    """The first ``width`` columns of each row, and then all those of its labelled partner."""
    barred = np.union1d(batches.excluded, np.flatnonzero(~labelled))
    drawn = replace(batches, excluded=barred).draw(0, batches.n_rows)
    partners = np.where(labelled, np.arange(batches.n_rows), drawn)

    def take(which: Indices, out: np.ndarray) -> None:
        batches.take(which, out[:, :-width])
        batches.take(partners[which], out[:, width:])

    return replace(batches, take=take, n_columns=width + batches.n_columns)


@eqx.filter_jit
def _outputs(projection: Projection, model: Hybrid, values: Any) -> Any:
    return model.outputs(projection(values))
