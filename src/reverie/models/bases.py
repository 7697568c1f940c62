"""Linear maps from the weights that are learned to the couplings that they stand for."""

from abc import abstractmethod
from itertools import accumulate

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from reverie.arrays import Array

Matrix = Float[Array, "hidden _"]

_BEND, _ROUGHNESS, _ATOM = 0.4, 0.05, 0.5  # deviations, beside a trend of one


class AbstractBasis(eqx.Module):
    """A prior and a learning rate that are even over the weights are uneven over the couplings."""

    @abstractmethod
    def couplings(self, weights: Matrix) -> Matrix: ...

    @abstractmethod
    def weights(self, couplings: Matrix) -> Matrix:
        """An inverse of `couplings`, on the host."""


class SiteBases(AbstractBasis):
    """A square basis for each site of some `Categorical` layers that stand side by side."""

    blocks: tuple[Float[Array, "sites terms letters"] | None, ...]
    widths: tuple[int, ...] = eqx.field(static=True)

    def couplings(self, weights: Matrix) -> Matrix:
        xp, pieces = weights.__array_namespace__(), []
        for block, end, width in zip(
            self.blocks, accumulate(self.widths), self.widths, strict=True
        ):
            piece = weights[:, end - width : end]
            if block is not None:
                by_site = piece.reshape(len(piece), -1, len(block)).transpose(2, 0, 1)
                product = by_site @ (block if xp is np else jax.lax.stop_gradient(block))
                piece = product.transpose(1, 2, 0).reshape(piece.shape)
            pieces.append(piece)
        return xp.concat(pieces, axis=1)

    def weights(self, couplings: Matrix) -> Matrix:
        inverses = tuple(block if block is None else np.linalg.inv(block) for block in self.blocks)
        return SiteBases(inverses, self.widths).couplings(couplings)


def smooth_basis(values: np.ndarray, shares: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """Curves over the ordered levels of a column, each scaled by how likely it is to be needed.

    They are the eigenvectors of a covariance with three parts: a trend in the value and in its
    normal score, a smooth bend, and some freedom for each level, more for a common single value.
    """
    scores = ndtri(np.cumsum(shares) - shares / 2)
    centred = values - shares @ values
    raw = np.clip(centred / np.sqrt(shares @ centred**2), -5, 5)
    trend = np.outer(scores, scores) + np.outer(raw, raw)
    bend = _BEND**2 * np.exp(-np.square(np.subtract.outer(scores, scores)) / 2)
    own = np.diag(_ROUGHNESS**2 + _ATOM**2 * atoms * np.minimum(4 * shares, 1))
    variances, curves = np.linalg.eigh(trend + bend + own)
    return (curves * np.sqrt(variances)).T


class WordBasis(AbstractBasis):
    """Centres word counts on their expectation at any length.

    The last weight of a unit is its bias for each word, so that it grows with a document's length.
    """

    frequencies: Float[Array, " words"]
    per_word: Float[Array, ""]

    def couplings(self, weights: Matrix) -> Matrix:
        fixed = self if isinstance(weights, np.ndarray) else jax.lax.stop_gradient(self)
        words, bias = weights[:, :-1], weights[:, -1]
        return words + (bias * fixed.per_word - words @ fixed.frequencies)[:, None]

    def weights(self, couplings: Matrix) -> Matrix:
        common = couplings @ self.frequencies
        return np.column_stack([couplings - common[:, None], common / self.per_word])
