"""Pixels as visible units, in the same way at every place of an image of any size.

Images come as (images, height, width, channels).
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.fft import dctn, idctn
from scipy.sparse.linalg import LinearOperator, cg

MOST_KEPT = 80
_LEAST_KEPT = 1e-4  # variance, of a direction among standardised channels
_LEAST_VARIANCE = 1e-6
_FLOOR = 2.0  # times the typical power, is added at each frequency, so that noise stays faint
_SOLVER_STEPS = 8


@dataclass(frozen=True)
class Ink:
    """Values between two levels, as the chances of binary units."""

    levels: np.ndarray

    @staticmethod
    def suits(values: np.ndarray) -> bool:
        """Whether the values crowd at both ends of their range, and thin out between."""
        if not (spread := np.ptp(values)):
            return False
        low, middle, high = np.histogram((values - values.min()) / spread, [0, 0.1, 0.9, 1])[0]
        return bool(middle < 0.25 * values.size and middle < 2 * min(low, high))

    def encode(self, images: np.ndarray) -> np.ndarray:
        low, high = self.levels
        return ((images - low) / (high - low or 1)).astype(np.float32).clip(0, 1)

    def decode(self, states: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        return self.levels[0] + states * np.ptp(self.levels)

    def colours(self, weights: np.ndarray) -> np.ndarray:
        return weights

    def closest(self, images: np.ndarray, gaps: np.ndarray, means: np.ndarray, _: Any) -> Any:
        return np.where(gaps, self.decode(means), images)

    def log_rest(self, images: np.ndarray) -> Any:
        return 0.0


@dataclass(frozen=True)
class Whitening:
    """An invertible linear map: principal components of the channels, then a gain by frequency.

    The units see the strong components. The others are standard Gaussians.
    """

    mean: np.ndarray
    scale: np.ndarray
    limits: np.ndarray  # (2, channels): the least and greatest value seen
    basis: np.ndarray  # (channels, components), the strongest first
    frequencies: np.ndarray  # of a cosine transform; a single one if only channels are whitened
    gains: np.ndarray  # (frequencies, components kept)

    @classmethod
    def of(cls, images: np.ndarray, spatial: bool) -> "Whitening":
        pixels = images.reshape(-1, images.shape[3])
        mean, varied = pixels.mean(0), np.ptp(pixels, axis=0) > 0
        scale = pixels.std(0)
        scale = np.where(varied, scale, scale[varied].min() if varied.any() else 1)
        standard = (pixels - mean) / scale * varied
        variances, directions = np.linalg.eigh(standard.T @ standard / len(pixels))
        variances, directions = variances[::-1].clip(_LEAST_VARIANCE), directions[:, ::-1]
        n_kept = np.clip((variances > _LEAST_KEPT).sum(), 1, MOST_KEPT)
        limits, basis = np.stack([pixels.min(0), pixels.max(0)]), directions / variances**0.5
        found = cls(mean, scale, limits, basis, np.zeros(1), np.ones((1, n_kept)))
        if not (spatial and varied.any()):
            return found
        power = np.square(_waves(found.encode(images))).mean(0).reshape(-1, n_kept)
        side = max(images.shape[1:3])
        rings, ring = np.unique(np.rint(side * _radii(images).ravel()), return_inverse=True)
        power = np.stack([power[ring == at].mean(0) for at in range(len(rings))])
        typical = np.exp(np.log(power[ring].clip(1e-3)).mean(0))
        gains = (power + _FLOOR * typical) ** -0.5
        gains /= np.sqrt((power * gains**2)[ring].mean(0))
        return replace(found, frequencies=rings / side, gains=gains)

    @property
    def n_kept(self) -> int:
        return self.gains.shape[1]

    def encode(self, images: np.ndarray) -> np.ndarray:
        standard = ((images - self.mean) / self.scale).astype(np.float32)
        return self._filtered(_mixed(standard, self.basis[:, : self.n_kept]), 1)

    def decode(self, states: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The weak components are drawn if there is a generator, and else left at their mean."""
        shape = *states.shape[:3], len(self.mean) - self.n_kept
        weak = np.zeros(shape) if rng is None else rng.standard_normal(shape)
        components = np.concatenate([self._filtered(states, -1), weak], -1)
        return self.mean + self.scale * _mixed(components, np.linalg.inv(self.basis))

    def colours(self, weights: np.ndarray) -> np.ndarray:
        """Weights on the components, as weights on standardised channels that are whitened."""
        kept = self.basis[:, : self.n_kept]
        return weights @ (kept / np.linalg.norm(kept, axis=0)).T

    def closest(
        self, images: np.ndarray, gaps: np.ndarray, means: np.ndarray, log_variance: Any
    ) -> np.ndarray:
        """Images with their gaps moved towards the likeliest values, under units of these means."""
        if not gaps.any():
            return images
        variance = np.ones(len(self.mean))
        variance[: self.n_kept] = np.exp(log_variance)
        inverse = np.linalg.inv(self.basis)

        def applied(values: np.ndarray, power: int) -> np.ndarray:
            """The precision if the power is 1, and the covariance if it is -1."""
            matrix = self.basis if power == 1 else inverse.T
            components = _mixed(values, matrix) / variance**power
            components[..., : self.n_kept] = self._filtered(
                components[..., : self.n_kept], 2 * power
            )
            return _mixed(components, matrix.T)[gaps]

        def within(power: int) -> LinearOperator:
            def product(vector: np.ndarray) -> np.ndarray:
                values = np.zeros(gaps.shape)
                values[gaps] = vector
                return applied(values, power)

            return LinearOperator((gaps.sum(),) * 2, product, dtype=float)

        pull = applied((self.decode(means) - images) / self.scale, 1)
        moves = np.zeros(gaps.shape)
        moves[gaps] = cg(within(1), pull, M=within(-1), maxiter=_SOLVER_STEPS, rtol=1e-9)[0]
        return np.where(gaps, (images + moves * self.scale).clip(*self.limits), images)

    def log_rest(self, images: np.ndarray) -> np.ndarray:
        """What an image's log-density adds to its units': the Jacobian, and the weak part."""
        weak = _mixed((images - self.mean) / self.scale, self.basis[:, self.n_kept :])
        per_pixel = np.linalg.slogdet(self.basis)[1] - np.log(self.scale).sum()
        jacobian = math.prod(images.shape[1:3]) * per_pixel + np.log(self._gains(images)).sum()
        return jacobian - (np.square(weak) + math.log(2 * math.pi)).sum((1, 2, 3)) / 2

    def _gains(self, images: np.ndarray) -> np.ndarray:
        radii = _radii(images)
        return np.stack([np.interp(radii, self.frequencies, each) for each in self.gains.T], -1)

    def _filtered(self, images: np.ndarray, power: int) -> np.ndarray:
        if len(self.frequencies) == 1:
            return images
        waves = _waves(images) * (self._gains(images) ** power).astype(images.dtype)
        return idctn(waves, axes=(1, 2), norm="ortho", overwrite_x=True)


def _mixed(images: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    pixels = images.reshape(-1, images.shape[3]) @ matrix.astype(images.dtype)
    return pixels.reshape(*images.shape[:3], matrix.shape[1])


def _waves(images: np.ndarray) -> np.ndarray:
    return dctn(images, axes=(1, 2), norm="ortho")


def _radii(images: np.ndarray) -> np.ndarray:
    down, across = (np.arange(size) / size for size in images.shape[1:3])
    return np.hypot(down[:, None], across)
