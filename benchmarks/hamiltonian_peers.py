"""Smooth energies and their training by HMC, in plain PyTorch and in torchebm."""

import numpy as np
import torch
from torch.nn import Parameter, ParameterList
from torch.nn.functional import embedding_bag, softplus
from torchebm.core import BaseModel
from torchebm.samplers import HamiltonianMonteCarlo

STEP_SIZE = 0.1


def learned(*arrays):
    return ParameterList(Parameter(torch.tensor(np.asarray(each))) for each in arrays)


class Energy(BaseModel):
    def __init__(self, model):
        super().__init__()
        self.bowl = learned(model.bowl.log_precision, model.bowl.centre)

    def forward(self, x):
        return (x - self.bowl[1]).square() @ (self.bowl[0].exp() / 2) + self.bend(x)


class Stack(Energy):
    def __init__(self, model):
        super().__init__(model)
        # The offsets are folded into the biases, which spares the peer a subtraction.
        parts = ((e.weights, e.bias - e.weights @ e.offset, e.gain) for e in model.layers)
        self.layers = torch.nn.ModuleList(learned(*each) for each in parts)

    def bend(self, x):
        total = 0
        for weights, bias, gain in self.layers:
            x = torch.addmm(bias, x, weights.T).square().log1p()
            total = total + x @ gain
        return total


class SparsePools(Energy):
    def __init__(self, model):
        super().__init__(model)
        own = model.covariances
        self.means = learned(model.weights, model.bias)
        self.parts = learned(own.filters * np.exp(own.log_length), own.pooling / 2, own.bias)
        self.register_buffer("members", torch.tensor(own.torus.members).long())

    def bend(self, x):
        level = x * (x.square().mean(1, keepdim=True) + 0.1).rsqrt()
        means = softplus(torch.addmm(self.means[1], x, self.means[0].T)).sum(1)
        return -softplus(self.parts[2] - self.pooled(level)).sum(1) - means

    def pooled(self, x):
        squares = (self.parts[0] @ x.T).square()
        return embedding_bag(self.members, squares, mode="sum", per_sample_weights=self.parts[1]).T


class DensePools(SparsePools):
    def __init__(self, model):
        super().__init__(model)
        dense = torch.zeros(len(self.members), len(self.parts[0]))
        self.parts[1] = Parameter(dense.scatter(1, self.members, self.parts[1].data))

    def pooled(self, x):
        return (x @ self.parts[0].T).square() @ self.parts[1].T


def energies(module, rows):
    return module(torch.tensor(rows, device=module.bowl[0].device)).detach().cpu().numpy()


def plain(module, rows, batch_size, n_leapfrogs):
    def slope(x):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(module(x).sum(), x)[0]

    def trajectory(start):
        x, first = start, torch.randn_like(start)
        momentum = first - STEP_SIZE / 2 * slope(x)
        for left in reversed(range(n_leapfrogs)):
            x = torch.add(x, momentum, alpha=STEP_SIZE)
            momentum = torch.add(momentum, slope(x), alpha=-STEP_SIZE / (1 if left else 2))
        gain = module(start) - module(x) + (first.square() - momentum.square()).sum(1) / 2
        return torch.where((torch.rand_like(gain).log() < gain)[:, None], x, start)

    return _training(module, rows, batch_size, trajectory)


def library(module, rows, batch_size, n_leapfrogs):
    sampler = HamiltonianMonteCarlo(module, STEP_SIZE, n_leapfrogs, device=module.bowl[0].device)
    return _training(module, rows, batch_size, lambda x: sampler.sample(x, n_steps=1))


def _training(module, rows, batch_size, trajectory):
    data = torch.tensor(rows, device=module.bowl[0].device)
    optimizer = torch.optim.RMSprop(module.parameters(), 1e-4, foreach=True)

    def job():
        chains = torch.randn_like(data[:batch_size])
        for batch in data.split(batch_size):
            module.requires_grad_(False)  # so that a slope computes no gradient of the weights
            chains = trajectory(chains).detach()
            module.requires_grad_(True)
            optimizer.zero_grad()
            real, drawn = module(torch.cat([batch, chains])).chunk(2)
            (real.mean() - drawn.mean()).backward()
            optimizer.step()
        return chains.cpu()

    return job
