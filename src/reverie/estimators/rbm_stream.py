"""Fitting an RBM a chunk at a time."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from reverie.encoding.base import Encoding
from reverie.encoding.rows import Rows
from reverie.estimators.base import draw_seed
from reverie.estimators.learned import Learned
from reverie.estimators.rbm_compiled import Model
from reverie.estimators.rbm_parameters import Parameters, single
from reverie.estimators.rbm_recipe import Outline, Recipe
from reverie.forms.base import Form
from reverie.forms.kinds import form_of, stacked
from reverie.sampling.atlas import N_KEPT_CHAINS, Atlas
from reverie.training.learners import OPTIMIZERS
from reverie.training.loop import Run

_ENOUGH_ROWS = 100
_SLOWING_STEPS = 200


class Stream(NamedTuple):
    """What one chunk hands to the next. None of it is saved."""

    optimizer: Any
    ladder: Any
    first_rows: Any  # all data so far, while they are too few to judge by


def partial_fit(
    rbm: Any, X: Any, fitted: tuple[Model, Learned] | None
) -> tuple[Parameters, Learned]:
    stream = fitted and fitted[1].stream
    if fitted is None or (stream and stream.first_rows is not None):
        earlier = [stream.first_rows] if stream else []
        if fitted:  # start again, with more to go on
            _ = fitted[1].form.rows(X).extent  # so that an error counts rows in this chunk
            X = stacked([*earlier, X])
        form, seed = form_of(X, rbm.visible), draw_seed(rbm.random_state)
        rows = form.rows(X)
        encoding = form.encoding(rows, rbm.visible, None)
        moments, recipe = encoding.moments(rows), Recipe.of(rbm, _outline(form, encoding, rows))
        state = recipe.start((seed, 2), recipe.fresh((seed, 3), encoding, moments))
        nothing = np.empty((0, recipe.n_hidden), np.float32)
        learned = Learned(
            encoding, form, recipe.hidden, seed, None, nothing, Atlas(nothing, nothing)
        )
        first_rows = stacked([X]) if len(rows) < _ENOUGH_ROWS else None
    else:
        (energy, learned), first_rows = fitted, None
        _check_unchanged(rbm, learned)
        learned.encoding.check(rows := learned.form.rows(X))
        learned.form.check_learnable(rows)
        encoding, seed = learned.encoding.thawed(rows), learned.seed
        if encoding is not learned.encoding:
            floor: Any = {"min_log_variance": encoding.blank.min_log_variance}
            energy = replace(energy, visible=single(replace(energy.visible, **floor)))
        moments = encoding.moments(rows)
        moments = learned.moments.joined(moments) if learned.moments else moments
        recipe = Recipe.of(rbm, _outline(learned.form, encoding, rows), len(learned.activity))
        model = recipe.resumed(energy, learned.activity, encoding, moments)
        state = recipe.start((seed, 2), model, learned.atlas.chains[-recipe.batch_size :])
        if stream and _same_shapes(stream[:2], (state.optimizer, state.carry.ladder)):
            carry = state.carry._replace(ladder=stream.ladder)
            state = state._replace(carry=carry, optimizer=stream.optimizer)

    # Shorter steps for a chunk smaller than a batch make each row count the same in any chunk.
    share = min(len(rows) / recipe.batch_size, 1)
    rate = recipe.rate * (share if recipe.learner.optimizer is OPTIMIZERS["sgd"] else share**0.5)
    if recipe.rate_decay:
        rate /= math.sqrt(1 + moments.n_rows / recipe.batch_size / _SLOWING_STEPS)
    chunk_seed = (seed, 10, round(moments.n_rows))
    batches = encoding.batches(rows, recipe.batch_size, (*chunk_seed, 0))
    run = Run(recipe.learner, state, batches, (*chunk_seed, 1), len(rows), rate, decay=0)
    for _ in run:
        pass

    model, carry, optimizer = jax.device_get(run.state)
    chains = np.concatenate([learned.atlas.chains, carry.hidden])[
        -max(N_KEPT_CHAINS, len(carry.hidden)) :
    ]
    chains = chains if recipe.persistent else chains[:0]
    learned = replace(
        learned,
        encoding=encoding,
        moments=moments,
        activity=model.hidden.offset,
        atlas=learned.atlas._replace(chains=chains),
        stream=Stream(optimizer, carry.ladder, first_rows),
    )
    return Parameters.of(model.plain(), encoding, rows.float_type), learned


def _check_unchanged(rbm: Any, learned: Learned) -> None:
    present = {
        "n_components": len(learned.activity),
        "hidden": learned.hidden,
    }
    if learned.encoding.kind != "table":
        present["visible"] = learned.encoding.kind
    for name, value in present.items():
        if getattr(rbm, name) not in ("auto", value):
            raise ValueError(f"partial_fit cannot change {name} from {value!r}; call fit instead.")


def _outline(form: Form, encoding: Encoding, rows: Rows) -> Outline:
    return Outline.of_stream(encoding, encoding.missing(rows), form.kind == "alignment")


def _same_shapes(first: Any, second: Any) -> bool:
    """False after a change of optimiser or batch size between chunks."""
    (leaves, tree), (other_leaves, other_tree) = jax.tree.flatten(first), jax.tree.flatten(second)
    return (tree, *map(np.shape, leaves)) == (other_tree, *map(np.shape, other_leaves))
