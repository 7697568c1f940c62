"""The generative classifier: a belief net whose top RBM has label units."""

from dataclasses import replace
from typing import Any

import numpy as np

from reverie.arrays import Array
from reverie.estimators.backprop import Plan, doubting, shares
from reverie.estimators.belief import Belief
from reverie.estimators.dbn_tuning import up_down
from reverie.estimators.rbm import RBM
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import unless_auto
from reverie.models.dbn import BeliefNet, label_scores
from reverie.models.up_down import UntiedNet
from reverie.training.history import History
from reverie.training.learners import LearnerState
from reverie.training.loop import Run
from reverie.training.supervised import Noise

_COST = 6  # of an update, in those of backpropagation
_WARM_UP_STEPS = 1000
_MOST_BOOST = 10
_LOOSER = 10  # than pretraining's prior, which would keep the label units weak


def with_labels(belief: Belief, plan: Plan, history: History) -> Belief:
    """The net after up-down training on all rows, whether they have a label or not."""
    estimator, data = plan.estimator, plan.data
    seed, belief = estimator._own_seed, belief.with_labels(shares(plan)[0])
    plan = replace(plan, usual_batch_size=100)
    n_rows, partial = len(data.rows), len(plan.labelled) < len(data.rows)
    weight = unless_auto(estimator.discrimination, 100.0)
    weight *= min(n_rows / len(plan.labelled), _MOST_BOOST)
    method: Any = "jumps" if weight else "cd"  # alone, persistent chains teach the labels slowly
    settings = RBM(
        method=method, gibbs_steps=estimator.gibbs_steps, batch_size=plan.batch_size, n_iter=1
    )
    options = {"n_classes": len(shares(plan)[0]), "partial": partial}
    learner, state, recipe = up_down(
        belief, data, settings, seed, discrimination=single(weight) if weight else None, **options
    )
    state = state._replace(model=state.model.loosened(_LOOSER))
    lesson = plan.lesson(None, _logits, belief.width, np.arange(n_rows))
    n_weights = sum(each.components_.size for each in belief.rbms)
    n_passed = plan.n_rows(_COST * n_weights, n_rows)
    rate = plan.rate(max(len(each.components_) for each in belief.rbms))
    run = Run(learner, state, lesson.batches, (seed, 21), n_passed, rate)
    if plan.noisy and n_passed:
        state = _with_noise(state, plan.trusting(_WARM_UP_STEPS))
        lesson.teach(
            first := plan.warm_up(run, state, _WARM_UP_STEPS, rate / 6), History("", False), False
        )
        run.state = _with_noise(first.state, doubting(first.state.carry.noise, run.n_steps))
    return belief.after(plan.taught(lesson, run, history), (seed, 14), recipe.persistent)


def _with_noise(state: LearnerState, noise: Noise) -> LearnerState:
    return state._replace(carry=state.carry._replace(noise=noise))


def logits(net: BeliefNet, values: Array) -> Array:
    return label_scores(net.top, features(net, values))


def features(net: BeliefNet, values: Array) -> Array:
    return net.features(net.embed(values))


def _logits(model: UntiedNet, values: Array) -> Array:
    return logits(model.net(), values)
