"""Real numbers, turned onto their principal axes and scaled to unit variance."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from reverie.encoding.base import Encoding, is_whole
from reverie.encoding.binary import Bits
from reverie.encoding.reals import Reals
from reverie.encoding.rows import Rows, Weights
from reverie.training.batches import Batches, taking
from reverie.training.hamiltonian import Projection
from reverie.units import Gaussian

MAX_COLUMNS = 4096
_FINEST = 1e-3  # of a column's scale: the noise that keeps repeated values from collapsing it
_SURVEYED_CELLS = 1 << 25
_PLENTY = 20  # rows for each column, with which the variances need no second opinion


@dataclass(frozen=True)
class Whitened(Encoding):
    """The first ``n_kept`` axes go to a model. The others are independent standard normals."""

    kind: ClassVar[str] = "whitened"
    centre: NDArray[np.float64]
    scale: NDArray[np.float64]
    noise: NDArray[np.float64]  # the deviation of each column's rounding, over its scale
    varies: NDArray[np.bool_]
    axes: NDArray[np.float64]  # a row for each
    deviations: NDArray[np.float64]
    n_kept: int
    symmetric: bool = False  # all axes are kept and turned back, so that a pixel stays a pixel

    @classmethod
    def of(cls, rows: Rows, weights: Weights, wanted: Any, n_useful: int) -> "Whitened":
        """``wanted`` is a number of axes, a share of the variance, "all", or "auto" for as many
        as ``n_useful`` rows can teach."""
        if rows.n_columns > MAX_COLUMNS:
            raise ValueError(
                f"The rows have {rows.n_columns:,} values, and the limit is {MAX_COLUMNS:,}. "
                "For large images use PatchFeatures or ConvolutionalDBN."
            )
        check_whole(rows)
        reals = Reals.of(rows, weights)
        scale, varies = reals.scale, reals.floor > 0
        if not varies.any():
            raise ValueError(f"Every column is constant, with n_samples = {len(rows)}.")
        if len(rows.shape) > 1 or (rows.n_columns >= 36 and Bits.suits(rows)):
            scale = np.full_like(scale, np.sqrt(np.square(scale[varies]).mean()))  # pixels
        chosen = Batches(taking(rows.matrix), len(rows), rows.n_columns, 1, (0,), weights)
        raw = rows[chosen.draw(0, min(len(rows), _SURVEYED_CELLS // rows.n_columns))]
        noise = np.maximum(_FINEST, is_whole(raw).all(0) * 12**-0.5 / scale)
        x = (raw - reals.centre) / scale
        variances, axes = _principal(x, noise)
        n_kept = _n_kept(variances, np.square(axes) @ noise**2, n_useful, wanted)
        if len(x) < _PLENTY * rows.n_columns:
            # The faint axes of few rows are fainter than new rows will find them.
            unseen, seen = np.split(x, [max(len(x) // 5, 1)])
            errors = np.square(unseen @ _principal(seen, noise)[1].T).mean(0)
            variances = np.maximum(variances, _falling(errors))
        parts = reals.centre, scale, noise, varies, axes, np.sqrt(variances)
        return cls(rows.n_columns, *parts, n_kept, wanted == "all")

    def units(self, bias: np.ndarray) -> Gaussian:
        return Gaussian.standard(bias)

    @property
    def log_volume(self) -> float:
        """What log Z gains in the data's own units, with the axes that are left out."""
        left_out = (self.n_columns - self.n_kept) * math.log(math.tau) / 2
        return float(np.log(self.scale).sum() + np.log(self.deviations).sum() + left_out)

    @property
    def forward(self) -> NDArray[np.float64]:
        """The matrix that whitens centred rows."""
        matrix = (self.axes / self.deviations[:, None] / self.scale).T
        return matrix @ self.axes if self.symmetric else matrix

    @property
    def backward(self) -> NDArray[np.float64]:
        matrix = self.axes * self.deviations[:, None] * self.scale
        return self.axes.T @ matrix if self.symmetric else matrix

    def check(self, rows: Rows) -> None:
        check_whole(rows)
        Reals.scaled(self.centre, 1e-6 * self.scale).check(rows)

    def encode(self, block: np.ndarray, out: Any = None) -> NDArray[np.float32]:
        """Standardised columns. The `projection` whitens them."""
        return Reals.scaled(self.centre, self.scale).encode(block, out)

    def log_density(self, block: np.ndarray) -> NDArray[np.float64]:
        """Along the axes that are left out, but for their volume."""
        return -np.square((block - self.centre) @ self._dropped).sum(1) / 2

    def decode(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """From whitened rows, with a draw along each axis that is left out."""
        others = rng.standard_normal((len(values), self.n_columns - self.n_kept))
        return self.centre + self.varies * (np.hstack([values, others]) @ self.backward)

    @cached_property
    def projection(self) -> Projection:
        matrix = self.scale[:, None] * self.forward[:, : self.n_kept]
        return Projection(np.float32(matrix), np.float32(12**0.5 * self.noise))

    @cached_property
    def _dropped(self) -> NDArray[np.float64]:
        return self.forward[:, self.n_kept :]


def check_whole(rows: Rows) -> None:
    if rows.extent.missing:
        rows.refuse(np.isnan, "this model takes whole rows; RBM.impute can fill them")


def _principal(x: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    variances, axes = np.linalg.eigh(x.T @ x / len(x) + np.diag(noise**2))
    return variances[::-1], np.ascontiguousarray(axes.T[::-1])


def _falling(values: np.ndarray) -> np.ndarray:
    from scipy.optimize import isotonic_regression

    return isotonic_regression(values, increasing=False).x


def _n_kept(variances: np.ndarray, noise: np.ndarray, n_rows: int, wanted: Any) -> int:
    if wanted == "all":
        return len(variances)
    if isinstance(wanted, Integral):
        if int(wanted) > len(variances):
            raise ValueError(f"n_axes is {wanted}, but the rows have {len(variances)} values.")
        return int(wanted)
    most = max(int((variances > 1.5 * noise).sum()), 1)  # the others hold only rounding
    if wanted == "auto":
        most, wanted = min(most, max(n_rows // 25, 40), 256), 1.0 if most <= 64 else 0.99
    return min(int(np.searchsorted(variances.cumsum() / variances.sum(), wanted)) + 1, most)
