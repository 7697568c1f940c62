"""Running a stack of conditional RBMs forward in time."""

from dataclasses import replace
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.models.temporal import Past, Pathway, Temporal
from reverie.sampling.energy import BlockEnergy, Dense
from reverie.sampling.gibbs import sweep
from reverie.sampling.importance import reselected

Histories = tuple[Array, ...]  # for each layer, a row for each path


class Storey(NamedTuple):
    """One layer of a stack. An upper one models the hidden units of the one below.

    Its context is that of the frames, and then that of its own history.
    """

    past: Past
    rbm: Temporal


class Tether(eqx.Module):
    """Draws a long run back to the typical histories of its style, when it strays from them.

    The likelihood of the next frame says little of slow drift. Left alone, a walk's stride fades.
    """

    axes: Float[Array, "axes history"]  # orthonormal
    prototypes: Float[Array, "styles prototypes axes"]
    slack: Float[Array, " styles"]  # how far real histories usually are from the nearest
    reach: Float[Array, " styles"]  # and how far they ever are
    pull: Float[Array, "channels axes"]  # on the next frame, for a departure beyond the slack

    def departure(self, centred: Array, style: Array) -> Array:
        """From the blend of each style's nearest prototype, which are all at the same phase."""
        place = Dense(self.axes).up(centred)
        closeness = jnp.einsum("pa,ska->psk", place, self.prototypes, precision="highest")
        nearest = (closeness - jnp.square(self.prototypes).sum(-1) / 2).argmax(-1)
        found = self.prototypes[jnp.arange(len(self.slack)), nearest]
        return place - (style[..., None] * found).sum(1)

    def force(self, centred: Array, style: Array) -> Array:
        departure = self.departure(centred, style)
        distance = jnp.linalg.norm(departure, axis=1, keepdims=True) + 1e-12
        slack = (style * self.slack).sum(1, keepdims=True)
        return Dense(self.pull).up(departure * jnp.maximum(1 - slack / distance, 0))


@eqx.filter_jit
def unrolled(
    key: Key,
    stack: tuple[Storey, ...],
    tether: Tether | None,
    histories: Histories,
    styles: Float[Array, "frames styles"],
    span: Array,
) -> tuple[Histories, Float[Array, "frames paths channels"]]:
    """``span`` holds the number of the first frame, of frames to make, and of sweeps for each."""
    (first, n_frames, n_sweeps), top = span, stack[-1].rbm
    weights = _multiplied_out(top.coupling, len(top.bias))

    def step(index: Array, carry: tuple[Histories, Array]) -> tuple[Histories, Array]:
        (histories, frames), style = carry, styles[index][None]
        keys = jax.random.split(jax.random.fold_in(key, first + index), len(stack))
        contexts = [each.past.context(own) for each, own in zip(stack, histories, strict=True)]
        contexts[1:] = [jnp.concatenate([contexts[0], own], axis=1) for own in contexts[1:]]
        pairs = [each.rbm.energy(own, style) for each, own in zip(stack, contexts, strict=True)]
        energies, guess = [energy for energy, _ in pairs], pairs[-1][1]
        blend = jnp.tensordot(style[0], weights, 1, precision="highest")
        target = replace(
            energies[-1], coupling=replace(energies[-1].coupling, coupling=Dense(blend))
        )
        draw, jump, walk = jax.random.split(keys[-1], 3)
        state = guess.sample(draw, jnp.zeros_like(guess.bias))
        state = sweep(
            walk, target, reselected(jump, target, guess, state, 4 * top.n_guesses), n_sweeps
        )
        for own_key, energy in zip(keys[-2::-1], energies[-2::-1], strict=True):
            state = energy.visible.sample(own_key, energy.visible_field(state))
        past = stack[0].past
        frame = past.frame(histories[0], state)
        if tether is not None:
            frame += tether.force(histories[0] - past.centre, style)
        return _advanced(histories, frame, state, energies), frames.at[index].set(frame)

    empty = jnp.zeros((len(styles), len(histories[0]), stack[0].rbm.bias.shape[1]), jnp.float32)
    return jax.lax.fori_loop(jnp.int32(0), n_frames, step, (histories, empty))


def _multiplied_out(pathway: Pathway, n_styles: int) -> Array:
    """Each style's weights. Many sweeps through them cost less than through their factors."""
    identity = jnp.eye(pathway.first.shape[1], dtype=jnp.float32)
    styles = jnp.eye(n_styles, dtype=jnp.float32)
    return jax.vmap(lambda style: pathway(style).up(identity).T)(styles)


def _advanced(old: Histories, frame: Array, state: Array, energies: list[BlockEnergy]) -> Histories:
    newest = [frame]
    for energy in energies[:-1]:
        newest.append(state := energy.hidden.mean(energy.hidden_field(state)))
    pairs = zip(old, newest, strict=True)
    return tuple(jnp.concatenate([own[:, new.shape[1] :], new], axis=1) for own, new in pairs)
