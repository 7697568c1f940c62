"""The Hopfield network."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from reverie.encoding.rows import Rows
from reverie.encoding.switches import Switches
from reverie.estimators.base import Encoded, draw_seed
from reverie.estimators.two_valued import two_valued
from reverie.forms.base import Form
from reverie.io.model_file import Arrays, Description
from reverie.models.hopfield import Memory
from reverie.training.history import History

MAX_UNITS = 1 << 18
MAX_PATTERNS = 5000
MAX_CELLS = 1 << 26
_MOST_COUPLED = 1 << 14  # units whose couplings can be written out
_BLOCK_CELLS = 1 << 22
_N_TRIED, _NOISE, _LEAST_RECALLED = 50, 0.05, 0.8
_ADVICE = {
    "hebbian": "The Hebbian rule holds about 0.138 uncorrelated patterns for each unit, and far "
    "fewer correlated ones; try rule='projection'.",
    "projection": "The projection rule holds about one pattern for every two units, and fewer if "
    "they are nearly equal; store fewer patterns.",
}


class HopfieldNetwork(TransformerMixin, Encoded):
    """Hopfield network: a memory that recalls whole patterns from noisy or partial ones.

    Units are -1 or +1, whatever the data call them, and the energy is ``-s @ couplings_ @ s / 2``.
    A saved network holds its patterns.

    Parameters
    ----------
    rule : {"projection", "hebbian"}
        How patterns become couplings. The projection rule makes every pattern a fixed point, even
        if they are correlated. Hebb's suits only about 0.138 random patterns for each unit.
    random_state : int, RandomState or None
        Seed of the order in which units are updated.
    verbose : bool or int
        Whether recall shows a progress bar on standard error.

    Attributes
    ----------
    patterns_ : like the training data
        The distinct patterns as they are stored, in the order in which they came.
    stable_ : ndarray of bool, of shape (n_patterns,)
        Whether each is a fixed point.
    couplings_ : ndarray of shape (n_units, n_units)
        Symmetric, with a zero diagonal. Computed on each use, for up to 16,384 units.
    visible_ : {"bernoulli", "spin"}
        Whether the data were 0/1 or -1/+1.
    row_shape_ : tuple of int
        The shape of one pattern, such as (28, 28).

    Examples
    --------
    >>> from reverie import HopfieldNetwork
    >>> network = HopfieldNetwork().fit([[1, 1, 1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 1, 0, 1, 0]])
    >>> network.recall([[1, 1, 1, 1, 0, 0, 0, 1]])
    array([[1, 1, 1, 1, 0, 0, 0, 0]])
    """

    _encoding: Switches
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "rule": [StrOptions(set(_ADVICE))],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        rule: Literal["projection", "hebbian"] = "projection",
        *,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool | int = 0,
    ) -> None:
        self.rule = rule
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store each distinct row of ``X``, and warn if they cannot all be recalled.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Of 0/1, -1/+1 or booleans, or of images in which grey above the middle counts as on.
            Each column of a frame may have any two values.
        y : ignored
        """
        self._validate_params()
        form, encoding, rows = two_valued(X, grey=True)
        patterns = _distinct(encoding, rows)
        memory = Memory.of(patterns, self.rule)
        if self.rule == "projection" and memory.factor.shape[1] == rows.n_columns:
            raise ValueError(
                f"The {len(patterns):,} patterns span all {rows.n_columns:,} units, so every state "
                f"would be a memory. {_ADVICE[self.rule]}"
            )
        self._own_seed = draw_seed(self.random_state)
        self._adopt(form, encoding, patterns, memory, self.rule)
        if fault := self._fault():
            warnings.warn(f"{fault} {_ADVICE[self.rule]}", UserWarning, stacklevel=2)
        return self

    def recall(self, probes: Any) -> Any:
        """The state in which each probe comes to rest, in the form of the probes.

        NaN marks a cell that is unknown. One array in the shape of a pattern is taken as one probe.
        """
        if self._is_one(probes):
            return self.recall(probes[None])[0]
        states = np.concatenate([self._recalled(each) for each in self._states(probes)])
        return self._form.like(probes, self._numbers(states))

    def transform(self, X: Any) -> Any:
        """The same as `recall`."""
        return self.recall(X)

    def identify(self, probes: Any) -> NDArray[np.int64]:
        """Which of `patterns_` each probe recalls, or -1 if it comes to rest in none of them."""
        ends = (end for each in self._states(probes) for end in self._recalled(each))
        found = [end.tobytes() for end in ends]
        index = {pattern.tobytes(): at for at, pattern in enumerate(self._patterns)}
        return np.array([index.get(end, -1) for end in found])

    def impute(self, X: Any) -> Any:
        """A copy of ``X`` with its missing cells recalled, and all others as they were."""
        if self._is_one(X):
            return self.impute(X[None])[0]
        numbers = []
        for states in self._states(X):
            filled = self._memory.settled((self._own_seed, 0), states, states == 0)
            numbers.append(np.where(states == 0, self._numbers(filled), np.float32("nan")))
        filled = np.concatenate(numbers)
        which = np.flatnonzero((filled == filled).any(1))
        return self._form.replaced(X, which, filled[which])

    def energy(self, X: Any) -> NDArray[np.float64]:
        """The energy of each row. A missing cell adds nothing to it."""
        return np.concatenate([self._memory.energy(each) for each in self._states(X)])

    def energy_trace(self, probes: Any) -> list[NDArray[np.float64]]:
        """For each probe, its energy at the start of `recall` and after each change of a unit."""
        blocks = self._states(probes)
        return [
            trace
            for each in blocks
            for trace in self._memory.energy_traces((self._own_seed,), each)
        ]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns, which `transform` keeps."""
        check_is_fitted(self)
        return _check_feature_names_in(self, input_features)

    @property
    def patterns_(self) -> Any:
        check_is_fitted(self)
        return self._form.new(self._numbers(self._patterns))

    @property
    def couplings_(self) -> NDArray[np.float64]:
        check_is_fitted(self)
        if self._encoding.n_columns > _MOST_COUPLED:
            raise AttributeError(f"couplings_ is given for at most {_MOST_COUPLED:,} units.")
        return self._memory.couplings()

    def _is_one(self, X: Any) -> bool:
        check_is_fitted(self)
        return isinstance(X, np.ndarray) and X.shape == self.row_shape_

    def _states(self, X: Any) -> Iterator[np.ndarray]:
        """Blocks of rows as -1 or +1, with 0 for a missing cell."""
        rows = self._rows(X[None] if self._is_one(X) else X)
        with History("Recalling", bool(self.verbose)) as progress:
            for span, block in rows.blocks(max(_BLOCK_CELLS // rows.n_columns, 1)):
                yield np.nan_to_num(2.0 * self._encoding.encode(block) - 1).astype(np.float64)
                progress.show(span.stop / len(rows), "")

    def _recalled(self, states: np.ndarray) -> np.ndarray:
        return self._memory.recalled((self._own_seed,), states).astype(np.int8)

    def _numbers(self, states: np.ndarray) -> np.ndarray:
        return self._encoding.decode((states > 0).astype(np.float32))

    def _fault(self) -> str | None:
        """What is wrong with the memory, if a trial shows anything."""
        n_patterns, n_units = self._patterns.shape
        if n_lost := int((~self.stable_).sum()):
            return f"{n_lost:,} of the {n_patterns:,} patterns are not fixed points."
        rng = np.random.default_rng(0)
        tried = self._patterns[np.resize(rng.permutation(n_patterns), _N_TRIED)]
        flipped = rng.random(tried.shape).argsort(1) < int(_NOISE * n_units)
        share = (self._recalled(np.where(flipped, -1.0, 1.0) * tried) == tried).all(1).mean()
        if share < _LEAST_RECALLED:
            return f"With {_NOISE:.0%} of their cells flipped, only {share:.0%} of patterns return."
        return None

    def _adopt(
        self, form: Form, encoding: Switches, patterns: np.ndarray, memory: Memory, rule: str
    ) -> None:
        self._adopt_form(form, encoding)
        self.visible_ = "spin" if encoding.spins else "bernoulli"
        self._patterns, self._memory, self._rule = patterns, memory, rule
        self.stable_ = ~memory.restless(patterns.astype(np.float64)).any(1)

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = self._export_form()
        return state | {"rule": self._rule}, arrays | {"patterns": self._patterns}

    def _import(self, state: Description, arrays: Arrays) -> None:
        self._import_form(state, arrays)
        patterns, rule = arrays["patterns"], state["rule"]
        encoding = Switches.imported(state["encoding"])
        self._adopt(self._form, encoding, patterns, Memory.of(patterns, rule), rule)

    def _summary(self) -> dict[str, Any]:
        return {
            "Units": f"{self._encoding.n_columns:,}",
            **self._form.facts(),
            "Rule": self._rule,
            "Patterns": f"{len(self._patterns):,}, of which {self.stable_.sum():,} are stable",
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False  # in a pattern; a probe may have gaps
        return tags


def _distinct(encoding: Switches, rows: Rows) -> NDArray[np.int8]:
    """The distinct rows as -1 or +1. Hebb's rule would give a repeated one a deeper valley."""
    if rows.n_columns > MAX_UNITS:
        raise ValueError(
            f"A Hopfield network has at most {MAX_UNITS:,} units, not {rows.n_columns:,}."
        )
    if rows.extent.missing:
        rows.refuse(np.isnan, "a pattern to store must be whole")
    most, found = min(MAX_PATTERNS, MAX_CELLS // rows.n_columns), dict[bytes, np.ndarray]()
    for _, block in rows.blocks():
        found |= {row.tobytes(): row for row in (2 * encoding.encode(block) - 1).astype(np.int8)}
        if len(found) > most:
            raise ValueError(
                f"A Hopfield network of {rows.n_columns:,} units takes at most {most:,} distinct "
                "patterns. An RBM learns from more."
            )
    patterns = np.stack(list(found.values()))
    if encoding.grey and patterns.max() < 0:
        raise ValueError(f"No value is above {encoding.top / 2:g}, so every pattern is blank.")
    return patterns
