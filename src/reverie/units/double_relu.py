"""Real units with a quadratic energy on each side of zero (Tubiana, Cocco and Monasson 2019)."""

import math
from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.units.base import AbstractPlainUnits, Field, PerSite, State

_MOST_SKEW = 0.75
_FAR = 9.0  # deviations, beyond which a normal tail is too thin for float32


class DoubleReLU(AbstractPlainUnits):
    """Units of energy ``curvature * x**2 / 2 - bias * x + gap * |x|``.

    The curvature is ``above`` for positive values and ``below`` for negative ones. Learning holds
    their mean at one, or a unit could evade a penalty on its weights by growing in scale.
    """

    bias: Float[Array, " width"]
    above: Float[Array, " width"]
    below: Float[Array, " width"]
    gap: Float[Array, " width"]

    @classmethod
    def standard(cls, bias: Array) -> Self:
        """Normal units of variance one."""
        return cls(bias, 1 + 0 * bias, 1 + 0 * bias, 0 * bias)

    def matching(self, mean: Array, variance: Array, n_rows: float) -> Self:
        return self.standard(mean)

    def site_energy(self, x: State) -> PerSite:
        return (
            jnp.where(x > 0, self.above, self.below) * x**2 / 2 - self.bias * x + self.gap * abs(x)
        )

    def site_log_normalizer(self, field: Field) -> PerSite:
        return jnp.logaddexp(*self._sides(field)[2])

    def mean(self, field: Field) -> State:
        scales, cuts, masses = self._sides(field)
        up, down = scales * (jnp.exp(-_log_mills(cuts)) - cuts)
        return jax.nn.sigmoid(masses[0] - masses[1]) * (up + down) - down

    def sample(self, key: Key, field: Field) -> State:
        scales, cuts, masses = self._sides(field)
        side, place = jax.random.uniform(key, cuts.shape, cuts.dtype, minval=2**-24)
        up = side < jax.nn.sigmoid(masses[0] - masses[1])
        cut = jnp.where(up, cuts[0], cuts[1])
        near = -ndtri(place * jax.lax.erfc(jnp.minimum(cut, _FAR) / math.sqrt(2)) / 2) - cut
        beyond = jnp.where(cut < _FAR, near, -jnp.log(place) / (cut + 2 / cut))
        return jnp.where(up, scales[0], -scales[1]) * jnp.maximum(beyond, 0)

    def updated(self, update: Self) -> Self:
        skew = (self.above + update.above - self.below - update.below) / 2
        skew = jnp.clip(skew, -_MOST_SKEW, _MOST_SKEW)
        stepped = super().updated(update)
        return replace(stepped, above=1 + skew, below=1 - skew, gap=self.gap + update.gap)

    def _sides(self, field: Field) -> tuple[Array, Array, Array]:
        """Scales, cuts and log-masses: each side is a scaled standard normal beyond a cut."""
        total = self.bias + field
        sides = [jnp.broadcast_to(each**-0.5, total.shape) for each in (self.above, self.below)]
        scales = jnp.stack(sides)
        cuts = jnp.stack([self.gap - total, self.gap + total]) * scales
        return scales, cuts, _log_mills(cuts) + jnp.log(scales)


@jax.custom_jvp
def _log_mills(x: Array) -> Array:
    """The log of a standard normal's mass beyond ``x``, over its density at ``x``."""
    near = x**2 / 2 + jnp.log(jax.lax.erfc(x / math.sqrt(2))) + math.log(math.pi / 2) / 2
    # Laplace's continued fraction. JAX's own erfcx gives zero from 9.2 to 9.4 in float32.
    far = -jnp.log(x + 1 / (x + 2 / (x + 3 / (x + 4 / (x + 5 / x)))))
    return jnp.where(x < 6, near, far)


_log_mills.defjvps(lambda tangent, value, x: tangent * (x - jnp.exp(-value)))
