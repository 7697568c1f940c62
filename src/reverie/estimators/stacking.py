"""Greedy pretraining: each RBM models the hidden units of the one below."""

import math
import time
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reverie.encoding.rows import Rows, Weights, checked_weights
from reverie.estimators.rbm import RBM
from reverie.estimators.rbm_recipe import Outline, checked_size, default_n_hidden
from reverie.forms.base import Form
from reverie.forms.kinds import form_of

MAX_LAYERS = 16
_N_UNTRAINED = 1000


class Data(NamedTuple):
    """Training data as they came, and as the first layer will see them."""

    X: Any
    sample_weight: ArrayLike | None
    groups: ArrayLike | None
    form: Form
    rows: Rows
    weights: Weights
    outline: Outline

    @classmethod
    def of(
        cls,
        X: Any,
        visible: Any,
        sample_weight: ArrayLike | None,
        groups: Any,
        form: Form | None = None,
    ) -> "Data":
        form = form or form_of(X, visible)
        rows = form.rows(X)
        weights = checked_weights(sample_weight, len(rows))
        encoding = form.encoding(rows, visible, weights)
        outline = Outline(encoding, len(rows), len(rows), encoding.missing(rows))
        return cls(X, sample_weight, groups, form, rows, weights, outline)

    @classmethod
    def seen_by(cls, stack: Any, X: Any, sample_weight: ArrayLike | None, groups: Any) -> "Data":
        """In the form and encoding of a fitted model."""
        rows, encoding = stack._rows(X), stack._encoding
        outline = Outline(encoding, len(rows), len(rows), encoding.missing(rows))
        weights = checked_weights(sample_weight, len(rows))
        return cls(X, sample_weight, groups, stack._form, rows, weights, outline)

    def reweighted(self) -> "Data":
        """With the weights that an RBM gives the rows of its own accord, as of an alignment."""
        own = self.form.weights(self.rows, "auto") if self.sample_weight is None else None
        return self if own is None else self._replace(weights=checked_weights(own, len(own)))

    def sizes(self, wanted: Any, multiples: Sequence[float]) -> tuple[int, ...]:
        """The layers that a user asked for, or else multiples of an RBM's default size."""
        if isinstance(wanted, str):
            return tuple(int(each * default_n_hidden(self.outline, True)) for each in multiples)
        return checked_sizes(wanted, self.outline.encoding.width)


def checked_sizes(wanted: Any, width: int) -> tuple[int, ...]:
    sizes = (wanted,) if isinstance(wanted, Integral) else tuple(wanted)
    if not 0 < len(sizes) <= MAX_LAYERS or not all(
        isinstance(size, Integral) and int(size) > 0 for size in sizes
    ):
        raise ValueError(
            f"hidden_layer_sizes must be 1 to {MAX_LAYERS} whole numbers above zero, "
            f"not {wanted!r}."
        )
    for below, size in zip((width, *sizes), sizes, strict=False):
        checked_size(int(size), int(below))
    return tuple(map(int, sizes))


class Clock:
    """Shares a time limit out among the stages of a fit."""

    def __init__(self, max_time: float | None) -> None:
        self.deadline = time.monotonic() + (max_time or math.inf)

    def seconds(self, share: float) -> float | None:
        """That share of the time that is left, as a ``max_time``."""
        left = self.deadline - time.monotonic()
        return None if left == math.inf else max(share * left, 1e-3)


def epochs_of(n_steps: float, n_rows: int) -> int:
    """The whole epochs that hold so many updates of the usual size."""
    return math.ceil(n_steps * min(n_rows, 100) / n_rows)


def greedy(
    data: Data,
    template: RBM,
    sizes: Sequence[int],
    seed: int,
    max_time: float | None,
    upper_iter: int | None = None,
    top: str = "bernoulli",
) -> list[RBM]:
    """RBMs with the settings of a template. The upper ones learn from draws of the units below."""
    clock, X, weights, groups = Clock(max_time), data.X, data.sample_weight, data.groups
    rbms: list[RBM] = []
    costs = np.multiply((data.outline.encoding.width, *sizes[:-1]), sizes)
    for depth, size in enumerate(sizes):
        rbm = RBM(**template.get_params()).set_params(
            n_components=size,
            hidden=top if depth == len(sizes) - 1 else "bernoulli",
            random_state=(seed + depth) % (1 << 31),
            max_time=clock.seconds(costs[depth] / costs[depth:].sum()),
        )
        if depth:
            rbm.set_params(visible="bernoulli", binarize=True)
            rbm.n_iter = rbm.n_iter if upper_iter is None else upper_iter
            rows, weights = data.rows if depth == 1 else Rows(X), data.weights
            if not rbm.n_iter:  # all that it takes from the rows is their mean
                rows, weights, groups = rows.some(_N_UNTRAINED), None, None
            X = rbms[-1]._features(rows)
        rbms.append(rbm.fit(X, sample_weight=weights, groups=groups).set_params(verbose=0))
    return rbms
