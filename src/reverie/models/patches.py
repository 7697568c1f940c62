"""Patches of images: cutting them out, levelling their contrast, and pooling what they give."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from reverie.arrays import Array

Images = Float[Array, "rows height width colours"]

FAINT = 0.013
"""A patch with this share of the mean variance is levelled only half way."""


def cut(images: Images, size: int, stride: int) -> Float[Array, "rows down across pixels"]:
    """Square patches, flat. Their columns run slowest, then their rows, then their colours."""
    down, across = (side - size + 1 for side in images.shape[1:3])
    rows = jnp.concat([images[:, at : at + down : stride] for at in range(size)], axis=3)
    return jnp.concat([rows[:, :, at : at + across : stride] for at in range(size)], axis=3)


def levelled(patches: Array, faint: Array) -> Array:
    """Each less its own mean, and at one contrast but for those whose variance is ``faint``."""
    patches = patches - patches.mean(-1, keepdims=True)
    return patches / ((patches * patches).mean(-1, keepdims=True) + faint) ** 0.5


def tents(size: int, n_pools: int) -> Float[np.ndarray, "pools size"]:
    """The weights of means along a line. They overlap, so a small shift makes a small change."""
    places = (np.arange(size) + 0.5) * n_pools / size - 0.5
    heights = np.maximum(1 - abs(places - np.arange(n_pools)[:, None]), 1e-6)
    return np.float32(heights / heights.sum(1, keepdims=True))
