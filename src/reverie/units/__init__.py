"""Layers of units that are independent given their input field."""

from reverie.units.base import AbstractPlainUnits, AbstractUnits, Field, PerRow, State
from reverie.units.bernoulli import Bernoulli
from reverie.units.categorical import Categorical
from reverie.units.double_relu import DoubleReLU
from reverie.units.gaussian import Gaussian
from reverie.units.multinomial import Multinomial
from reverie.units.noisy_relu import NoisyReLU
from reverie.units.pooled import Pooled
from reverie.units.side_by_side import SideBySide
from reverie.units.spin import Spin
from reverie.units.wrappers import Centred, Clamped, Tempered

__all__ = [
    "AbstractPlainUnits",
    "AbstractUnits",
    "Bernoulli",
    "Categorical",
    "Centred",
    "Clamped",
    "DoubleReLU",
    "Field",
    "Gaussian",
    "Multinomial",
    "NoisyReLU",
    "PerRow",
    "Pooled",
    "SideBySide",
    "Spin",
    "State",
    "Tempered",
]
