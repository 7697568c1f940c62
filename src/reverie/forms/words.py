"""Texts, as counts of the commonest words."""

import unicodedata
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from reverie.encoding.counts import Counts
from reverie.encoding.rows import Rows, Weights
from reverie.forms.arrays import check_width
from reverie.forms.base import Form, lacking
from reverie.io.alignment import Alignment
from reverie.io.documents import Documents
from reverie.io.kinds import is_frame
from reverie.training.batches import Indices

_N_WORDS, _N_WITH_RARE = 2000, 20_000
_WORD = r"(?u)\b[^\W\d_]{2,}\b"


@dataclass(frozen=True)
class Words(Form):
    kind: ClassVar[str] = "text"
    words: list[str]

    @classmethod
    def of(cls, texts: Any, rare: bool = False) -> "Words":
        """The words in the most texts. One that a single text has may be private, and only a
        search, which wants the ``rare`` ones, has a use for it."""
        least, most = (1, _N_WITH_RARE) if rare else (2, _N_WORDS)
        try:
            counter = _counter(stop_words="english", min_df=least, max_features=most, binary=True)
            return cls(counter.fit(_texts(texts)).get_feature_names_out().tolist())
        except ValueError:
            where = (
                "the texts, but for the likes of 'the'" if rare else "more than one of the texts"
            )
            raise ValueError(f"No word occurs in {where}.") from None

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.words),)

    @property
    def names(self) -> list[str]:
        return self.words

    def rows(self, X: Any, without: int | None = None) -> Rows:
        if isinstance(X, Alignment):
            raise ValueError("This model was trained on texts, and not on sequences.")
        if is_frame(X):
            if absent := set(self.words) - set(X.columns):
                raise ValueError(
                    f"The data lack the column {min(absent)!r}, which the model needs."
                )
            X = X[self.words]
        rows = Rows.of(_counter(vocabulary=self.words).transform(_texts(X)) if are_texts(X) else X)
        check_width(rows.n_columns, len(self.words))
        return rows

    def encoding(self, rows: Rows, visible: Any, weights: Weights) -> Counts:
        if visible not in ("auto", "counts"):
            raise ValueError(f"Texts are modelled as counts, not by {visible!r} units.")
        return Counts.of(rows)

    def new(self, numbers: np.ndarray, *, means: bool = False) -> Any:
        """Each text has its words in order of frequency."""
        if means:
            return numbers
        words, orders = np.array(self.words), np.argsort(-numbers, axis=1, kind="stable")
        pairs = zip(orders, numbers.astype(int), strict=True)
        return Documents(" ".join(words[order].repeat(counts[order])) for order, counts in pairs)

    def replaced(self, X: Any, which: Indices, numbers: np.ndarray) -> Any:
        return self.new(numbers) if len(which) else X

    def position(self, column: Any) -> int:
        if column not in self.words:
            raise lacking(column)
        return self.words.index(column)


def are_texts(X: Any) -> bool:
    flat = isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1
    return flat and any(isinstance(each, str) for each in X)


def _texts(X: Any) -> list[str]:
    """A missing text is an empty one."""
    return [unicodedata.normalize("NFC", each) if isinstance(each, str) else "" for each in X]


def _counter(**options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(token_pattern=_WORD, **options)
