"""Binary codes that remember which model made them."""

from typing import Any

import numpy as np

MIXED = "several models"


class Codes(np.ndarray):
    """A 0/1 array with a column for each bit. Its rows and copies keep its ``model``'s mark."""

    model: str | None = None

    def __array_finalize__(self, source: Any) -> None:
        self.model = getattr(source, "model", None)

    def __reduce__(self) -> tuple:
        """So that they keep their mark on the way to another process."""
        return marked, (np.asarray(self), self.model)

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False) -> Any:
        """What is computed from codes is a plain array."""
        return array[()] if scalar else array.view(np.ndarray)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        """Codes of one model keep their mark when they are stacked."""
        result = super().__array_function__(function, types, arguments, options)
        if function in (np.concatenate, np.vstack):
            models = {getattr(each, "model", None) for each in arguments[0]}
            if len(models - {None}) > 1:
                return marked(result, MIXED)
            return marked(result, models.pop()) if len(models) == 1 else np.asarray(result)
        return result


def marked(bits: np.ndarray, model: str | None) -> Codes:
    codes = bits.view(Codes)
    codes.model = model
    return codes


def checked_bits(codes: Any, n_bits: int | None) -> np.ndarray:
    """As a matrix of bytes. One code may come on its own."""
    bits = np.atleast_2d(np.asarray(codes))
    if bits.ndim != 2 or bits.dtype.kind not in "biuf" or not bits.shape[1]:
        raise ValueError(
            "Codes are a 0/1 array with a row for each item and a column for each bit."
        )
    if n_bits is not None and bits.shape[1] != n_bits:
        raise ValueError(f"These codes have {bits.shape[1]} bits, and not {n_bits}.")
    plain = bits.dtype.kind in "bu" and bits.max(initial=0) <= 1
    if not plain and (wrong := (bits != 0) & (bits != 1)).any():
        row, column = np.argwhere(wrong)[0]
        place = f"row index {row}, column index {column}"
        raise ValueError(f"Found {bits[row, column]:g} at {place}: a bit is 0 or 1.")
    return bits.astype(np.uint8, copy=False)
