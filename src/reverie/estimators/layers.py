"""Layers of networks on the host: fresh ones, closed-form ones, and saved ones."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import scipy.linalg

from reverie.estimators.base import under
from reverie.io.model_file import Arrays
from reverie.models.network import Layer

_PARTS = ("weights", "bias", "offset")
_FAINTEST = 1e-6  # of the variance along the first principal axis
_EXACT_WIDTH = 1500


def glorot(rng: np.random.Generator, n_outputs: int, n_inputs: int, gain: float = 4) -> np.ndarray:
    """Random weights that keep signals at their scale. The default gain suits sigmoid units."""
    deviation = gain * (2 / (n_outputs + n_inputs)) ** 0.5
    return rng.standard_normal((n_outputs, n_inputs), np.float32) * np.float32(deviation)


def affine(weights: np.ndarray, offset: np.ndarray, activation: str = "linear") -> Layer:
    return Layer(weights, np.zeros(len(weights)), offset, activation=activation)


def rectifiers(filters: np.ndarray, threshold: float) -> Layer:
    """Signed units, which shrink each filter's output towards zero by the ``threshold``."""
    bias = np.full(2 * len(filters), -threshold)
    return Layer(np.vstack([filters, -filters]), bias, 0 * filters[0], activation="signed")


def after(second: Layer, first: Layer) -> Layer:
    """The one layer that does the work of a linear layer and the next."""
    bias = second.bias + second.weights @ (first.bias - second.offset)
    return replace(second, weights=second.weights @ first.weights, bias=bias, offset=first.offset)


def whitening(X: np.ndarray, most: int, power: float = 1.0) -> Layer:
    """Onto at most so many principal axes, each divided by that power of its deviation."""
    from sklearn.utils.extmath import randomized_svd

    mean = np.asarray(X.mean(0)).ravel()
    if X.shape[1] <= _EXACT_WIDTH:
        centred = (X - mean).astype(np.float64)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(X))
        variances, axes = variances[::-1][:most], axes.T[::-1][:most]
    else:
        _, strengths, axes = randomized_svd(X - mean, most, n_iter=3, random_state=0)
        variances = strengths**2 / len(X)
    if variances[0] <= 0:
        return affine(axes[:1], mean)
    kept = variances > _FAINTEST * variances[0]
    return affine(axes[kept] / variances[kept, None] ** (power / 2), mean)


def zero_phase(X: np.ndarray) -> Layer:
    """Whitening that keeps each pixel in its place, and leaves faint detail faint."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(X.T, bias=True)))
    return affine(axes / np.sqrt(variances + 0.1 * variances.mean() + 1e-30) @ axes.T, X.mean(0))


def quantiser(X: np.ndarray, n_bits: int, rng: np.random.Generator) -> Layer:
    """Iterative quantisation: principal axes, turned so that rounding to signs loses least."""
    onto = whitening(X, n_bits, 0)
    points = (X - onto.offset) @ onto.weights.T
    turn = np.linalg.qr(rng.standard_normal((n_bits, points.shape[1])))[0].T
    for _ in range(20):
        left, _, right = np.linalg.svd(points.T @ np.sign(points @ turn), full_matrices=False)
        turn = left @ right
    return affine((turn.T @ onto.weights).astype(np.float32), onto.offset)


def least_squares(X: np.ndarray, Y: np.ndarray) -> Layer:
    """The linear layer that best gives ``Y`` from ``X``, under a faint ridge."""
    centred = (X - X.mean(0)).astype(np.float64)
    gram = centred.T @ centred
    gram[np.diag_indices_from(gram)] += 1e-7 * gram.diagonal().mean() + 1e-12
    weights = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram), centred.T @ Y).T
    return Layer(weights, Y.mean(0), X.mean(0), activation="linear")


def plain(layer: Layer) -> Layer:
    """Without a basis."""
    return replace(layer, weights=layer.couplings, basis=None)


def export_layers(layers: Iterable[Layer], prefix: str = "layer") -> tuple[list[str], Arrays]:
    """The activations of plain layers, and their arrays."""
    numbered = list(enumerate(layers))
    arrays = {f"{prefix}/{n}/{name}": getattr(e, name) for n, e in numbered for name in _PARTS}
    return [each.activation for _, each in numbered], arrays


def import_layers(activations: Sequence[str], arrays: Arrays, prefix: str = "layer") -> list[Layer]:
    """The inverse of `export_layers`."""
    parts = (under(arrays, f"{prefix}/{depth}/") for depth in range(len(activations)))
    return [
        Layer(own["weights"], own["bias"], own["offset"], activation=activation)
        for own, activation in zip(parts, activations, strict=True)
    ]
