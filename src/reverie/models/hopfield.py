"""The Hopfield network: couplings that store patterns, and asynchronous recall.

Couplings are kept as a factor with a column for each pattern, so nothing grows with the square of
the number of units. Recall is in NumPy, since each probe takes its own number of steps.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from reverie.keys import Seed

_TIE = 1e-9  # a smaller field is rounding error, and moves no unit


@dataclass(frozen=True)
class Memory:
    """Units of -1 or +1, with couplings ``factor @ factor.T`` but for the diagonal."""

    factor: np.ndarray  # (units, rank)
    usual: np.ndarray  # what an unknown unit becomes if it feels no field

    @classmethod
    def of(cls, patterns: np.ndarray, rule: str) -> Self:
        """Hebb's sum of outer products, or the projection onto the patterns' span."""
        patterns, n_units = patterns.astype(np.float64), patterns.shape[1]
        usual = np.where(patterns.sum(0) > 0, 1.0, -1.0)
        if rule == "hebbian":
            return cls(np.ascontiguousarray(patterns.T) / np.sqrt(n_units), usual)
        directions, sizes, _ = np.linalg.svd(patterns.T, full_matrices=False)
        return cls(np.ascontiguousarray(directions[:, sizes > _TIE * sizes[0]]), usual)

    @cached_property
    def _diagonal(self) -> np.ndarray:
        return np.square(self.factor).sum(1)

    def couplings(self) -> np.ndarray:
        couplings = self.factor @ self.factor.T
        np.fill_diagonal(couplings, 0)
        return couplings

    def energy(self, states: np.ndarray) -> np.ndarray:
        """``-s . couplings . s / 2``. An unknown unit is 0."""
        return (np.square(states) @ self._diagonal - np.square(states @ self.factor).sum(1)) / 2

    def restless(self, states: np.ndarray) -> np.ndarray:
        """Which units are unknown, or stand against their field."""
        fields = states @ self.factor @ self.factor.T - states * self._diagonal
        return (states * fields < -_TIE) | (states == 0)

    def settled(
        self, seed: Seed, states: np.ndarray, free: np.ndarray, drops: list | None = None
    ) -> np.ndarray:
        """The states once no ``free`` unit would change, after updates of one unit at a time.

        Every sweep has its own random order, which all rows share, so a row's result does not
        depend on the others. ``drops`` gathers the rows of each change, and the energy they lost.
        """
        states, rows, rng = states.copy(), np.arange(len(states)), np.random.default_rng(seed)
        while len(rows := rows[(self.restless(states[rows]) & free[rows]).any(1)]):
            own, movable = states[rows].T.copy(), free[rows].T
            overlaps, order = states[rows] @ self.factor, rng.permutation(len(own))
            for unit in order[movable.any(1)[order]].tolist():
                old, weights = own[unit], self.factor[unit]
                fields = overlaps @ weights - self._diagonal[unit] * old
                (moved,) = (((old * fields < -_TIE) | (old == 0)) & movable[unit]).nonzero()
                if len(moved):
                    pull = fields[moved]
                    change = (
                        np.where(abs(pull) > _TIE, np.sign(pull), self.usual[unit]) - old[moved]
                    )
                    old[moved] += change
                    overlaps[moved] += change[:, None] * weights
                    if drops is not None:
                        drops.append((rows[moved], np.maximum(change * pull, 0)))
            states[rows] = own.T
        return states

    def recalled(self, seed: Seed, probes: np.ndarray, drops: list | None = None) -> np.ndarray:
        """Unknown units settle first, lest their guesses sway the known ones; then all do."""
        filled = self.settled((*seed, 0), probes, probes == 0, drops)
        return self.settled((*seed, 1), filled, np.ones(probes.shape, bool), drops)

    def energy_traces(self, seed: Seed, probes: np.ndarray) -> list[np.ndarray]:
        """For each probe, its energy at the start of recall and after each change of a unit."""
        steps = [(np.arange(len(probes)), -self.energy(probes))]
        self.recalled(seed, probes, steps)
        rows, drops = (np.concatenate(part) for part in zip(*steps, strict=True))
        by_row = np.split(drops[np.argsort(rows, kind="stable")], np.bincount(rows).cumsum()[:-1])
        return [-each.cumsum() for each in by_row]
