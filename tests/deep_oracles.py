"""Deep models by enumeration in float64, from their public attributes alone."""

import itertools

import numpy as np
from scipy.special import logsumexp


def all_bits(n):
    return np.array(list(itertools.product((0.0, 1.0), repeat=n)))


def log_bernoulli(states, logits):
    """(given, states): the log-probability of each state under each row of logits."""
    return logits @ states.T - np.logaddexp(0, logits).sum(1, keepdims=True)


def top_marginal(rbm):
    """Log-probabilities of all visible states of a binary RBM."""
    states = all_bits(len(rbm.intercept_visible_))
    fields = states @ rbm.components_.T + rbm.intercept_hidden_
    masses = states @ rbm.intercept_visible_ + np.logaddexp(0, fields).sum(1)
    return masses - logsumexp(masses)


def belief_net(up, down, log_prior):
    """For one directed layer: log p(v, h) and log Q(h | v), each as (visible, hidden)."""
    hidden, visible = map(all_bits, up.components.shape)
    given = log_bernoulli(visible, hidden @ down.components + down.intercept_visible)
    return given.T + log_prior, log_bernoulli(
        hidden, visible @ up.components.T + up.intercept_hidden
    )


def deep_machine(weights, biases):
    """Each layer's states in all joint ones, and the log-mass of each as (visible, the rest)."""
    sizes = list(map(len, biases))
    layers = np.split(all_bits(sum(sizes)), np.cumsum(sizes)[:-1], axis=1)
    masses = sum(layer @ bias for layer, bias in zip(layers, biases, strict=True))
    for below, above, matrix in zip(layers, layers[1:], weights, strict=False):
        masses += (above * (below @ matrix.T)).sum(1)
    return layers, masses.reshape(2 ** sizes[0], -1)
