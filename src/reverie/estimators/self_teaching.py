"""Self-teaching: rows without a label learn the classes that the network is sure of."""

from dataclasses import replace
from typing import TYPE_CHECKING

import jax
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from reverie.encoding.rows import Rows
from reverie.estimators.blocks import map_blocks
from reverie.estimators.rbm_parameters import single
from reverie.estimators.stack import Unfoldable
from reverie.models.network import Layer, Network
from reverie.training.history import History
from reverie.training.learners import OPTIMIZERS, GradientLearner
from reverie.training.loop import Run
from reverie.training.supervised import Supervised

if TYPE_CHECKING:
    from reverie.estimators.backprop import Plan

_SURE = 0.9
_LABELLED_SHARE = 0.25  # of a batch
_N_COMPARED = 2000


def self_taught(stack: Unfoldable, plan: "Plan", run: Run) -> list[Layer]:
    """The layers of a finished run's network, after as many steps again."""
    n_rows, known = len(plan.codes), np.isin(np.arange(len(plan.codes)), plan.labelled)
    weights = np.ones(n_rows) if plan.data.weights is None else plan.data.weights
    totals = np.where(known, weights[known].sum(), weights[~known].sum())
    weights = weights / totals * np.where(known, _LABELLED_SHARE, 1 - _LABELLED_SHARE)
    wider = replace(plan, usual_batch_size=200)
    batches = wider.batches(stack, plan.data.rows, plan.codes, weights)
    objective = Supervised(plan.codes.shape[1], plan.sizes, single(plan.dropout), single(_SURE))
    learner = GradientLearner(objective, OPTIMIZERS["adam"])
    state = learner.init(replace(run.state.model, plasticity=single(1)), run.state.carry)
    n_passed = run.n_steps * min(batches.batch_size, n_rows)
    again = Run(learner, state, batches, (*run.seed, 1), n_passed, run.rate, deadline=plan.deadline)
    with History("Self-teaching", bool(plan.estimator.verbose)) as history:
        for _ in again:
            history.show(again.progress, f"epoch {again.n_epochs:.1f}")
    rows = Rows(batches.rows(batches.sample(_N_COMPARED))[:, : -plan.codes.shape[1]])
    softer = _softening(run.state.model, again.state.model, rows, plan.sizes or ())
    *layers, head = jax.device_get(again.state.model.layers)
    return [*layers, replace(head, weights=softer * head.weights, bias=softer * head.bias)]


def _softening(before: Network, after: Network, rows: Rows, sizes: tuple[int, ...]) -> float:
    """Agreeing with itself makes a network too sure. This factor on its logits undoes that."""

    def logits(network: Network) -> list[np.ndarray]:
        found = map_blocks(Network.outputs, network, rows, width=network.width, short_cut=False)
        return np.split(found, np.cumsum(sizes)[:-1], axis=1)

    pairs = [(softmax(a, 1), b) for a, b in zip(logits(before), logits(after), strict=True)]

    def surprise(factor: float) -> float:
        return -sum((doubts * log_softmax(factor * own, 1)).sum() for doubts, own in pairs)

    return float(minimize_scalar(surprise, bounds=(0.01, 1)).x)
