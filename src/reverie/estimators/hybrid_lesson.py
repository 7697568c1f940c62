"""The batches of the hybrid objective: each row beside a labelled one."""

from dataclasses import replace
from functools import partial
from typing import Any

import equinox as eqx
import numpy as np

from reverie.encoding.rows import blaming
from reverie.estimators.classes import brier
from reverie.estimators.continuous_fit import Course
from reverie.estimators.descent import by_batch
from reverie.estimators.supervision import Lesson, beside
from reverie.forms.targets import Labels
from reverie.models.hybrid import Hybrid
from reverie.training.batches import Batches, Indices
from reverie.training.hamiltonian import Projection
from reverie.training.learners import LearnerState


def lesson_of(course: Course, targets: Labels, codes: np.ndarray, validation: Any) -> Lesson:
    width, sizes = course.rows.n_columns, tuple(map(len, targets.classes))
    outputs = by_batch(partial(_outputs, course.projection), course.batches)

    def losses(state: LearnerState, values: np.ndarray) -> np.ndarray:
        return brier(outputs(state, values[:, width : 2 * width]), values[:, 2 * width :], sizes)

    lesson = Lesson(beside(course.batches, codes), losses)
    if validation is not None:
        others = course.others(validation[0])
        with blaming("validation"):
            given = targets.encode(validation[1], others.n_rows, course.settings.semi_supervised)
        lesson.validate(_paired(beside(others, given), given))
    elif course.settings.n_iter == "auto":
        one_of_each = [np.unique(each, return_index=True)[1] for each in codes.T]
        lesson.hold_out(codes, course.groups, np.concatenate(one_of_each))
        if lesson.all_batches and lesson.watched is not None:
            lesson.all_batches = _paired(lesson.all_batches, codes)
            lesson.watched = np.hstack([lesson.watched[:, :width], lesson.watched])
    lesson.batches = _paired(lesson.batches, codes)
    return lesson


def _paired(batches: Batches, codes: np.ndarray) -> Batches:
    """Each row without its targets, and then a row with them: itself, if it has any."""
    labelled, width = (codes == codes).any(1), batches.n_columns - codes.shape[1]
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
