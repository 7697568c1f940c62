"""Features with a class beside them, as the top RBM of a generative classifier sees its rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from reverie.encoding.base import Encoding
from reverie.encoding.rows import Rows
from reverie.units import Bernoulli, Categorical, SideBySide


@dataclass(frozen=True)
class Labelled(Encoding):
    """Bits, and in the last column the index of a class."""

    kind: ClassVar[str] = "labelled"
    n_classes: int

    @property
    def width(self) -> int:
        return self.n_columns - 1 + self.n_classes

    def units(self, bias: np.ndarray) -> SideBySide:
        bits, label = np.split(bias, [self.n_columns - 1])
        return SideBySide((Bernoulli(bits), Categorical(label, self.n_classes)))

    def check(self, rows: Rows) -> None:
        """Its rows come from the layer below, and never from users."""
