"""A convolutional RBM's training beside learnergy's, on the layers of the net for MNIST.

Both run CD-1 with binary units. Ours also pools, and holds its filters sparse.
The data are made up.
"""

import jax
import numpy as np
import torch
from learnergy.models.bernoulli import ConvRBM

from benchmarks.race import race
from reproductions.record import Record
from reverie import ConvolutionalDBN
from reverie.estimators.cdbn_fit import started
from reverie.training.batches import batches_of

N_IMAGES = 1024
N_FILTERS = 40


def theirs(images, filter_size, batch_size, layout):
    _, *shape, n_channels = images.shape
    on_gpu = jax.default_backend() == "gpu"
    model = ConvRBM(tuple(shape), (filter_size,) * 2, N_FILTERS, n_channels, use_gpu=on_gpu)
    model.to(memory_format=layout)
    tensor = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous()
    data = torch.utils.data.TensorDataset(tensor, torch.zeros(len(images)))
    return lambda: model.fit(data, batch_size, epochs=1).item()


def ours(images, filter_size, batch_size, method):
    """An epoch of the loop that `fit` runs."""
    model = ConvolutionalDBN(N_FILTERS, filter_size=filter_size, visible="bernoulli", n_iter=0)
    (layer,) = model.fit(images)._layers
    batches = batches_of(images.reshape(len(images), -1), batch_size)
    return lambda: list(started(layer, batches, len(images), 1e-3, method))


def training(side, n_channels, filter_size, batch_size):
    """Images a second."""
    shape = N_IMAGES, side, side, n_channels
    work = (np.random.default_rng(0).random(shape) < 0.13).astype("f4"), filter_size, batch_size
    layouts = {"": torch.contiguous_format, ", channels last": torch.channels_last}
    return race(
        (ours(*work, "cd"), N_IMAGES),
        {f"learnergy{name}": (theirs(*work, each), N_IMAGES) for name, each in layouts.items()},
        {"reverie, PCD": (ours(*work, "pcd"), N_IMAGES)},
    )


if __name__ == "__main__":
    record = Record(__doc__)
    for batch_size in (16, 128):
        record.measure(f"first layer, batch {batch_size}", training, 28, 1, 12, batch_size)
        record.measure(f"second layer, batch {batch_size}", training, 9, 40, 6, batch_size)
