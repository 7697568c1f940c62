"""Running a stack of conditional RBMs forward in time."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Float

from reverie.arrays import Array
from reverie.keys import Key
from reverie.models.temporal import Past, Temporal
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
    weights: Float[Array, " axes"]  # in distances
    prototypes: Float[Array, "styles prototypes axes"]
    slack: Float[Array, " styles"]  # how far real histories usually are from the nearest
    reach: Float[Array, " styles"]  # and how far they ever are
    pull: Float[Array, "channels history"]  # on the next frame, for a departure beyond the slack

    def force(self, centred: Array, style: Array) -> tuple[Array, Array]:
        """Towards the blend of each style's nearest prototype, which are all at the same phase.

        And how far to trust the RBM, which knows nothing of histories beyond the data's reach.
        """
        place, marks = Dense(self.axes).up(centred) * self.weights, self.prototypes * self.weights
        closeness = Dense(marks.reshape(-1, len(self.axes))).up(place)
        closeness = closeness.reshape(len(place), *marks.shape[:2]) - (marks * marks).sum(-1) / 2
        found = self.prototypes[jnp.arange(len(self.slack)), closeness.argmax(-1)]
        goal = (style[..., None] * found).sum(1)
        distance = jnp.linalg.norm(place - goal * self.weights, axis=1, keepdims=True) + 1e-12
        share = jnp.maximum(1 - (style * self.slack).sum(1, keepdims=True) / distance, 0)
        trust = jnp.minimum((style * self.reach).sum(1, keepdims=True) / distance, 1) ** 4
        # To damp only the part along the axes could make the autoregression unstable.
        return Dense(self.pull).up(share * (centred - Dense(self.axes).down(goal))), trust


@eqx.filter_jit
def unrolled(
    key: Key,
    stack: tuple[Storey, ...],
    tether: Tether | None,
    histories: Histories,
    style: Float[Array, "1 styles"],
    span: Array,
    capacity: int,
) -> tuple[Histories, Float[Array, "capacity paths channels"]]:
    """``span`` holds the number of the first frame, of frames to make, and of sweeps for each."""
    (first, n_frames, n_sweeps), past = span, stack[0].past
    rbms = [storey.rbm.multiplied_out(style) for storey in stack]

    def step(index: Array, carry: tuple[Histories, Array]) -> tuple[Histories, Array]:
        histories, frames = carry
        draw, jump, walk, *keys = jax.random.split(
            jax.random.fold_in(key, first + index), len(stack) + 2
        )
        contexts = [each.past.context(own) for each, own in zip(stack, histories, strict=True)]
        contexts[1:] = [jnp.concatenate([contexts[0], own], axis=1) for own in contexts[1:]]
        pairs = [rbm.energy(own, style) for rbm, own in zip(rbms, contexts, strict=True)]
        lower, (top, guess) = [energy for energy, _ in pairs[:-1]], pairs[-1]
        state = guess.sample(draw, jnp.zeros_like(guess.bias))
        state = reselected(jump, top, guess, state, 4 * rbms[-1].n_guesses)
        state = sweep(walk, top, state, n_sweeps)
        for own, energy in zip(keys, lower[::-1], strict=True):
            state = energy.visible.sample(own, energy.visible_field(state))
        if tether is None or past.predictor is None:
            frame = past.frame(histories[0], state)
        else:
            force, trust = tether.force(histories[0] - past.centre, style)
            frame = past.frame(histories[0], state := trust * state) + force
        return _advanced(histories, frame, state, lower), frames.at[index].set(frame)

    empty = jnp.zeros((capacity, len(histories[0]), rbms[0].bias.shape[1]), jnp.float32)
    return jax.lax.fori_loop(jnp.int32(0), n_frames, step, (histories, empty))


def _advanced(old: Histories, frame: Array, state: Array, lower: list[BlockEnergy]) -> Histories:
    newest = [frame]
    for energy in lower:
        newest.append(state := energy.hidden.mean(energy.hidden_field(state)))
    pairs = zip(old, newest, strict=True)
    return tuple(jnp.concatenate([own[:, new.shape[1] :], new], axis=1) for own, new in pairs)
