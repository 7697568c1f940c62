"""Word counts, for the replicated softmax."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from reverie.encoding.base import Encoding, Moments, is_whole
from reverie.encoding.rows import Rows, Weights
from reverie.models.bases import WordBasis
from reverie.units import Multinomial

MAX_LENGTH = 1_000_000


@dataclass(frozen=True)
class Counts(Encoding):
    kind: ClassVar[str] = "counts"
    length: int  # of a typical document

    @staticmethod
    def suits(rows: Rows) -> bool:
        low, high, missing = rows.extent
        return rows.sparse and low == 0 and high > 1 and not missing and rows.all(is_whole)

    @classmethod
    def of(cls, rows: Rows) -> "Counts":
        found = lengths(rows)
        return cls(rows.n_columns, int(np.median(found[found > 0])) if (found > 0).any() else 1)

    def units(self, bias: np.ndarray) -> Multinomial:
        return Multinomial(bias, np.array([self.length]))

    def check(self, rows: Rows) -> None:
        if rows.extent.low < 0 or rows.extent.missing or not rows.all(is_whole):
            reason = "counts are whole numbers from 0, with none missing"
            rows.refuse(lambda block: (block < 0) | ~is_whole(block), reason)
        if (found := lengths(rows)).max() > MAX_LENGTH:
            raise ValueError(
                f"The counts at row index {found.argmax()} add up to {found.max():,.0f}; "
                f"the limit is {MAX_LENGTH:,}."
            )

    def check_condition(self, row: Rows) -> None:
        raise ValueError("Samples of word counts cannot be conditioned on columns.")

    def moments(self, rows: Rows, weights: Weights = None) -> Moments:
        mean = (np.ones(len(rows)) if weights is None else weights) @ rows.matrix / len(rows)
        return Moments(mean, 0 * mean, len(rows))

    def states(self, block: np.ndarray) -> np.ndarray:
        """As in a document of the typical length."""
        return block * self.length / np.maximum(block.sum(1, keepdims=True), 1)

    def offset(self, moments: Moments) -> np.ndarray:
        return 0 * moments.mean  # the centre grows with the length, so the basis holds it

    def basis(self, moments: Moments) -> WordBasis:
        return WordBasis(moments.mean / max(moments.mean.sum(), 1e-9), np.array(1 / self.length))


@dataclass(frozen=True)
class Shares(Counts):
    """Counts for a network that should not see how long a document is, nor heed its pet words."""

    kind: ClassVar[str] = "shares"

    def encode_finely(self, block: np.ndarray, out: NDArray[np.float32] | None = None) -> Any:
        return self.encode(self.states(np.log1p(block, dtype=np.float32)), out)


def lengths(rows: Rows) -> np.ndarray:
    return np.asarray(rows.matrix.sum(1, dtype=np.float64)).ravel()
