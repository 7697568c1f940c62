"""Which units suit some data, and how the data's values map to theirs."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reverie.estimators.rows import Rows, Weights
from reverie.keys import Seed
from reverie.training.batches import Batches
from reverie.units import AbstractPlainUnits, Bernoulli, Categorical, Gaussian, Spin
from reverie.units.gaussian import MIN_DEVIATION

Kind = Literal["bernoulli", "spin", "categorical", "gaussian"]
UNITS: dict[str, type[AbstractPlainUnits]] = {
    "bernoulli": Bernoulli,
    "spin": Spin,
    "categorical": Categorical,
    "gaussian": Gaussian,
}

MAX_LETTERS = 4096
_CACHED_CELLS = 1 << 16
_BYTE = 255.0
_SLACK = 1e-6  # scalers leave values this far outside [0, 1]
_FAINTEST_GREY = 0.01  # data that never reach this are small reals, not probabilities
_WILDEST_STRAY = 16
_ROUNDING_DEVIATION = 12**-0.5
_FINITE = "values must be finite, with no NaN or infinity"


class Moments(NamedTuple):
    """The mean and variance of each entry of the visible state, over ``n_rows`` rows."""

    mean: NDArray[np.float64]
    variance: NDArray[np.float64]
    n_rows: float

    def joined(self, other: "Moments") -> "Moments":
        share = other.n_rows / (self.n_rows + other.n_rows)
        gap = other.mean - self.mean
        within = self.variance + share * (other.variance - self.variance)
        variance = within + share * (1 - share) * gap**2
        return Moments(self.mean + share * gap, variance, self.n_rows + other.n_rows)


@dataclass(frozen=True)
class Encoding:
    """The units see ``(value - centre) / scale`` in each column."""

    kind: str
    centre: NDArray[np.float64]
    scale: NDArray[np.float64]
    floor: NDArray[np.float64]  # the least deviation of a Gaussian unit; 0 for a constant column
    n_letters: int = 0
    grey: bool = False  # Bernoulli values were probabilities, and not all 0 or 1
    lenient: bool = False  # such values may stray a little, as after a scaler fitted elsewhere

    @classmethod
    def identity(cls, kind: str, n_columns: int, n_letters: int = 0) -> "Encoding":
        floor = np.full(n_columns, MIN_DEVIATION)
        return cls(kind, np.zeros(n_columns), np.ones(n_columns), floor, n_letters)

    @classmethod
    def infer(cls, rows: Rows, kind: str, weights: Weights) -> "Encoding":
        low, high = _range(rows)
        is_bytes = _is_bytes(rows, low, high)
        named = kind != "auto"
        if not named:
            shares = low >= -_SLACK and (_FAINTEST_GREY <= high <= 1 + _SLACK or low == high == 0)
            kind = "bernoulli" if is_bytes or shares else "gaussian"
            if low == -1 and abs(high) == 1 and _all(rows, lambda block: abs(block) == 1):
                kind = "spin"
        encoding = cls.identity(kind, rows.n_columns)
        if kind == "gaussian":
            return encoding._standardising(rows, weights)
        if kind == "categorical":
            encoding = replace(encoding, n_letters=int(np.clip(high + 1, 2, MAX_LETTERS)))
        if kind == "bernoulli":
            grey = not _all(
                rows, lambda block: (block == 0) | (block == (_BYTE if is_bytes else 1))
            )
            scale = encoding.scale * (_BYTE if is_bytes else 1)
            encoding = replace(
                encoding, scale=scale, grey=grey, lenient=grey and not (named or is_bytes)
            )
        if named:
            encoding.check(rows)
        return encoding

    def _standardising(self, rows: Rows, weights: Weights) -> "Encoding":
        # Measuring from one of the rows keeps a constant column's variance exactly zero.
        heaviest = 0 if weights is None else int(weights.argmax())
        origin = rows[heaviest : heaviest + 1][0].astype(np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            mean, variance, _ = _moments(rows, weights, lambda block: block - origin, True)
        centre, deviation = origin + mean, np.sqrt(variance)
        if not np.isfinite(deviation).all():
            column = rows.layout.name(int(np.isfinite(deviation).argmin()))
            raise ValueError(f"The values of {column} are too large to square; rescale them.")
        whole = np.ones(rows.n_columns, bool)
        for _, block in rows.blocks():
            whole &= (block == np.round(block)).all(0)
            if not whole.any():
                break
        # A density narrower than the rounding would score whole numbers as more than certain.
        rounding = np.where(whole, _ROUNDING_DEVIATION, 0)
        varies = deviation > 0
        typical = np.median(deviation[varies]) if varies.any() else 0
        fallback = np.maximum(typical, MIN_DEVIATION * abs(centre))
        scale = np.where(varies, np.maximum(deviation, rounding), np.where(fallback, fallback, 1))
        floor = np.where(varies, np.maximum(MIN_DEVIATION, rounding / scale), 0)
        return replace(self, centre=centre, scale=scale, floor=floor)

    @property
    def n_columns(self) -> int:
        return len(self.scale)

    @property
    def width(self) -> int:
        """The length of a visible state."""
        return self.n_columns * max(self.n_letters, 1)

    @property
    def log_volume(self) -> float:
        """What log Z gains when it is measured in the data's own units."""
        return float(np.log(self.scale).sum()) if self.kind == "gaussian" else 0.0

    def units(self, bias: np.ndarray, variance: Any = 1.0) -> AbstractPlainUnits:
        """Visible units with the given parameters."""
        if self.kind == "gaussian":
            floor = np.where(self.floor, self.floor, 1.0)  # nothing to learn of a constant
            return Gaussian(bias, np.log(np.maximum(variance, floor**2)), 2 * np.log(floor))
        if self.kind == "categorical":
            return Categorical(bias, self.n_letters)
        return UNITS[self.kind](bias)

    def independent(self, moments: Moments) -> AbstractPlainUnits:
        """The model of independent columns."""
        mean, variance, n_rows = moments
        bias = UNITS[self.kind].matching(mean, variance, n_rows, self.n_columns).bias
        return self.units(bias, variance)

    def moments(self, rows: Rows, weights: Weights = None) -> Moments:
        return _moments(rows, weights, self.states, self.kind == "gaussian")

    def states(self, block: np.ndarray) -> Any:
        """The visible states of some rows."""
        return self.units(np.zeros(self.width)).embed(self.encode(block))

    def check(self, rows: Rows, *, gaps: bool = False) -> None:
        """Refuse the first value that the units cannot take. With ``gaps``, NaN is allowed."""
        low, high = _range(rows, gaps)
        top = self.scale[0]
        if self.kind == "bernoulli":
            if top == _BYTE and 0 < high <= 1 and rows.matrix.dtype.kind in "bf" and not gaps:
                raise ValueError("This model takes grey values from 0 to 255, not from 0 to 1.")
            if low >= -_SLACK and high <= top + _SLACK:
                return
            if self.lenient and max(-low, high) < _WILDEST_STRAY and _overshoot(rows) < 0.25:
                return
        tests = {
            "bernoulli": (
                lambda b: (b < -_SLACK) | (b > top + _SLACK),
                f"values from 0 to {top:g}",
            ),
            "spin": (lambda b: abs(b) != 1, "-1 or +1"),
            "categorical": (
                lambda b: (b < 0) | (b >= self.n_letters) | (b != np.round(b)),
                f"whole codes from 0 to {self.n_letters - 1}",
            ),
            "gaussian": (
                lambda b: abs(b - self.centre) > 1e15 * self.scale,
                "values within 1e15 standard deviations of the training mean",
            ),
        }
        is_wrong, allowed = tests[self.kind]
        for span, block in rows.blocks():
            if (wrong := is_wrong(block) & (block == block)).any():
                raise rows.refusal(span, wrong, f"{self.kind} units take {allowed}")

    def encode(self, block: np.ndarray, out: NDArray[np.float32] | None = None) -> Any:
        out = np.empty(block.shape, np.float32) if out is None else out
        if self.kind == "gaussian":  # in float64, which holds a small spread about a large mean
            np.divide(block - self.centre, self.scale, out=out, casting="same_kind")
        elif self.scale[0] != 1:
            np.divide(block, np.float32(self.scale[0]), out=out, casting="same_kind")
        else:
            out[...] = block
        return np.clip(out, 0, 1, out=out) if self.lenient else out

    def batches(self, rows: Rows, size: int, seed: Seed, weights: Weights = None) -> Batches:
        piece = max(_CACHED_CELLS // rows.n_columns, 32)

        def take(which: NDArray[np.int64], out: NDArray[np.float32]) -> None:
            for start in range(0, len(which), piece):
                self.encode(rows[which[start : start + piece]], out[start : start + piece])

        return Batches(take, len(rows), rows.n_columns, size, seed, weights)

    def thawed(self, rows: Rows) -> "Encoding":
        """This encoding, with a scale for each column that was constant and varies in the rows."""
        if self.floor.all():
            return self
        mean, variance, _ = _moments(rows, None, lambda block: block - self.centre, True)
        spread = np.where(self.floor, 0, np.sqrt(variance + mean**2))
        scale, floor = (
            np.where(spread, spread, self.scale),
            np.where(spread, MIN_DEVIATION, self.floor),
        )
        return replace(self, scale=scale, floor=floor)

    def decode(self, values: np.ndarray) -> np.ndarray:
        if self.kind == "gaussian":
            return self.centre + np.where(self.floor, self.scale, 0) * values
        return values if self.scale[0] == 1 else values * np.float32(self.scale[0])

    def decode_guess(self, means: np.ndarray) -> np.ndarray:
        """The best guess at each value: its mean, or the likelier of just two."""
        if self.kind == "spin":
            return np.where(means > 0, 1, -1)
        return self.decode(np.rint(means) if self.kind == "bernoulli" and not self.grey else means)


def _range(rows: Rows, gaps: bool = False) -> tuple[float, float]:
    """The least and the greatest value, after making sure that all are finite."""
    low, high = math.inf, -math.inf
    for span, block in rows.blocks():
        seen = block[block == block] if gaps else block
        if seen.size:
            least, greatest = float(seen.min()), float(seen.max())
            if not (math.isfinite(least) and math.isfinite(greatest)):
                raise rows.refusal(span, np.isinf(block) if gaps else ~np.isfinite(block), _FINITE)
            low, high = min(low, least), max(high, greatest)
    return low, high


def _all(rows: Rows, holds: Any) -> bool:
    return all(holds(block).all() for _, block in rows.blocks())


def _is_bytes(rows: Rows, low: float, high: float) -> bool:
    """Whether these are images of bytes, as opposed to counts or codes that happen to fit one."""
    if rows.matrix.dtype == np.uint8 and rows.layout.columns is None:
        pictorial = len(rows.layout.shape) > 1 or (rows.n_columns >= 16 and low < _BYTE / 4)
        return (low, high) == (0, _BYTE) or (pictorial and high > _BYTE / 2)
    full_range = (low, high) == (0, _BYTE) and rows.n_columns >= 64
    return full_range and _all(rows, lambda block: block == np.round(block))


def _overshoot(rows: Rows) -> float:
    """How far the average cell lies outside [0, 1]."""
    total = sum(np.nansum(abs(block - np.clip(block, 0, 1))) for _, block in rows.blocks())
    return float(total) / len(rows) / rows.n_columns


def _moments(rows: Rows, weights: Any, transform: Any, second: bool) -> Moments:
    """Weighted moments. Only real units need the ``second``, which doubles the cost."""
    sums: Any = 0.0
    squares: Any = 0.0
    for span, block in rows.blocks():
        x = transform(block)
        weighted = x if weights is None else x * weights[span, None]
        sums += weighted.sum(0).astype(np.float64)
        if second:
            squares += np.einsum("ij,ij->j", weighted, x).astype(np.float64)
    mean = sums / len(rows)
    variance = np.maximum(squares / len(rows) - mean**2, 0) if second else np.zeros_like(mean)
    return Moments(mean, variance, len(rows))
