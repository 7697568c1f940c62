"""A fitted belief net: its RBMs, and what up-down training has made of the lower ones."""

from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import numpy as np

from reverie.arrays import Array
from reverie.encoding.base import Moments
from reverie.encoding.labelled import Labelled
from reverie.encoding.rows import Rows
from reverie.estimators import rbm_counts
from reverie.estimators.base import nested, unnested
from reverie.estimators.blocks import map_blocks
from reverie.estimators.rbm import RBM
from reverie.estimators.rbm_fit import atlas_of
from reverie.estimators.rbm_parameters import Parameters, single
from reverie.forms.arrays import Plain
from reverie.io.model_file import Arrays, Description
from reverie.keys import Key, Seed
from reverie.models.dbn import BeliefNet
from reverie.models.up_down import UntiedNet
from reverie.training.learners import LearnerState

_WAYS = ("recognition", "generation")


@dataclass(frozen=True)
class Belief:
    """The last of two or more RBMs is the top. The others serve both ways until they are untied."""

    rbms: list[RBM]
    recognition: list[Parameters] | None = None
    generation: list[Parameters] | None = None

    def net(self, gaps: bool) -> BeliefNet:
        lower, first = self.rbms[:-1], self.rbms[0]._learned
        up, down = (
            tuple(
                parameters.energy(rbm._encoding, "bernoulli")
                for rbm, parameters in zip(lower, way or map(RBM._parameters, lower), strict=True)
            )
            for way in (self.recognition, self.generation)
        )
        typical = single(first.encoding.offset(first.seen)) if gaps else None
        return BeliefNet(up, down, self.rbms[-1]._model(), typical)

    def apply(self, function: Any, rows: Rows, *arguments: Any, **options: Any) -> Any:
        """`map_blocks` for rows of data."""
        encoding = self.rbms[0]._encoding
        net = self.net(encoding.missing(rows) > 0)
        options = {"width": self.width, "encode": encoding.encode, "short_cut": False, **options}
        return map_blocks(function, net, rows, *arguments, **options)

    @property
    def width(self) -> int:
        """About how many numbers a pass holds for a row."""
        top = len(self.rbms[-1].components_) * getattr(self.rbms[-1]._encoding, "n_classes", 0)
        return top + 2 * sum(each._encoding.width for each in self.rbms)

    def sample(self, n_samples: int, seed: Seed, length: int | None = None, **options: Any) -> Any:
        """Rows in the form of the data. The ``options`` are for the top's samples."""
        first, net = self.rbms[0], self.net(gaps=False)
        first._check_n_samples(n_samples)
        if length is not None:
            first._model_at(length)  # which refuses a wrong one
            bottom = rbm_counts.of_length(net.generation[0], length)
            net = replace(net, generation=(bottom, *net.generation[1:]))
        rng = np.random.default_rng(seed)
        tops = self.rbms[-1].sample(n_samples, random_state=int(rng.integers(1 << 31)), **options)
        tops = Rows(tops[:, : len(self.rbms[-2].components_)])
        values = map_blocks(_drawn, net, tops, width=self.width, dtype=np.float32, seed=seed)
        return first._form.new(first._encoding.decode(values, rng))

    def with_labels(self, shares: np.ndarray) -> Self:
        """With label units in the top, as yet uncoupled, for classes of these shares."""
        old, top = self.rbms[-1], RBM(**self.rbms[-1].get_params())
        weights, visible, hidden, *_ = old._parameters()
        mean, _, n_rows = old._learned.seen
        mean = np.append(mean, shares)
        learned = replace(
            old._learned,
            encoding=Labelled(len(visible) + 1, len(shares)),
            form=Plain([len(visible) + 1], "float32"),
            moments=Moments(mean, 0 * mean, n_rows),
            known={},
        )
        weights = np.pad(weights, [(0, 0), (0, len(shares))])
        top._adopt(Parameters(weights, np.append(visible, np.log(shares)), hidden), learned)
        return replace(self, rbms=[*self.rbms[:-1], top])

    def untied(self, gaps: bool) -> UntiedNet:
        """In the form in which it learns."""
        net, lower = self.net(gaps), self.rbms[:-1]
        up, down = (
            tuple(map(RBM._centred, lower, way)) for way in (net.recognition, net.generation)
        )
        return UntiedNet(up, down, self.rbms[-1]._centred(net.top), gaps)

    def after(self, state: LearnerState, seed: Seed, persistent: bool) -> Self:
        """The net at the end of up-down training."""
        model, carry, _ = jax.device_get(state)
        net, (*lower, old), top = model.plain(), self.rbms, RBM(**self.rbms[-1].get_params())
        atlas = atlas_of(seed, model.top, carry.particles, [], persistent)
        learned = replace(old._learned, atlas=atlas, activity=model.top.hidden.offset, known={})
        top._adopt(Parameters.of(net.top, old._encoding, np.float32), learned)
        up, down = (
            [Parameters.of(e, rbm._encoding, np.float32) for e, rbm in zip(way, lower, strict=True)]
            for way in (net.recognition, net.generation)
        )
        return replace(self, rbms=[*lower, top], recognition=up, generation=down)

    def export(self) -> tuple[Description, Arrays]:
        descriptions, arrays = nested(self.rbms)
        for way in _WAYS:
            for depth, parameters in enumerate(getattr(self, way) or ()):
                arrays |= parameters.export(f"{way}/{depth}/")
        return {"rbms": descriptions, "untied": self.generation is not None}, arrays

    @classmethod
    def imported(cls, state: Description, arrays: Arrays) -> Self:
        rbms = unnested(state["rbms"], arrays)
        ways = (
            [Parameters.imported(arrays, f"{way}/{depth}/") for depth in range(len(rbms) - 1)]
            for way in (_WAYS if state["untied"] else ())
        )
        return cls(rbms, *ways)


def _drawn(net: Any, tops: Array, key: Key) -> Array:
    return net.generation[0].visible.values(net.downward(key, tops)[0])
