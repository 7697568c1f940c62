"""Energy-based and unsupervised deep learning: fast, and right by default."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reverie import plot
    from reverie.applications.dots import moving_dots, rotated_dots, shifted_dots
    from reverie.applications.perceiver import MotionPerceiver
    from reverie.applications.sequences import contact_scores, mutation_effects
    from reverie.estimators.base import load
    from reverie.estimators.boltzmann import BoltzmannMachine
    from reverie.estimators.cdbn import ConvolutionalDBN
    from reverie.estimators.crbm import ConditionalRBM
    from reverie.estimators.dbm import DBM
    from reverie.estimators.dbm_classifier import DBMClassifier
    from reverie.estimators.dbn import DBN
    from reverie.estimators.dbn_classifier import DBNClassifier
    from reverie.estimators.dbn_regressor import DBNRegressor
    from reverie.estimators.deep_autoencoder import DeepAutoencoder
    from reverie.estimators.dem import DeepEnergyModel
    from reverie.estimators.dem_classifier import DeepEnergyClassifier
    from reverie.estimators.denoising import DenoisingAutoencoder
    from reverie.estimators.factored_crbm import FactoredConditionalRBM
    from reverie.estimators.gated import GatedRBM
    from reverie.estimators.hash_index import HashIndex
    from reverie.estimators.hasher import SemanticHasher
    from reverie.estimators.hopfield import HopfieldNetwork
    from reverie.estimators.mcrbm import MeanCovarianceRBM
    from reverie.estimators.patches import PatchFeatures
    from reverie.estimators.psd import PredictiveSparseDecomposition
    from reverie.estimators.rbm import RBM, BernoulliRBM
    from reverie.estimators.sparse_autoencoder import SparseAutoencoder
    from reverie.forms.motion import MotionFeatures
    from reverie.io.alignment import Alignment
    from reverie.io.motion import Motion
    from reverie.io.readers import read
    from reverie.io.writers import write

__version__ = "0.1.0"
__all__ = [
    "DBM",
    "DBN",
    "RBM",
    "Alignment",
    "BernoulliRBM",
    "BoltzmannMachine",
    "ConditionalRBM",
    "ConvolutionalDBN",
    "DBMClassifier",
    "DBNClassifier",
    "DBNRegressor",
    "DeepAutoencoder",
    "DeepEnergyClassifier",
    "DeepEnergyModel",
    "DenoisingAutoencoder",
    "FactoredConditionalRBM",
    "GatedRBM",
    "HashIndex",
    "HopfieldNetwork",
    "MeanCovarianceRBM",
    "Motion",
    "MotionFeatures",
    "MotionPerceiver",
    "PatchFeatures",
    "PredictiveSparseDecomposition",
    "SemanticHasher",
    "SparseAutoencoder",
    "contact_scores",
    "load",
    "moving_dots",
    "mutation_effects",
    "plot",
    "read",
    "rotated_dots",
    "shifted_dots",
    "write",
]

# Imported on first use, so that `reverie --help` does not wait for JAX.
_HOMES = {
    "RBM": "estimators.rbm",
    "BernoulliRBM": "estimators.rbm",
    "BoltzmannMachine": "estimators.boltzmann",
    "HopfieldNetwork": "estimators.hopfield",
    "DBN": "estimators.dbn",
    "DBNClassifier": "estimators.dbn_classifier",
    "DBNRegressor": "estimators.dbn_regressor",
    "DBM": "estimators.dbm",
    "DBMClassifier": "estimators.dbm_classifier",
    "DeepAutoencoder": "estimators.deep_autoencoder",
    "DenoisingAutoencoder": "estimators.denoising",
    "SparseAutoencoder": "estimators.sparse_autoencoder",
    "PredictiveSparseDecomposition": "estimators.psd",
    "SemanticHasher": "estimators.hasher",
    "HashIndex": "estimators.hash_index",
    "ConditionalRBM": "estimators.crbm",
    "FactoredConditionalRBM": "estimators.factored_crbm",
    "GatedRBM": "estimators.gated",
    "ConvolutionalDBN": "estimators.cdbn",
    "MeanCovarianceRBM": "estimators.mcrbm",
    "DeepEnergyModel": "estimators.dem",
    "DeepEnergyClassifier": "estimators.dem_classifier",
    "PatchFeatures": "estimators.patches",
    "Motion": "io.motion",
    "MotionFeatures": "forms.motion",
    "MotionPerceiver": "applications.perceiver",
    "shifted_dots": "applications.dots",
    "rotated_dots": "applications.dots",
    "moving_dots": "applications.dots",
    "load": "estimators.base",
    "read": "io.readers",
    "write": "io.writers",
    "Alignment": "io.alignment",
    "contact_scores": "applications.sequences",
    "mutation_effects": "applications.sequences",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("reverie.plot")
    if name in _HOMES:
        return getattr(import_module(f"reverie.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'reverie' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
