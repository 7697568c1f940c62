"""Energy-based and unsupervised deep learning: fast, and right by default."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reverie import plot
    from reverie.estimators.base import load
    from reverie.estimators.rbm import RBM, BernoulliRBM
    from reverie.io.readers import read

__version__ = "0.1.0"
__all__ = ["RBM", "BernoulliRBM", "load", "plot", "read"]

# Imported on first use, so that `reverie --help` does not wait for JAX.
_HOMES = {
    "RBM": "estimators.rbm",
    "BernoulliRBM": "estimators.rbm",
    "load": "estimators.base",
    "read": "io.readers",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("reverie.plot")
    if name in _HOMES:
        return getattr(import_module(f"reverie.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'reverie' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
