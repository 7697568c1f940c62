"""Texts and images of known kinds."""

from itertools import product

import numpy as np

WORDS = np.array(["".join(each) for each in product("qxz", "aeiou", "bdkm")]).reshape(3, -1)


def topics(rng, n_texts):
    """Texts whose words mostly begin with the letter of their topic."""
    y = np.arange(n_texts) % 3
    drawn = ([*rng.choice(WORDS[each], 12), *rng.choice(WORDS.ravel(), 4)] for each in y)
    return [" ".join(each) for each in drawn], y


def stripes(rng, n_images):
    """Images of many sizes, in grey or colour, whose stripes run one of three ways at any phase."""
    y, images = np.arange(n_images) % 3, []
    for way in y:
        down, across = np.meshgrid(*(np.linspace(0, 35, rng.integers(30, 60)) for _ in "xy"))
        wave = np.sin([down, across, 0.7 * (down + across)][way] + 7 * rng.random())
        grey = np.uint8(128 + 90 * wave + rng.uniform(-30, 30, wave.shape))
        images.append(grey if rng.random() < 0.5 else np.dstack([grey] * 3))
    return images, y
