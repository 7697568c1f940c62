"""Setting up and running up-down fine-tuning."""

from typing import Any

import numpy as np

from reverie.estimators.belief import Belief
from reverie.estimators.rbm import RBM
from reverie.estimators.rbm_recipe import Outline, Recipe, adaptive_rate, unless_auto
from reverie.estimators.stacking import Clock, Data
from reverie.models.up_down import Dreams, UpDown
from reverie.training.history import History
from reverie.training.learners import OPTIMIZERS, GradientLearner, LearnerState
from reverie.training.loop import Run

_GENTLE = 0.3  # of the rate at which the top would learn from scratch


def up_down(
    belief: Belief, data: Data, settings: RBM, seed: int, **options: Any
) -> tuple[GradientLearner, LearnerState, Recipe]:
    """A learner and its first state. The top's chains follow the ``settings``."""
    learned = belief.rbms[-1]._learned
    outline = Outline(learned.encoding, len(data.rows), len(data.rows))
    recipe = Recipe.of(settings, outline, len(learned.activity))
    model = belief.untied(data.outline.missing > 0)
    particles = recipe.particles((seed, 11), model.top, learned.atlas.chains[-recipe.batch_size :])
    objective = UpDown(recipe.learner.objective, **options)  # type: ignore[arg-type]
    learner = GradientLearner(objective, OPTIMIZERS["rmsprop"])
    return learner, learner.init(model, Dreams(particles)), recipe


def tuned(
    dbn: Any, belief: Belief, data: Data, seed: int, clock: Clock
) -> tuple[Belief, dict[str, np.ndarray]]:
    """The net after up-down training without labels, and the history of that."""
    n_rows, encoding = len(data.rows), data.outline.encoding
    size = unless_auto(dbn.batch_size, 100)
    n_passed = dbn.n_iter * n_rows
    settings = RBM(method=dbn.method, gibbs_steps=dbn.gibbs_steps, batch_size=size, n_iter=1)
    binarize = bool(dbn.binarize) and encoding.kind == "bernoulli"
    learner, state, recipe = up_down(belief, data, settings, seed, binarize=binarize)
    n_steps = n_passed / min(size, n_rows)
    rate = _GENTLE * min(
        adaptive_rate(e._encoding, len(e.components_), size, n_steps) for e in belief.rbms
    )
    batches = encoding.batches(data.rows, size, (seed, 12), data.weights)
    run = Run(learner, state, batches, (seed, 13), n_passed, unless_auto(dbn.learning_rate, rate))
    run.deadline = clock.deadline
    with History("Fine-tuning", bool(dbn.verbose)) as history:
        for measures in run:
            history.record(run.n_epochs, measures)
            history.show(run.progress, f"epoch {run.n_epochs:.1f}")
    return belief.after(run.state, (seed, 14), recipe.persistent), history.arrays()
