"""The same work in each peer, through its public functions and in float32.

Each function sets a job up and returns a callable that does it. `rbms` is driven by its update
function directly, since its own loop also writes a file after every update.
"""

import logging
import time
from itertools import pairwise

import numpy as np
import torch
from learnergy.models.bernoulli import RBM as LearnergyRBM
from learnergy.models.deep import DBN as LearnergyDBN
from rbms.bernoulli_bernoulli.classes import BBRBM
from rbms.partition_function.ais import compute_partition_function_ais
from rbms.potts_bernoulli.classes import PBRBM
from rbms.potts_bernoulli.utils import ensure_zero_sum_gauge
from rbms.training.pcd import fit_batch_pcd
from sklearn.neural_network import BernoulliRBM

logging.getLogger("learnergy").setLevel(logging.ERROR)


def _rbms_model(weights, visible, hidden):
    kind = BBRBM if weights.ndim == 2 else PBRBM
    parts = (np.moveaxis(weights, 0, -1), visible, hidden)
    return kind(*(torch.tensor(np.ascontiguousarray(part), dtype=torch.float32) for part in parts))


def train_scikit_learn(X, n_hidden, batch_size, rate):
    return lambda: BernoulliRBM(n_hidden, learning_rate=rate, batch_size=batch_size, n_iter=1).fit(
        X
    )


def train_rbms(X, n_hidden, batch_size, rate):
    data, ones = torch.from_numpy(X), torch.ones(batch_size)
    weights = np.random.default_rng(0).normal(0, 0.01, (n_hidden, X.shape[1]))
    model = _rbms_model(weights, np.zeros(X.shape[1]), np.zeros(n_hidden))
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimizer = torch.optim.SGD(model.parameters(), lr=rate, maximize=True)

    @torch.no_grad()
    def epoch():
        chains = model.init_chains(batch_size)
        for rows in torch.randperm(len(data)).split(batch_size):
            chains, _ = fit_batch_pcd((data[rows], ones), chains, model, 1, 1.0, centered=False)
            optimizer.step()

    return epoch


def fit_rbms_potts(codes, n_letters, seconds, n_hidden, rate, gibbs_steps, batch_size=100):
    """Parameters after centred PCD for so long, with a rate that falls to zero."""
    data, ones = torch.tensor(codes, dtype=torch.float32), torch.ones(batch_size)
    shares = (np.eye(n_letters)[codes].sum(0) + 0.5) / len(codes)
    weights = np.random.default_rng(0).normal(0, 0.01, (n_hidden, *shares.shape))
    model = _rbms_model(weights, np.log(shares), np.zeros(n_hidden))
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimizer = torch.optim.SGD(model.parameters(), lr=rate, maximize=True)
    chains, deadline = model.init_chains(batch_size), time.monotonic() + seconds
    with torch.no_grad():
        while (left := deadline - time.monotonic()) > 0:
            optimizer.param_groups[0]["lr"] = rate * left / seconds
            batch = data[torch.randint(len(data), (batch_size,))], ones
            chains, _ = fit_batch_pcd(batch, chains, model, gibbs_steps, 1.0)
            optimizer.step()
            ensure_zero_sum_gauge(model)
    weights, visible, hidden = (part.numpy() for part in model.parameters())
    return np.moveaxis(weights, -1, 0), visible, hidden


def train_learnergy(X, n_hidden, batch_size, rate):
    """CD-1, since learnergy has no PCD."""
    dataset = torch.utils.data.TensorDataset(torch.from_numpy(X), torch.zeros(len(X)))
    model = LearnergyRBM(X.shape[1], n_hidden, steps=1, learning_rate=rate)
    return lambda: model.fit(dataset, batch_size=batch_size, epochs=1)


def pretrain_learnergy(X, sizes, batch_size):
    dataset = torch.utils.data.TensorDataset(torch.from_numpy(X), torch.zeros(len(X)))
    settings = {"steps": 1, "learning_rate": 0.1, "momentum": 0.0, "decay": 0.0, "temperature": 1.0}
    each = {name: (value,) * len(sizes) for name, value in settings.items()}
    model = LearnergyDBN(("bernoulli",) * len(sizes), X.shape[1], sizes, **each)
    return lambda: model.fit(dataset, batch_size=batch_size, epochs=(1,) * len(sizes))


def train_autoencoder_pytorch(X, sizes, batch_size):
    """An epoch of sigmoid layers around a linear code, on cross-entropy, with fused Adam."""
    layers = []
    for below, size in pairwise((X.shape[1], *sizes, *sizes[-2::-1], X.shape[1])):
        layers += [torch.nn.Linear(below, size), torch.nn.Sigmoid()]
    del layers[-1], layers[2 * len(sizes) - 1]
    model, rows = torch.nn.Sequential(*layers), torch.from_numpy(X)
    adam = torch.optim.Adam(model.parameters(), fused=True)

    def job():
        for which in torch.randperm(len(rows)).split(batch_size):
            batch = rows[which]
            adam.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(model(batch), batch).backward()
            adam.step()

    return job


def gibbs_scikit_learn(parameters, X, n_steps):
    model = BernoulliRBM(len(parameters[0]))
    model.components_, model.intercept_visible_, model.intercept_hidden_ = parameters
    return lambda: _repeat(model.gibbs, X, n_steps)


def gibbs_rbms(parameters, X, n_steps):
    model = _rbms_model(*parameters)
    chains = model.init_chains(len(X), start_v=torch.tensor(X, dtype=torch.float32))
    return torch.no_grad()(lambda: model.sample_state(chains=chains, n_steps=n_steps))


def gibbs_learnergy(parameters, X, n_steps):
    model = LearnergyRBM(X.shape[1], len(parameters[0]))
    model.W.data, model.a.data, model.b.data = _rbms_model(*parameters).parameters()

    def sweep(visible):
        return model.visible_sampling(model.hidden_sampling(visible)[1])[1]

    return torch.no_grad()(lambda: _repeat(sweep, torch.from_numpy(X), n_steps))


def ais_rbms(parameters, n_chains, n_temperatures):
    model = _rbms_model(*parameters)
    return torch.no_grad()(lambda: compute_partition_function_ais(n_chains, n_temperatures, model))


def _repeat(function, state, n_steps):
    for _ in range(n_steps):
        state = function(state)
    return state
