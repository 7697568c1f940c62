"""Parallel tempering, around any kernel."""

import jax
import jax.numpy as jnp
from jaxtyping import Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.kernel import AbstractKernel, Chains
from reverie.sampling.paths import Path
from reverie.units import AbstractPlainUnits
from reverie.units.base import uniform


class ParallelTempering(AbstractKernel):
    """A step of ``kernel`` on each rung of a ladder of temperatures, then swaps between rungs.

    Chains have a leading axis of rungs. Those on a rung whose ``beta`` is 1 sample the target.
    """

    kernel: AbstractKernel
    base_visible: AbstractPlainUnits
    base_hidden: AbstractPlainUnits
    betas: Float[Array, " rungs"]

    def step(self, key: Key, target: BlockEnergy, chains: Chains) -> Chains:
        move, *tests = jax.random.split(key, 3)
        path = Path(target, self.base_visible, self.base_hidden)
        step_each = jax.vmap(lambda key, beta, rung: self.kernel.step(key, path.at(beta), rung))
        chains = step_each(jax.random.split(move, len(self.betas)), self.betas, chains)
        # Even pairs and then odd ones, so that a state keeps its direction along the ladder.
        for parity, test in enumerate(tests):
            chains = self._swap(test, path, chains, parity)
        return chains

    def _swap(self, key: Key, path: Path, chains: Chains, parity: int) -> Chains:
        rungs = jnp.arange(len(self.betas))
        partners = jnp.clip(((rungs - parity) ^ 1) + parity, 0, len(rungs) - 1)
        gain = jax.vmap(path.log_weight)(self.betas, self.betas[partners], chains)
        chance = uniform(key, gain)[jnp.minimum(rungs, partners)]
        swapped = jax.tree.map(lambda part: part[partners], chains)
        return chains.where(chance < jnp.exp(gain + gain[partners]), swapped)
