"""The convolutional RBM. A sequence is an image one pixel wide, whose channels are its own."""

import math
from dataclasses import replace
from typing import Any, Self, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import AbstractCoupling, BlockEnergy, Dense
from reverie.sampling.paths import Path
from reverie.training.conditional import stepped, visible_units
from reverie.training.objectives import AbstractModel, AbstractObjective, Batch, Metrics
from reverie.units import AbstractPlainUnits, Centred, Field, Pooled, State
from reverie.units.base import row_sums
from reverie.units.categorical import IMPOSSIBLE

Pair = tuple[int, int]

_PULL = 5.0  # of a filter's activity towards its target, beside the likelihood's gradient


def blocks_in(size: Array, filter_size: int, pool: int) -> Array:
    """Along one axis. The last block may be cut short."""
    return -((filter_size - 1 - size) // pool)


class Convolution(AbstractCoupling):
    """Valid correlation, from states (height, width, channels) to those of `Pooled` units.

    It is one matrix product. A patch holds all that the detectors of a block see, so few patches
    are copied, and the product is wide. XLA's own transposed convolution is many times slower.
    """

    filters: Float[Array, "height width channels maps"]
    shape: Pair = eqx.field(static=True)
    pool: Pair = eqx.field(static=True)

    @property
    def grid(self) -> Pair:
        """The blocks down and across."""
        down, across = map(blocks_in, self.shape, self.filters.shape, self.pool)
        return down, across

    def up(self, visible: State) -> Field:
        patches = self._patches(visible.reshape(-1, visible.shape[-1]))
        return self._dense().up(patches).reshape(*visible.shape[:-1], -1)

    def down(self, hidden: State) -> Field:
        dense = self._dense()
        patches = dense.down(hidden.reshape(-1, len(dense.weights)))
        size = math.prod(hidden.shape[:-1]), math.prod(self.shape) * self.filters.shape[2]
        added = jax.linear_transpose(self._patches, jax.ShapeDtypeStruct(size, patches.dtype))
        return added(patches)[0].reshape(*hidden.shape[:-1], -1)

    def within(self, height: ArrayLike | None = None) -> Array:
        """Which detectors lie wholly in the image, or in so many of its first lines."""
        (down, across), (tall, wide) = self.grid, self.pool
        lines = jnp.arange(down * tall, dtype=jnp.int32).reshape(down, 1, tall, 1, 1)
        columns = jnp.arange(across * wide, dtype=jnp.int32).reshape(across, 1, wide, 1)
        inside = lines + self.filters.shape[0] <= (self.shape[0] if height is None else height)
        inside &= columns + self.filters.shape[1] <= self.shape[1]
        return inside.repeat(self.filters.shape[3], -1).ravel()

    def _dense(self) -> Dense:
        """The filters at each place in a block, as weights (detectors and maps, patch)."""
        tall, wide = self.pool
        shifted = [
            jnp.pad(self.filters, [(y, tall - 1 - y), (x, wide - 1 - x), (0, 0), (0, 0)])
            for y, x in np.ndindex(self.pool)
        ]
        weights = jnp.concatenate(shifted, -1)
        return Dense(weights.reshape(-1, weights.shape[-1]).T)

    def _patches(self, images: Float[Array, "rows width"]) -> Float[Array, "blocks patch"]:
        (down, across), (tall, wide), n_channels = self.grid, self.pool, self.filters.shape[2]
        n_lines, length = self.filters.shape[0] + tall - 1, self.filters.shape[1] + wide - 1
        height, width = (down - 1) * tall + n_lines, (across - 1) * wide + length
        margins = (0, 0), (0, height - self.shape[0]), (0, (width - self.shape[1]) * n_channels)
        padded = jnp.pad(images.reshape(len(images), self.shape[0], -1), margins)
        # Each line of a patch is one run of numbers in memory.
        counts = len(images), down, across, n_lines
        image, y, x, line = jnp.ix_(*(jnp.arange(n, dtype=jnp.int32) for n in counts))
        starts = ((image * height + y * tall + line) * width + x * wide) * n_channels
        runs = jax.lax.gather(
            jax.lax.optimization_barrier(padded.ravel()),
            jax.lax.optimization_barrier(starts.reshape(-1, 1)),
            jax.lax.GatherDimensionNumbers((1,), (), (0,)),
            (length * n_channels,),
            mode="promise_in_bounds",
        )
        return runs.reshape(-1, n_lines * length * n_channels)


class ConvolutionalRBM(AbstractModel):
    """Its filters serve all places. If it is `uniform`, so do its visible biases and offsets.

    Both layers are centred. An edge pixel, which few detectors see, then needs no bias of its own.
    """

    weights: Float[Array, "height width channels maps"]  # in deviations, if the units are Gaussian
    bias: Float[Array, " channels_or_visible"]
    log_variance: Float[Array, " channels"] | None  # None for binary units
    hidden_bias: Float[Array, " maps"]
    offset: Float[Array, " channels_or_visible"]
    activity: Float[Array, " maps"]  # the detectors' offset, and their target
    decay: Float[Array, ""]
    shape: Pair = eqx.field(static=True)
    pool: Pair = eqx.field(static=True)

    @property
    def uniform(self) -> bool:
        return len(self.bias) == self.weights.shape[2]

    def on(self, shape: Pair) -> Self:
        """Laid on an image of another shape, which only a `uniform` model can be."""
        return replace(self, shape=shape)

    @property
    def coupling(self) -> Convolution:
        gain = 1.0 if self.log_variance is None else jnp.exp(-self.log_variance / 2)[:, None]
        return Convolution(self.weights * gain, self.shape, self.pool)

    @property
    def grid(self) -> Pair:
        return Convolution(self.weights, self.shape, self.pool).grid

    @property
    def n_maps(self) -> int:
        return self.weights.shape[3]

    @property
    def n_visible(self) -> int:
        return math.prod(self.shape) * self.weights.shape[2]

    @property
    def n_detectors(self) -> int:
        return math.prod(self.grid) * math.prod(self.pool) * self.n_maps

    @property
    def width(self) -> int:
        """About how many numbers a pass holds for one image."""
        return self.n_detectors + math.prod(self.grid) * self.weights[..., 0].size

    def energy(self) -> BlockEnergy[Centred]:
        coupling = self.coupling
        within, n_places = coupling.within(), self.n_detectors // self.n_maps
        bias, log_variance, offset = jax.tree.map(
            lambda each: jnp.tile(each, self.n_visible // len(each)),
            (self.bias, self.log_variance, self.offset),
        )
        hidden_bias = jnp.where(within, jnp.tile(self.hidden_bias, n_places), IMPOSSIBLE)
        activity = jnp.where(within, jnp.tile(self.activity, n_places), 0)
        hidden = Pooled(hidden_bias, math.prod(self.pool), self.n_maps)
        visible = Centred(visible_units(bias, log_variance), offset)
        return BlockEnergy(visible, Centred(hidden, activity), coupling)

    @eqx.filter_jit
    def plain(self) -> BlockEnergy[AbstractPlainUnits]:
        """The same distribution without offsets."""
        energy = self.energy()
        visible = energy.visible.units.shifted(-energy.coupling.down(energy.hidden.offset))
        hidden = energy.hidden.units.shifted(-energy.coupling.up(energy.visible.offset))
        return BlockEnergy(visible, hidden, energy.coupling)

    def path(self) -> Path:
        model = jax.device_get(self.plain())
        activity = np.resize(self.activity, self.n_detectors) * model.hidden.possible
        offset = np.resize(self.offset, self.n_visible)
        visible = model.visible.matching(offset, 1 + 0 * offset, 1000)
        return Path(model, visible, model.hidden.matching(activity, activity, 1000))

    def pooling(self, values: Array, heights: Array) -> State:
        """The chance that each pooling unit is on, in images of which only so many lines count."""
        energy = self.energy()
        within = jax.vmap(self.coupling.within)(heights)
        field = jnp.where(within, energy.hidden_field(values), IMPOSSIBLE)
        return energy.hidden.site_sum(energy.hidden.mean(field))

    def penalty(self) -> ArrayLike:
        return self.decay * self.n_detectors / self.n_maps * jnp.square(self.weights).sum() / 2

    def updated(self, update: Self) -> Self:
        fixed = "offset", "activity", "decay", "shape", "pool"
        return stepped(cast(Any, self), cast(Any, update), fixed)


class Sparse(AbstractObjective):
    """Contrastive learning, in which each filter's bias also seeks its target activity.

    Some chains start at the batch, as in CD, and so shape the filters near the data. The others
    persist, and wear down the false modes that CD leaves. The carry is their hidden states, as
    (groups, chains, detectors): a batch is taken in groups whose patches stay in the cache.
    """

    def gradient(
        self, key: Key, model: ConvolutionalRBM, carry: State, batch: Batch
    ) -> tuple[ConvolutionalRBM, State]:
        def add(total: ConvolutionalRBM, group: tuple) -> tuple[ConvolutionalRBM, State]:
            slope, chains = jax.grad(_contrast, has_aux=True)(model, *group)
            return jax.tree.map(lambda a, b: a + b / len(carry), total, slope), chains

        groups = Batch(*(each.reshape(len(carry), -1, *each.shape[1:]) for each in batch))
        zero = jax.tree.map(jnp.zeros_like, model)
        return jax.lax.scan(add, zero, (jax.random.split(key, len(carry)), carry, groups))

    def review(
        self, model: ConvolutionalRBM, carry: State, batch: Batch
    ) -> tuple[ConvolutionalRBM, Metrics]:
        energy, data = model.energy(), batch.values[: len(batch.values) // len(carry)]
        field = energy.visible_field(energy.hidden.mean(energy.hidden_field(data)))
        fidelity = energy.visible.site_log_probability(data, field)
        return model, {"reconstruction": row_sums(fidelity).mean()}


def _contrast(
    model: ConvolutionalRBM, key: Key, chains: State, batch: Batch
) -> tuple[Array, State]:
    """A loss with the right gradient, and the chains' next states. It takes five products."""
    (start, down, up), (data, weights) = jax.random.split(key, 3), batch
    energy, n_restarted = model.energy(), len(data) - len(chains)
    fixed, data_field = jax.lax.stop_gradient(energy), energy.hidden_field(data)
    if n_restarted:
        fresh = fixed.hidden.sample(start, jax.lax.stop_gradient(data_field[:n_restarted]))
        chains = jnp.concatenate([fresh, chains])
    samples = fixed.visible.sample(down, fixed.visible_field(chains))
    field = energy.hidden_field(samples)
    losses = energy.free_energy(data, data_field) - energy.free_energy(samples, field)
    excess = fixed.hidden.statistic(fixed.hidden.mean(jax.lax.stop_gradient(data_field)))
    pull = Dense(excess).down(weights / len(data)).reshape(-1, model.n_maps).sum(0)
    loss = ((losses + model.penalty()) * weights).mean() + _PULL * (pull * model.hidden_bias).sum()
    if n_restarted == len(data):
        return loss, chains[:0]
    return loss, fixed.hidden.sample(up, jax.lax.stop_gradient(field[n_restarted:]))
