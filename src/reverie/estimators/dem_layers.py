"""The layers of a deep energy model: greedy training, and their place in a model file."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils._param_validation import StrOptions

from reverie.estimators.base import under
from reverie.estimators.continuous_fit import CONSTRAINTS, Course
from reverie.estimators.stack import SHARED_CONSTRAINTS
from reverie.estimators.stacking import checked_sizes
from reverie.io.model_file import Arrays
from reverie.models.deep_energy import Bowl, DeepEnergy, Experts

LAYER_CONSTRAINTS: dict[str, list[Any]] = {
    **CONSTRAINTS,
    **{name: SHARED_CONSTRAINTS[name] for name in ("hidden_layer_sizes", "pretrain_iter")},
    "energy": [StrOptions({"sigmoid", "student_t"})],
}


def layer_sizes(course: Course, least: int, n_layers: int) -> tuple[int, ...]:
    wanted, width = course.settings.hidden_layer_sizes, course.encoding.n_kept
    usual = (max(2 * width, least),) * n_layers
    return checked_sizes(usual if isinstance(wanted, str) else wanted, width)


def greedy(course: Course, sizes: tuple[int, ...], n_iter: Any) -> DeepEnergy:
    """Each layer learns in turn, by the whole model's likelihood. They end free to move."""
    model, sigmoid = DeepEnergy(course.bowl, (), course.decay), course.settings.energy == "sigmoid"
    for depth, size in enumerate(sizes):
        inputs = passed(model, course.survey)[-1]
        layers = (*_plastic(model, 0).layers, _fresh(inputs, size, sigmoid, course.rng))
        model = course.stage(replace(model, layers=layers), n_iter, 1 / (len(sizes) + 1 - depth))
    return _plastic(model, 1)


def passed(model: DeepEnergy, x: np.ndarray) -> list[np.ndarray]:
    """Whitened rows, and then the outputs of each layer. On the host, where nothing compiles."""
    found = [x]
    for layer in model.layers:
        field = (found[-1] - layer.offset) @ layer.weights.T + layer.bias
        found.append(expit(field) if layer.sigmoid else np.log1p(field**2))
    return found


def rebuilt(arrays: Arrays, sigmoid: bool) -> DeepEnergy:
    nothing = np.zeros((), np.float32)
    layers: list[Experts] = []
    while own := under(arrays, f"layers/{len(layers)}/"):
        layers.append(Experts(**own, plastic=nothing, sigmoid=sigmoid))
    return DeepEnergy(Bowl(**under(arrays, "bowl/")), tuple(layers), nothing)


def _plastic(model: DeepEnergy, value: float) -> DeepEnergy:
    layers = tuple(replace(each, plastic=np.array(value, np.float32)) for each in model.layers)
    return replace(model, layers=layers)


def _fresh(inputs: np.ndarray, size: int, sigmoid: bool, rng: np.random.Generator) -> Experts:
    """Units whose small gains hardly change the density."""
    offset = inputs.mean(0)
    spread = 3 if sigmoid else 1  # a sigmoid unit with a weaker field is only quadratic
    weights = rng.normal(0, spread * (inputs.var(0).sum() + 1e-3) ** -0.5, (size, len(offset)))
    bias = rng.normal(0, spread / 2, size)
    return Experts(weights, bias, np.full(size, 0.1 / size**0.5), offset, 1.0, sigmoid)
