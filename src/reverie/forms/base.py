"""The contract of a form in which data come, and in which results go back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from reverie.encoding.base import Encoding
from reverie.encoding.rows import Rows, Weights
from reverie.training.batches import Indices

_MOST_LISTED = 40


@dataclass(frozen=True)
class Form(ABC):
    """Its fields are JSON values, and go into the model file."""

    kind: ClassVar[str]

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of one row of the user's data."""

    @abstractmethod
    def rows(self, X: Any, without: int | None = None) -> Rows:
        """The numbers that are modelled. ``X`` need not have the column ``without``."""

    @abstractmethod
    def encoding(self, rows: Rows, visible: Any, weights: Weights) -> Encoding:
        """The units for training rows."""

    @abstractmethod
    def new(self, numbers: np.ndarray, *, means: bool = False) -> Any:
        """Data like those of training. ``means`` are not rounded to whole-number types."""

    @abstractmethod
    def replaced(self, X: Any, which: Indices, numbers: np.ndarray) -> Any:
        """A copy of ``X``, in some of whose rows the ``numbers`` that are not NaN are put."""

    @abstractmethod
    def position(self, column: Any) -> int:
        """Which of the modelled numbers a user's name for a column means."""

    def like(self, X: Any, numbers: np.ndarray) -> Any:
        """Data in the form of ``X``, with other numbers."""
        return self.replaced(X, np.arange(len(numbers)), numbers)

    @property
    def names(self) -> list[Any] | None:
        """The names of the modelled columns, if they have any."""
        return None

    @property
    def feature_names(self) -> list[Any] | None:
        """The names of all columns."""
        return self.names

    def number(self, position: int, value: Any) -> float:
        """The number that stands for a value of a column."""
        with suppress(TypeError, ValueError):
            if math.isfinite(
                number := float({"true": 1, "false": 0}.get(str(value).lower(), value))
            ):
                return number
        raise ValueError("it must be a number")

    def labelled(self, X: Any, position: int, outcomes: np.ndarray, table: np.ndarray) -> Any:
        """A table with a row for each of ``X`` and a column for each outcome, as users want it."""
        return table

    def weights(self, rows: Rows, identity: Any) -> Weights:
        """How much each training row counts, if the user does not say."""
        return None

    def check_learnable(self, rows: Rows) -> None:  # noqa: B027
        """Refuse further training rows that hold something for which there is no unit."""

    def facts(self) -> dict[str, str]:
        """What a user should know of how the data were read."""
        return {}

    def partial_row(self, given: Mapping[Any, Any], n_columns: int) -> Rows:
        """One row with the given values, and NaN elsewhere."""
        row = Rows(np.full((1, n_columns), np.nan), names=self.names)
        for column, value in given.items():
            position = self.position(column)
            try:
                row.matrix[0, position] = self.number(position, value)
            except ValueError as error:
                raise ValueError(f"given has {value!r} for column {column!r}; {error}.") from None
        return row


def lacking(column: Any) -> ValueError:
    return ValueError(f"The model has no column {column!r}.")


def cast(numbers: np.ndarray, dtype: Any) -> np.ndarray:
    """The nearest values of a NumPy type."""
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        numbers = np.clip(np.rint(numbers), limits.min, limits.max)
    elif np.dtype(dtype).kind == "b":
        numbers = numbers > 0.5
    return numbers.astype(dtype, copy=False)


def listed(names: list[Any]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(str, names[:_MOST_LISTED])) + more
