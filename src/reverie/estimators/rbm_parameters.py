"""An RBM's parameters as users see them, and as the core does."""

from typing import Any, NamedTuple

import jax
import numpy as np

from reverie.estimators.encoding import UNITS, Encoding
from reverie.sampling.energy import BlockEnergy, Dense


class Parameters(NamedTuple):
    """Uncentred, and in the data's own units."""

    components: np.ndarray
    intercept_visible: np.ndarray
    intercept_hidden: np.ndarray
    variance: np.ndarray | None = None

    @classmethod
    def of(cls, model: Any, encoding: Encoding, dtype: Any) -> "Parameters":
        """From a plain energy over encoded values."""
        weights, visible, hidden = model.coupling.weights, model.visible.bias, model.hidden.bias
        if encoding.kind == "gaussian":  # always float64: the hidden intercept cancels the mean
            variance = encoding.scale**2 / model.visible.gain
            weights = weights / encoding.scale
            visible = encoding.centre + encoding.scale * visible
            return cls(weights * variance, visible, hidden - weights @ encoding.centre, variance)
        if encoding.kind == "categorical":
            shape = (encoding.n_letters, encoding.n_columns)
            weights, visible = weights.reshape(-1, *shape).swapaxes(1, 2), visible.reshape(shape).T
        return cls(*(np.array(part, dtype, order="C") for part in (weights, visible, hidden)))

    def energy(self, encoding: Encoding, hidden_kind: str) -> BlockEnergy:
        """The inverse of `of`."""
        weights, visible, hidden = map(np.asarray, self[:3])
        variance: Any = 1.0
        if self.variance is not None:
            weights = weights / self.variance
            hidden = hidden + weights @ encoding.centre
            weights = weights * encoding.scale
            visible = (visible - encoding.centre) / encoding.scale
            variance = self.variance / encoding.scale**2
        if encoding.kind == "categorical":
            weights, visible = weights.swapaxes(1, 2).reshape(len(weights), -1), visible.T.ravel()
        units = encoding.units(visible, variance), UNITS[hidden_kind](hidden)
        return single(BlockEnergy(*units, Dense(weights)))

    def check(self, kind: str) -> None:
        """Refuse shapes that do not fit together, and values that are not finite."""
        axes = ("hidden", "sites", "letters") if kind == "categorical" else ("hidden", "visible")
        shape = self.components.shape
        if len(shape) != len(axes) or 0 in shape:
            raise ValueError(f"components must have shape ({', '.join(axes)}), not {shape}.")
        expected = (shape, shape[1:], shape[:1], shape[1:])
        for name, part, shape in zip(self._fields, self, expected, strict=True):
            if part is not None and part.shape != shape:
                raise ValueError(f"{name} must have shape {shape}, not {part.shape}.")
            if part is not None and not np.isfinite(part).all():
                raise ValueError(f"{name} must be finite.")
        if self.variance is not None and (self.variance <= 0).any():
            raise ValueError("variance must be positive.")


def single(tree: Any) -> Any:
    """Host arrays in float32, the precision of all compiled code."""
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), tree)
