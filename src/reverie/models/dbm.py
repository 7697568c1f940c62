"""The deep Boltzmann machine.

Its even layers, the data among them, are independent given the odd ones, and the other way round.
So it is an ordinary block energy, and every sampler and estimate of log Z applies as it is.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.models.rbm import CentredRBM, path_to, prior
from reverie.sampling.energy import AbstractCoupling, BlockEnergy, Dense
from reverie.sampling.paths import Path
from reverie.training.contrastive import AbstractEnergyModel
from reverie.units import Centred, Clamped, Field, PerRow, SideBySide, State
from reverie.units.base import row_sums

Matrices = tuple[Float[Array, "above below"], ...]


class Layered(AbstractCoupling):
    """Weights between each layer and the next, as a map from the even layers to the odd ones."""

    weights: Matrices

    def up(self, visible: State) -> Field:
        return self._across(visible, 0)

    def down(self, hidden: State) -> Field:
        return self._across(hidden, 1)

    def split(self, block: State, parity: int) -> dict[int, State]:
        """The layers of a block, by depth."""
        widths = [self.weights[0].shape[1], *(len(each) for each in self.weights)]
        depths, ends = range(parity, len(widths), 2), accumulate(widths[parity::2])
        return {d: block[..., end - widths[d] : end] for d, end in zip(depths, ends, strict=True)}

    def field(self, depth: int, shown: dict[int, State]) -> Any:
        """What a layer receives from those of its neighbours that are ``shown``."""
        below = Dense(self.weights[depth - 1]).up(shown[depth - 1]) if depth - 1 in shown else 0
        return below + (
            Dense(self.weights[depth]).down(shown[depth + 1]) if depth + 1 in shown else 0
        )

    def _across(self, block: State, parity: int) -> Field:
        shown, others = self.split(block, parity), range(1 - parity, len(self.weights) + 1, 2)
        return jnp.concatenate([self.field(depth, shown) for depth in others], axis=-1)


class DeepMachine(eqx.Module):
    """Centred layers from the data up, all but the first of Bernoulli units."""

    layers: tuple[Centred, ...]
    coupling: Layered

    def energy(self) -> BlockEnergy[Centred]:
        even, odd = (
            Centred(SideBySide(tuple(each.units for each in own)), _joined([e.offset for e in own]))
            for own in (self.layers[::2], self.layers[1::2])
        )
        return BlockEnergy(even, odd, self.coupling)

    @classmethod
    def centred(cls, units: Sequence[Any], weights: Matrices, offsets: Sequence[Array]) -> Self:
        """The distribution of plain units and weights. It and the next two work on the host."""
        layers = map(Centred, _shifted(units, weights, offsets), offsets)
        return cls(tuple(layers), Layered(weights))

    def plain(self) -> list[Any]:
        """The inverse of `centred`: the units of the same distribution without offsets."""
        units, offsets = zip(*((each.units, -each.offset) for each in self.layers), strict=True)
        return _shifted(units, self.coupling.weights, offsets)

    def path(self, independent: Any) -> Path:
        """From independent units: those given for the data, and the others at their offsets."""
        units = self.plain()
        model = BlockEnergy(SideBySide((*units[::2],)), SideBySide((*units[1::2],)), self.coupling)
        activity = _joined([each.offset for each in self.layers[1::2]])
        return path_to(model, SideBySide((independent, *self.bases())), activity)

    def bases(self) -> tuple[Any, ...]:
        """Independent units in place of each even hidden layer."""
        return tuple(e.units.matching(e.offset, e.offset, 100) for e in self.layers[2::2])

    def mean_field(
        self, values: Array, n_steps: ArrayLike, gaps: bool, reaction: bool = False
    ) -> tuple[list[State], list[Field]]:
        """Each layer's mean and field, after the odd and even layers have settled in turn.

        Only if there may be ``gaps`` do the data take part, which costs two more products a step.
        With a ``reaction``, an even hidden unit allows for the answer of its neighbours to its own
        state, as it should where those are summed out.
        """
        data = Centred(Clamped.on(self.layers[0].units, values), self.layers[0].offset)
        layers = (data, *self.layers[1:])
        means = [data.units.hold(data.offset)]
        means += [jnp.broadcast_to(e.offset, (len(values), len(e.offset))) for e in layers[1:]]
        pull = self.coupling.field(1, {0: data.statistic(means[0])})
        free = range(0 if gaps else 1, len(layers))
        squares = Layered(tuple(map(jnp.square, self.coupling.weights)))

        def settle(state: tuple[list, list], parity: int) -> tuple[list, list]:
            means, fields = map(list, state)
            shown = {depth: layers[depth].statistic(means[depth]) for depth in free}
            for depth in free[(parity - free.start) % 2 :: 2]:
                field = self.coupling.field(depth, shown)
                if depth == 1 and not gaps:
                    field += pull
                if reaction and depth and not parity:
                    variances = {d: means[d] * (1 - means[d]) for d in free if d % 2}
                    field += (0.5 - means[depth]) * squares.field(depth, variances)
                means[depth], fields[depth] = layers[depth].mean(field), field
            return means, fields

        fields = list(map(jnp.zeros_like, means))
        means[1], fields[1] = layers[1].mean(pull), pull
        start = settle((means, fields), 0)
        return jax.lax.fori_loop(1, n_steps, lambda _, each: settle(settle(each, 1), 0), start)

    def drawn(self, key: Key, values: Array, fields: Sequence[Field]) -> tuple[State, PerRow]:
        """A visible block, in which gaps and even hidden layers are drawn given their ``fields``,
        and the log-probability of those draws."""
        units = [Clamped.on(self.layers[0].units, values), *(e.units for e in self.layers[2::2])]
        states, total = [], jnp.zeros(len(values), values.dtype)
        for depth, (own, field) in enumerate(zip(units, fields, strict=True)):
            if field is None:  # data without gaps
                states.append(own.state)
            else:
                states.append(own.sample(jax.random.fold_in(key, depth), field))
                total += row_sums(own.site_log_probability(states[-1], field))
        return _joined(states), total

    def proposal(self, values: Array, n_steps: ArrayLike, gaps: bool, reaction: bool) -> list[Any]:
        """The fields for `drawn`."""
        data, *rest = self.mean_field(values, n_steps, gaps, reaction)[1][::2]
        return [data if gaps else None, *rest]


class CentredDBM(AbstractEnergyModel):
    """A `CentredRBM` at the bottom, and further layers above it."""

    bottom: CentredRBM
    upper: tuple[Centred, ...]
    weights: Matrices
    n_steps: int = eqx.field(static=True)  # of mean field
    gaps: bool = eqx.field(static=True, default=False)

    def machine(self) -> DeepMachine:
        bottom = self.bottom.energy()
        weights = (bottom.coupling.weights, *self.weights)  # type: ignore[attr-defined]
        return DeepMachine((bottom.visible, bottom.hidden, *self.upper), Layered(weights))

    def energy(self, like: State | None = None) -> BlockEnergy:
        return self.machine().energy()

    def path(self) -> Path:
        return self.machine().path(self.bottom.independent)

    def embed(self, values: Array) -> State:
        return _joined(self.machine().mean_field(values, self.n_steps, gaps=False)[0][::2])

    def completed(self, key: Key, values: Array, n_sweeps: ArrayLike) -> State:
        """With the even hidden layers drawn from their mean field, and not left at it.

        Means would miss how each such unit sways its neighbours, which the samples of the model do
        show. The difference would act as a decay on the upper weights, until they went unused.
        """
        machine, n_steps = self.machine(), self.n_steps + (n_sweeps if self.gaps else 0)
        return machine.drawn(key, values, machine.proposal(values, n_steps, self.gaps, False))[0]

    def penalty(self) -> ArrayLike:
        bottom = self.bottom
        above = (prior(each, bottom.decay, bottom.heavy_tailed) for each in self.weights)
        return bottom.penalty() + sum(above)

    def updated(self, update: Self) -> Self:
        pairs = zip(self.upper, update.upper, strict=True)
        return replace(
            self,
            bottom=self.bottom.updated(update.bottom),
            upper=tuple(replace(a, units=a.units.updated(b.units)) for a, b in pairs),
            weights=tuple(map(jnp.add, self.weights, update.weights)),
        )

    def recentred(self, visible: State, hidden: State) -> Self:
        machine = self.machine()
        layers, coupling = list(machine.layers), machine.coupling
        means = coupling.split(visible, 0) | coupling.split(hidden, 1)
        moves = {d: (means[d] - layers[d].offset) / 2 for d in range(1, len(layers))}
        for depth, layer in enumerate(layers):
            units = layer.units.shifted(coupling.field(depth, moves))
            layers[depth] = Centred(units, layer.offset + moves.get(depth, 0))
        bottom = replace(self.bottom, visible=layers[0], hidden=layers[1])
        return replace(self, bottom=bottom, upper=tuple(layers[2:]))


def _shifted(units: Sequence[Any], weights: Matrices, states: Sequence[Array]) -> list[Any]:
    """Layers that have absorbed the fields of some states of their neighbours."""
    units = list(units)
    for depth, matrix in enumerate(weights):
        units[depth] = units[depth].shifted(states[depth + 1] @ matrix)
        units[depth + 1] = units[depth + 1].shifted(matrix @ states[depth])
    return units


def _joined(parts: Sequence[Array]) -> Array:
    return parts[0].__array_namespace__().concat(list(parts), axis=-1)
