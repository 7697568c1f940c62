"""Training an autoencoder: one job, and the runs that it is made of."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import equinox as eqx
import numpy as np

from reverie.arrays import Array
from reverie.encoding.rows import Rows
from reverie.estimators.blocks import map_blocks
from reverie.estimators.descent import Descent, by_batch
from reverie.estimators.layers import least_squares
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.stacking import Clock, Data
from reverie.estimators.supervision import Lesson
from reverie.keys import Key, key_from
from reverie.models.autoencoder import Autoencoder
from reverie.models.network import Layer
from reverie.training.batches import Batches, Indices, taking
from reverie.training.descent import AbstractLoss

_WORK = 3e12  # the most rows in a run of automatic length, times the number of weights
_SURVEY_CELLS = 1 << 25
_MOST_SURVEYED = 50_000


@dataclass
class Job:
    """An estimator's settings and data. It keeps the history of its latest run."""

    estimator: Any
    data: Data
    seed: int
    clock: Clock
    families: Indices | None = None
    others: Rows | None = None  # for validation
    history: dict[str, np.ndarray] = field(default_factory=dict)
    _n_runs: int = 0

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng((self.seed, 30))

    @cached_property
    def survey(self) -> np.ndarray:
        """The values of as many random rows as suit a closed form."""
        batches, width = self.batches(), self.data.outline.encoding.width
        most = min(max(_SURVEY_CELLS // width, 1000), _MOST_SURVEYED, batches.n_rows)
        return batches.rows(batches.draw(0, most))

    @cached_property
    def states(self) -> np.ndarray:
        """Of the rows in the survey."""
        return filled_states(self.data.outline.encoding.blank, self.survey)

    @property
    def n_layer_steps(self) -> float:
        return float(np.clip(40 * len(self.data.rows) ** 0.5, 1000, 10_000))

    def batches(self, size: int = 100, rows: Rows | None = None) -> Batches:
        """Of the training rows, unless there are others."""
        size, encoding = unless_auto(self.estimator.batch_size, size), self.data.outline.encoding
        rows, weights = (self.data.rows, self.data.weights) if rows is None else (rows, None)
        return encoding.batches(rows, size, (self.seed, 31), weights, fine=True)

    def above(self, layers: list[Layer], size: int = 100) -> Batches:
        """Batches of what some layers make of the training rows."""
        if not layers:
            return self.batches(size)
        found = self._features(
            layers, self.data.rows, encode=self.data.outline.encoding.encode_finely
        )
        return replace(self.batches(size), take=taking(found), n_columns=found.shape[1])

    def surveyed(self, layers: list[Layer]) -> np.ndarray:
        """What they make of the rows in the survey."""
        return self._features(layers, Rows(self.survey)) if layers else self.states

    def _features(self, layers: list[Layer], rows: Rows, **options: Any) -> np.ndarray:
        model = single(Autoencoder(self.data.outline.encoding.blank, tuple(layers), ()))
        options |= {"width": model.width, "dtype": np.float32, "short_cut": False}
        return map_blocks(Autoencoder.features, model, rows, **options)

    def linear(self, encoder: list[Layer], codes: np.ndarray) -> Autoencoder:
        """With the best linear decoder, for the codes of the rows in the survey."""
        decoder = least_squares(codes, self.states[: len(codes)])
        return Autoencoder(self.data.outline.encoding.blank, tuple(encoder), (decoder,), None, True)

    def rate(self, model: Autoencoder) -> float:
        return min(0.2 / max(len(each.bias) for each in model.encoder) ** 0.5, 0.01)

    def trained(
        self,
        model: Autoencoder,
        loss: AbstractLoss,
        batches: Batches,
        rate: float,
        n_iter: Any,
        *,
        n_steps: float | None = None,
        share: float = 1.0,
        final: bool = False,
    ) -> Autoencoder:
        """After ``n_iter`` epochs or about ``n_steps``, within a ``share`` of the time left.

        The ``final`` run reconstructs the rows themselves, and stops early if it overfits.
        """
        self._n_runs += 1
        seed, model, loss = (self.seed, 32, self._n_runs), single(model), single(loss)
        n_weights = sum(each.weights.size for each in model.encoder + model.decoder)
        per_step = min(batches.batch_size, batches.n_rows)
        n_steps = n_steps or np.clip(100 * batches.n_rows**0.5, 2000, 30_000)
        n_steps = min(n_steps, max(_WORK / n_weights / per_step, 1000))
        n_rows = int(n_steps) * per_step if n_iter == "auto" else n_iter * batches.n_rows
        if not n_rows:
            return model

        lesson = Lesson(batches, by_batch(partial(_losses, loss, key_from(seed)), batches))
        if final and self.others is not None:
            lesson.validate(self.batches(rows=self.others))
        elif final and n_iter == "auto":
            lesson.hold_out(np.zeros((batches.n_rows, 1)), self.families, np.empty(0, np.int64))
        descent = Descent(self.estimator, self.clock, seed, rate, n_rows, n_iter == "auto", share)
        model, self.history = descent.run(model, loss, lesson)
        return model


def filled_states(units: Any, values: np.ndarray) -> np.ndarray:
    """With the mean in each gap."""
    states, known = units.embed(np.nan_to_num(values)), units.spread(values == values)
    return np.where(known, states, np.float32((states * known).sum(0) / known.sum(0).clip(1)))


@eqx.filter_jit
def _losses(loss: AbstractLoss, key: Key, model: Autoencoder, values: Array) -> Array:
    return loss.losses(key, model, values)
