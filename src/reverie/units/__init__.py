"""Layers of units that are independent given their input field."""

from reverie.units.base import AbstractPlainUnits, AbstractUnits, Field, PerRow, State
from reverie.units.bernoulli import Bernoulli
from reverie.units.categorical import Categorical
from reverie.units.gaussian import Gaussian
from reverie.units.spin import Spin
from reverie.units.wrappers import Centred, Clamped, Tempered

__all__ = [
    "AbstractPlainUnits",
    "AbstractUnits",
    "Bernoulli",
    "Categorical",
    "Centred",
    "Clamped",
    "Field",
    "Gaussian",
    "PerRow",
    "Spin",
    "State",
    "Tempered",
]
