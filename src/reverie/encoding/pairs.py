"""Pairs of images as the values of a gated RBM."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from reverie.encoding.channels import check_two_values, two_values
from reverie.encoding.rows import Rows

_MOST_SURVEYED = 20_000
_FLOOR = 0.05  # of the mean variance
_LEAST_CONTRAST = 0.1  # as a variance


@dataclass(frozen=True)
class Pixels:
    """Binary images become 0 and 1. Real ones are whitened, and divided by a pair's contrast.

    That is the contrast of the first image alone, so the second keeps a proper density.
    """

    centre: np.ndarray
    levels: np.ndarray | None = None  # off and on
    whitener: np.ndarray | None = None
    colourer: np.ndarray | None = None

    @classmethod
    def of(cls, before: Rows, after: Rows, visible: str) -> Self:
        some = np.vstack([each.some(_MOST_SURVEYED)[:] for each in (before, after)], dtype=float)
        pair = two_values(Rows(some), visible)
        if pair and all(e.all(lambda x: (x == pair[0]) | (x == pair[1])) for e in (before, after)):
            return cls(np.full(some.shape[1], float(pair[0])), np.array(pair, float))
        if visible == "bernoulli":
            for each in (before, after):
                check_two_values(each, 0, 1)
        centre = some.mean(0)
        variances, axes = np.linalg.eigh((some - centre).T @ (some - centre) / len(some))
        if not variances[-1] > 0:
            raise ValueError("The images are all the same.")
        variances = variances.clip(0)
        # The floor keeps faint detail, which is mostly noise, from being blown up.
        floored = variances + _FLOOR * variances.mean()
        floored *= (variances / floored).mean()
        return cls(centre, None, *(axes * floored**power @ axes.T for power in (-0.5, 0.5)))

    def check(self, rows: Rows) -> None:
        if rows.extent.missing:
            rows.refuse(np.isnan, "a gated RBM takes whole images")
        if self.levels is not None:
            check_two_values(rows, *self.levels)

    def encode(self, before: np.ndarray, *others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The images side by side, and each row's contrast."""
        images = [each - self.centre for each in (before, *others)]
        if self.levels is not None:
            contrast = np.full((len(before), 1), np.ptp(self.levels))
        else:
            images = [each @ self.whitener for each in images]
            contrast = np.sqrt(np.square(images[0]).mean(1, keepdims=True) + _LEAST_CONTRAST)
        return np.hstack([each / contrast for each in images], dtype=np.float32), contrast

    def decode(self, values: np.ndarray, contrast: np.ndarray) -> np.ndarray:
        values = values * contrast
        return self.centre + (values if self.colourer is None else values @ self.colourer)

    def log_jacobian(self, contrast: np.ndarray) -> np.ndarray | float:
        if self.whitener is None:
            return 0.0
        return np.linalg.slogdet(self.whitener)[1] - len(self.centre) * np.log(contrast[:, 0])
