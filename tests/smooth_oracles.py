"""Smooth energies with known answers, in float64."""

import itertools

import numpy as np
from scipy.special import logsumexp

from reverie.estimators.rbm_parameters import single
from reverie.models.deep_energy import Bowl, DeepEnergy, Experts
from reverie.models.mean_covariance import Covariances, MeanCovariance
from reverie.sampling.hmc import HMC, Walkers
from reverie.sampling.smooth import Mixture


def plane(reach=12.0, n_points=500):
    """The points of a square grid, and the log of the area of each."""
    steps = np.linspace(-reach, reach, n_points)
    return np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2), 2 * np.log(steps[1] - steps[0])


def quadrature(model):
    points, area = plane()
    return logsumexp(-np.float64(model.free_energy(np.float32(points)))) + area


def walkers(rng, step_size=0.3, n_chains=128):
    broad = single(Mixture(np.zeros(1), np.zeros((1, 2)), np.full((1, 2), 1.5)))
    hmc = HMC(np.float32([step_size])[0, ...], np.array(8, np.int32))
    return Walkers(np.float32(rng.normal(size=(n_chains, 2))), hmc, broad)


def stack(rng, sigmoid, sizes=(3, 2)):
    layers = []
    for below, size in itertools.pairwise((2, *sizes)):
        gain = rng.normal(size=size) if sigmoid else rng.uniform(0.5, 1.5, size)
        parts = rng.normal(size=(size, below)), rng.normal(size=size), gain, rng.normal(size=below)
        layers.append(Experts(*parts, 1.0, sigmoid))
    return single(DeepEnergy(Bowl(*rng.normal(0, 0.3, (2, 2))), tuple(layers)))


def mean_covariance(rng, normalised):
    """Five factors in three pools of three that overlap, and two mean units."""
    filters, pooling = rng.normal(size=(5, 2)), rng.dirichlet(np.ones(3), 3)
    own = Covariances(filters, np.array([0.3]), pooling, rng.normal(size=3), normalised)
    bowl = Bowl(*rng.normal(0, 0.3, (2, 2)))
    return single(MeanCovariance(bowl, own, rng.normal(size=(2, 2)), rng.normal(size=2)))


def gaussian_given(model, h, g):
    """Without normalisation: the log-mass, mean and covariance of a hidden state's Gaussian."""
    own, precision = model.covariances, np.exp(np.float64(model.bowl.log_precision))
    strengths = np.zeros(len(own.filters))
    np.add.at(strengths, own.torus.members, h[:, None] * own.pooling * np.exp(2 * own.log_length))
    covariance = np.linalg.inv(np.diag(precision) + own.filters.T * strengths @ own.filters)
    pull = precision * model.bowl.centre + g @ model.weights
    exponent = (pull @ covariance @ pull - precision @ model.bowl.centre**2) / 2
    volume = np.linalg.slogdet(2 * np.pi * covariance)[1] / 2
    return h @ own.bias + g @ model.bias + exponent + volume, covariance @ pull, covariance
