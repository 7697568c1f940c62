"""How labels go wrong, given a classifier that stays as it is."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.special import softmax

from reverie.training.supervised import confusion

_EM_STEPS = 30


def explaining(chances: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The confusion under which the labels are likeliest, given the chances of the true classes."""
    n_classes = chances.shape[1]
    seen = csr_array((weights, (labels, np.arange(len(labels)))), (n_classes, len(labels)))
    matrix = confusion((seen @ chances).T)
    for _ in range(_EM_STEPS):
        matrix = confusion((seen @ truths(chances, labels, matrix)).T)
    return matrix


def calibrating(
    logits: np.ndarray, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> float:
    """The factor on the logits, at most one, under which the labels are likeliest."""

    def loss(factor: float) -> float:
        return -weights @ np.log((softmax(factor * logits, axis=1) * matrix.T[labels]).sum(1))

    return minimize_scalar(loss, bounds=(0.05, 1), options={"xatol": 0.01}).x


def truths(chances: np.ndarray, labels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The chances of each row's true class, once its label is seen."""
    joint = chances * matrix.T[labels]
    return joint / joint.sum(1, keepdims=True)
