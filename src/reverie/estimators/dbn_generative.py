"""The generative classifier: a belief net whose top RBM has label units."""

from dataclasses import replace

import jax
import numpy as np

from reverie.arrays import Array
from reverie.estimators.backprop import Plan, shares
from reverie.estimators.belief import Belief
from reverie.estimators.dbn_tuning import up_down
from reverie.estimators.rbm import RBM
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.models.dbn import BeliefNet, label_scores
from reverie.models.up_down import UntiedNet
from reverie.training.history import History
from reverie.training.loop import Run

_COST = 6  # of an update, in those of backpropagation
_WARM_UP_STEPS = 1000
_MOST_BOOST = 10


def with_labels(belief: Belief, plan: Plan, history: History) -> Belief:
    """The net after up-down training on all rows, whether they have a label or not."""
    estimator, data = plan.estimator, plan.data
    seed, belief = estimator._own_seed, belief.with_labels(shares(plan)[0])
    plan = replace(plan, usual_batch_size=100)
    n_rows, partial = len(data.rows), len(plan.labelled) < len(data.rows)
    weight = unless_auto(estimator.discrimination, 100.0)
    weight *= min(n_rows / len(plan.labelled), _MOST_BOOST)
    settings = RBM(
        method="jumps", gibbs_steps=estimator.gibbs_steps, batch_size=plan.batch_size, n_iter=1
    )
    options = {"n_classes": len(shares(plan)[0]), "partial": partial}
    learner, state, recipe = up_down(
        belief, data, settings, seed, discrimination=single(weight) if weight else None, **options
    )
    lesson = plan.lesson(None, _logits, belief.width, np.arange(n_rows))
    n_weights = sum(each.components_.size for each in belief.rbms)
    n_passed = plan.n_rows(_COST * n_weights, n_rows)
    rate = unless_auto(
        estimator.learning_rate, min(0.13 / len(belief.rbms[-1].components_) ** 0.5, 0.01)
    )
    if plan.noisy and n_passed:
        state = state._replace(carry=state.carry._replace(noise=plan.noise(_WARM_UP_STEPS)))
        n_first = _WARM_UP_STEPS * min(plan.batch_size, n_rows)
        run = Run(learner, state, lesson.batches, (seed, 21, 0), n_first, rate / 6)
        for _ in run:
            pass
        counts = jax.device_get(run.state.carry.noise.counts)
        noise = plan.noise(n_passed / run.rows_per_step, counts)
        state = run.state._replace(carry=run.state.carry._replace(noise=noise))
    run = Run(learner, state, lesson.batches, (seed, 21, 1), n_passed, rate)
    return belief.after(plan.teach(lesson, run, history).state, (seed, 14), recipe.persistent)


def logits(net: BeliefNet, values: Array) -> Array:
    return label_scores(net.top, features(net, values))


def features(net: BeliefNet, values: Array) -> Array:
    return net.features(net.embed(values))


def _logits(model: UntiedNet, values: Array) -> Array:
    return logits(model.net(), values)
