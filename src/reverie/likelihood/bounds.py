"""An estimate of log Z and its interval, from annealing in both directions."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit, logsumexp, softmax

AGREEMENT = 1.0
"""Forward and reverse estimates that lie within this many nats agree."""


@dataclass(frozen=True)
class LogPartition:
    """The logarithm of a partition function, in nats.

    Attributes
    ----------
    value : float
        The best estimate.
    lower, upper : float
        A 95% interval.
    method : {"exact", "ais"}
        How it was found.
    forward, reverse : float
        The estimates of each direction alone. The first tends low, and the second high.
    """

    value: float
    lower: float
    upper: float
    method: str
    forward: float
    reverse: float

    @classmethod
    def exact(cls, value: float) -> "LogPartition":
        return cls(value, value, value, "exact", value, value)

    def shifted(self, by: float) -> "LogPartition":
        value, lower, upper = self.value + by, self.lower + by, self.upper + by
        return LogPartition(value, lower, upper, self.method, self.forward + by, self.reverse + by)

    def __str__(self) -> str:
        if self.method == "exact":
            return f"{self.value:.2f} (exact)"
        return f"{self.value:.2f} (AIS; 95% interval {self.lower:.2f} to {self.upper:.2f})"

    def __float__(self) -> float:
        return self.value


def bracket(forward: NDArray[np.float64], reverse: NDArray[np.float64]) -> LogPartition:
    """The log-ratio of two partition functions, from the log-weights of runs up and down.

    Each direction misses rare heavy weights, and so errs to its own side. The interval therefore
    spans both, with their standard errors. Where they agree, Bennett's estimate combines them.
    Where they do not, the value is the higher one, which flatters no likelihood.
    """
    (up, up_error), (down, down_error) = _log_mean(forward), _log_mean(reverse)
    low, high = sorted((up, -down))
    value = _bennett(forward, reverse) if high - low < AGREEMENT else high
    margin = 1.96 * max(up_error, down_error, 1e-4)  # float32 energies are good to about 1e-4
    return LogPartition(
        value, min(low, value) - margin, max(high, value) + margin, "ais", up, -down
    )


def _log_mean(log_weights: NDArray[np.float64]) -> tuple[float, float]:
    """The logarithm of the mean weight, and its standard error."""
    n_chains = len(log_weights)
    error = np.std(softmax(log_weights), ddof=1) * math.sqrt(n_chains)
    return float(logsumexp(log_weights) - math.log(n_chains)), float(error)


def _bennett(forward: NDArray[np.float64], reverse: NDArray[np.float64]) -> float:
    def imbalance(value: float) -> float:
        return float(expit(forward - value).mean() - expit(reverse + value).mean())

    both = np.concatenate([forward, -reverse])
    return float(brentq(imbalance, both.min() - 1, both.max() + 1))
