"""An RBM's parameters as users see them, and as the core does."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from reverie.encoding.base import Encoding, Published
from reverie.io.model_file import Arrays
from reverie.sampling.energy import BlockEnergy, Dense
from reverie.units import (
    AbstractPlainUnits,
    Bernoulli,
    DoubleReLU,
    Gaussian,
    NoisyReLU,
    SideBySide,
    Spin,
)

Hidden = Literal["bernoulli", "spin", "gaussian", "drelu", "noisy_relu", "mixed"]


def _mixed(bias: np.ndarray) -> SideBySide:
    """Gaussian units for linear relations, then seven times as many Bernoulli ones for the rest."""
    n_real = -(-len(bias) // 8)
    return SideBySide((Gaussian.standard(bias[:n_real]), Bernoulli(bias[n_real:])))


HIDDEN: dict[str, Callable[[np.ndarray], AbstractPlainUnits]] = {
    "bernoulli": Bernoulli,
    "spin": Spin,
    "gaussian": Gaussian.standard,
    "drelu": DoubleReLU.standard,
    "noisy_relu": NoisyReLU,
    "mixed": _mixed,
}


class Parameters(NamedTuple):
    """The estimator's attributes of these names."""

    components: np.ndarray
    intercept_visible: np.ndarray
    intercept_hidden: np.ndarray
    variance: np.ndarray | None = None
    potential: np.ndarray | None = None

    @classmethod
    def of(cls, model: Any, encoding: Encoding, dtype: Any) -> "Parameters":
        """From a plain energy over encoded values."""
        hidden, potential = model.hidden, None
        if isinstance(hidden, DoubleReLU):
            potential = np.column_stack([hidden.above, hidden.below, hidden.gap])
        published = encoding.published(model.coupling.weights, model.visible, hidden.bias)
        if published.variance is not None:  # the hidden intercept cancels the data's mean
            dtype = np.float64
        return jax.tree.map(
            lambda part: np.array(part, dtype, order="C"), cls(*published, potential)
        )

    def energy(self, encoding: Encoding, hidden_kind: str) -> BlockEnergy:
        """The inverse of `of`."""
        *parts, potential = (part if part is None else np.asarray(part) for part in self)
        weights, visible, bias = encoding.internal(Published(*parts))  # type: ignore[arg-type]
        hidden = HIDDEN[hidden_kind](bias) if potential is None else DoubleReLU(bias, *potential.T)
        return single(BlockEnergy(visible, hidden, Dense(weights)))

    def export(self, prefix: str = "") -> Arrays:
        return {prefix + name: part for name, part in self._asdict().items() if part is not None}

    @classmethod
    def imported(cls, arrays: Arrays, prefix: str = "") -> "Parameters":
        return cls(*(arrays.get(prefix + name) for name in cls._fields))  # type: ignore[arg-type]

    def check(self, kind: str) -> None:
        """Refuse shapes that do not fit together, and values that are not finite."""
        axes = ("hidden", "sites", "letters") if kind == "categorical" else ("hidden", "visible")
        shape = self.components.shape
        if len(shape) != len(axes) or 0 in shape:
            raise ValueError(f"components must have shape ({', '.join(axes)}), not {shape}.")
        expected = (shape, shape[1:], shape[:1], shape[1:], (shape[0], 3))
        for name, part, shape in zip(self._fields, self, expected, strict=True):
            if part is not None and part.shape != shape:
                raise ValueError(f"{name} must have shape {shape}, not {part.shape}.")
            if part is not None and not np.isfinite(part).all():
                raise ValueError(f"{name} must be finite.")
        if self.variance is not None and (self.variance <= 0).any():
            raise ValueError("variance must be positive.")
        if self.potential is not None and (self.potential[:, :2] <= 0).any():
            raise ValueError("The curvatures in potential must be positive.")


def single(tree: Any) -> Any:
    """Host arrays in float32, the precision of all compiled code."""
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), tree)
