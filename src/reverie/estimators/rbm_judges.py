"""How a model in training is measured on rows that it has not seen."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from reverie.encoding.rows import Rows
from reverie.estimators import posteriors, rbm_counts
from reverie.estimators.rbm_compiled import Model, apply, free_energies
from reverie.keys import Seed
from reverie.likelihood.estimate import log_partition
from reverie.likelihood.gaps import mean_field_mass
from reverie.sampling.atlas import Atlas
from reverie.sampling.paths import Path
from reverie.training.watch import Score

N_COMPARED = 2000
_CHEAP_ENUMERATION = 1 << 26
_N_SCORED = 500  # training rows, whose score only has to show a trend


class Watched(NamedTuple):
    """Encoded rows to judge a model on, their weights, and training rows to compare them with."""

    rows: NDArray[np.float32]
    weights: NDArray[np.float64]
    training: NDArray[np.float32]
    held_out: bool = True  # False if the data were too few to spare any


@dataclass
class Judge:
    """Scores by the log-likelihood."""

    watched: Watched
    seed: Seed
    offsets: NDArray[np.float64]  # into the data's units, for the watched rows and then the others

    def score(self, path: Path, atlas: Atlas, effort: int) -> Score:
        """With AIS of ``effort`` temperatures, where that is needed."""
        if not _is_coupled(path):
            uncoupled = Path(path.model, path.model.visible, path.model.hidden)
            lower = upper = float(uncoupled.base_log_partition())
        else:
            found = log_partition(self.seed, path, atlas, "auto", None, effort, _CHEAP_ENUMERATION)
            lower, upper = found.lower, found.upper
        rows, weights, training, _ = self.watched
        training = training[:_N_SCORED] if np.isnan(training).any() else training
        scores = self._log_masses(path, np.concatenate([rows, training])) - (lower + upper) / 2
        watched, others = np.split(scores + self.offsets[: len(scores)], [len(rows)])
        return Score(watched, weights, float(others.mean()), (upper - lower) / 4)

    def gap(self, model: Model) -> tuple[float, float]:
        """How much lower the watched rows score than training rows do, and its error."""
        rows, training = (
            self._gains(model, values) for values in (self.watched.rows, self.watched.training)
        )
        weights = self.watched.weights
        error = training.std() * math.sqrt(weights @ weights + 1 / len(training))
        return float(training.mean() - weights @ rows), float(error)

    def _gains(self, model: Model, values: np.ndarray) -> np.ndarray:
        if np.isnan(values).any():
            return apply(mean_field_mass, model, Rows(values), short_cut=False)
        return -apply(free_energies, model, Rows(values))

    def _log_masses(self, path: Path, values: np.ndarray) -> np.ndarray:
        masses, gappy = self._gains(path.model, values), np.isnan(values).any(1)
        if gappy.any() and _is_coupled(path):  # the bound is too loose to judge by
            masses[gappy] = posteriors.rough_masses(self.seed, path, values[gappy])
        return masses


def _is_coupled(path: Path) -> bool:
    return any(part.any() for part in jax.tree.leaves(path.model.coupling))


class CompletionJudge(Judge):
    """Scores documents by how well one half predicts the other, which needs no log Z."""

    def score(self, path: Path, atlas: Atlas, effort: int) -> Score:
        rows, training = (
            self._gains(path.model, values) for values in (self.watched.rows, self.watched.training)
        )
        return Score(rows, self.watched.weights, float(training.mean()))

    def _gains(self, model: Model, values: np.ndarray) -> np.ndarray:
        """As for a document of the mean length, lest chance in the lengths swamp the rest."""
        total, lengths = rbm_counts.completion(model, rbm_counts.halves(Rows(values)))
        per_word = total.sum() / max(lengths.sum(), 1)
        scale = self.watched.training.sum(1).mean() / max(lengths.mean(), 1)
        return scale * (total - per_word * (lengths - lengths.mean()))
