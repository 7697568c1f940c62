"""Mode jumps: moves between clusters that Gibbs sampling cannot cross."""

import jax
import jax.numpy as jnp
from jaxtyping import Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.sampling.energy import BlockEnergy, Dense
from reverie.sampling.kernel import AbstractKernel, Chains
from reverie.units import PerRow
from reverie.units.base import uniform


class ModeJumps(AbstractKernel):
    """An independence Metropolis move on the hidden states, with the visible block summed out.

    The proposal is an even mixture of the hidden conditionals under some ``landmarks``: the fields
    of visible states that lie in the modes. Poor landmarks cost acceptance, never correctness.
    """

    landmarks: Float[Array, "landmarks hidden"]

    def step(self, key: Key, target: BlockEnergy, chains: Chains) -> Chains:
        pick, draw, test = jax.random.split(key, 3)
        units, fields = target.hidden.proposal(self.landmarks)
        log_normalizers = units.log_normalizer(fields)

        def log_weight(chains: Chains) -> PerRow:
            components = Dense(fields).up(chains.hidden) - log_normalizers
            log_proposal = jax.nn.logsumexp(components, axis=-1) - units.energy(chains.hidden)
            return -target.hidden_free_energy(*chains) - log_proposal

        current = log_weight(chains)
        chosen = (uniform(pick, current) * len(fields)).astype(jnp.int32)
        proposed = Chains.at(target, units.sample(draw, fields.at[chosen].get(mode="clip")))
        accepted = uniform(test, current) < jnp.exp(log_weight(proposed) - current)
        return chains.where(accepted, proposed)
