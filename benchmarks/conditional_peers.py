"""The gated and the factored conditional RBM in plain PyTorch, with our parameters and steps."""

import numpy as np
import torch
from torch.nn.functional import softplus

PATHWAYS = ("to_visible", "to_hidden", "readout", "coupling")
TABLES = ("bias", "log_variance", "hidden_bias", "shift", "log_spread")


def tensor(array, device):
    return torch.tensor(np.asarray(array), dtype=torch.float32, device=device)


def trainer(parameters, decayed, loss, rows, batch_size):
    """An epoch of fused Adam, which also applies the weight decay."""
    groups = [{"params": decayed, "weight_decay": 1e-4}, {"params": parameters}]
    for each in (*decayed, *parameters):
        each.requires_grad_()
    optimizer = torch.optim.Adam(groups, 1e-3, fused=True)

    def epoch():
        for which in torch.randperm(len(rows), device=rows.device).split(batch_size):
            optimizer.zero_grad()
            (value := loss(rows[which])).backward()
            optimizer.step()
        return value.item()

    return epoch


def train_gated(model, rows, batch_size, device):
    names = ("before", "after", "mapping", "bias", "hidden_bias", "offset", "gain")
    X, Y, H, bias, hidden_bias, offset, gain = (tensor(getattr(model, n), device) for n in names)

    def loss(batch):
        before, after = batch.chunk(2, 1)
        gates = ((before - offset) * gain) @ X.T

        def field(visible):
            return hidden_bias + (gates * ((visible - offset) @ Y.T)) @ H

        seen = field(after)
        with torch.no_grad():
            sample = draw(bias + (gates * (draw(seen) @ H.T)) @ Y)
        own = softplus(field(sample)).sum() - softplus(seen).sum() + ((sample - after) @ bias).sum()
        return own / len(batch)

    return trainer([bias, hidden_bias], [X, Y, H], loss, tensor(rows, device), batch_size)


def draw(logits):
    """Much faster than `torch.bernoulli` on a CPU."""
    return (torch.rand_like(logits) < torch.sigmoid(logits)).float()


class Styled:
    def __init__(self, rbm, device):
        self.pathways = {
            name: [
                tensor(getattr(getattr(rbm, name), e), device) for e in ("first", "second", "gates")
            ]
            for name in PATHWAYS
        }
        self.narrowest = tensor(rbm.narrowest, device)
        self.tables = {name: tensor(getattr(rbm, name), device) for name in TABLES}

    def styled(self, style):
        gates = {name: 1 + style @ own[2] for name, own in self.pathways.items()}
        return gates | {name: style @ table for name, table in self.tables.items()}

    def up(self, name, x, styled):
        first, second, _ = self.pathways[name]
        return (styled[name] * (x @ first.T)) @ second

    def down(self, x, styled):
        first, second, _ = self.pathways["coupling"]
        return (styled["coupling"] * (x @ second.T)) @ first

    def given(self, context, styled):
        hidden_bias = styled["hidden_bias"] + self.up("to_hidden", context, styled)
        expected = torch.sigmoid(hidden_bias)
        read, level = self.up("readout", expected, styled).chunk(2, -1)
        mean = styled["bias"] + self.up("to_visible", context, styled) + read
        level = level + styled["log_spread"]
        reach = torch.where(level > 0, 4.0, self.narrowest)
        log_spread = reach * torch.tanh(level / reach)
        deviation = torch.exp((log_spread + styled["log_variance"]) / 2)
        return hidden_bias, expected, mean, log_spread, deviation


def train_styled(rbm, rows, batch_size, device):
    model, (n_styles, n_channels) = Styled(rbm, device), rbm.bias.shape
    sizes = [rows.shape[1] - n_channels - n_styles, n_channels, n_styles]

    def loss(batch):
        context, data, style = batch.split(sizes, 1)
        styled, context = model.styled(style), context + (torch.rand_like(context) - 0.5)
        hidden_bias, expected, mean, log_spread, deviation = model.given(context, styled)

        def free_energy(visible):
            white = (visible - mean) / deviation
            field = model.up("coupling", white, styled)
            hidden = (softplus(total := hidden_bias + field) - expected * field).sum()
            return ((white - styled["shift"]) ** 2).sum() / 2 - hidden, total

        seen, total = free_energy(data)
        with torch.no_grad():
            white = styled["shift"] + model.down(draw(total) - expected, styled)
            sample = mean + deviation * (white + torch.randn_like(white))
        errors = (data - mean) ** 2
        own = (errors * torch.exp(-log_spread) + log_spread + errors / errors.mean().detach()) / 2
        return (seen - free_energy(sample)[0] + own.sum()) / len(batch)

    decayed = [each for pathway in model.pathways.values() for each in pathway]
    return trainer([*model.tables.values()], decayed, loss, tensor(rows, device), batch_size)


def generate(storey, history, n_frames, n_steps, device, multiplied_out):
    """In the first style and with no tether. The sweeps may skip the factors, as ours do."""
    model, past = (
        Styled(storey.rbm, device),
        {n: tensor(e, device) for n, e in vars(storey.past).items()},
    )

    @torch.inference_mode()
    def job():
        styled = model.styled(torch.eye(len(storey.rbm.bias), device=device)[0])
        first, second, _ = model.pathways["coupling"]
        weights = (first.T * styled["coupling"]) @ second
        frames, state = [], tensor(history, device).ravel()
        for _ in range(n_frames):
            centred = state - past["centre"]
            context = past["axes"] @ centred
            context = context * torch.rsqrt(1 + (context / 4) ** 2)
            hidden_bias, expected, mean, log_spread, deviation = model.given(context, styled)
            white = torch.randn_like(mean) * torch.exp(log_spread / 2) / deviation
            for _ in range(n_steps):
                up = white @ weights if multiplied_out else model.up("coupling", white, styled)
                hidden = draw(hidden_bias + up) - expected
                down = weights @ hidden if multiplied_out else model.down(hidden, styled)
                white = styled["shift"] + down + torch.randn_like(down)
            new = past["predictor"] @ centred + past["intercept"]
            frames.append(new + past["colourer"] @ (mean + deviation * white))
            state = torch.cat([state[len(new) :], frames[-1]])
        return torch.stack(frames).cpu()

    return job
