"""An index of binary codes."""

import copy
import json
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from reverie.estimators.base import (
    Estimator,
    RandomState,
    check_count,
    draw_seed,
    nested,
    unnested,
)
from reverie.estimators.codes import MIXED, Codes, checked_bits, marked
from reverie.estimators.shortlists import Shortlists
from reverie.forms.base import listed
from reverie.io.documents import names_of
from reverie.io.extras import require
from reverie.io.model_file import Arrays, Description

MAX_HITS = 1 << 28


class Hits(NamedTuple):
    """What a search found, nearest first."""

    distances: NDArray[np.int32]  # in bits
    ids: NDArray[np.int64]  # places in the order of adding


class HashIndex(Estimator):
    """Finds the codes that differ from a query's in the fewest bits. It needs ``reverie[search]``.

    Parameters
    ----------
    hasher : SemanticHasher, optional
        With one, the index takes texts, images or rows as well as their codes, and saves the hasher
        too. One that is not fitted yet learns from the first items to be added.
    random_state : int, RandomState or None
        Seed of the addresses in a two-stage search.
    verbose : bool or int
        Whether a hasher that learns here shows progress bars.

    Attributes
    ----------
    hasher_ : SemanticHasher or None
        The index's own copy.
    codes_ : ndarray of shape (n_items, n_bits)
    names_ : ndarray of str
        Each item's name; by default its id.
    folder_ : str or None
        Where the items lie, if ``reverie index`` read them.
    """

    _shortlists: Shortlists | None

    def __init__(
        self, hasher: Any = None, *, random_state: RandomState = None, verbose: bool | int = 0
    ) -> None:
        self.hasher = hasher
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, names: Iterable[Any] | None = None) -> Self:
        """As `add`, but into an empty index."""
        fresh = type(self)(**self.get_params(deep=False)).add(X, names)
        self.__dict__.update(fresh.__dict__)
        return self

    def add(self, X: Any, names: Iterable[Any] | None = None) -> Self:
        """Add codes, or items for the hasher. Documents from a folder bring their own names."""
        first = not self.__sklearn_is_fitted__()
        require("faiss", "search")
        hasher = self._own_hasher(X) if first else self.hasher_
        codes = _codes(X, hasher)
        mark = getattr(hasher, "fingerprint_", codes.model) if first else self._mark
        packed = _packed(codes, mark, None if first else self.n_bits_)
        names = names_of(X) if names is None else names
        labels = [None] * len(codes) if names is None else list(map(str, names))
        if len(labels) != len(codes) or isinstance(names, str):
            raise ValueError(f"names must be a list of {len(codes):,}, one for each item.")
        if first:
            self._open(hasher, mark, codes.shape[1], draw_seed(self.random_state))
        self._flat.add(packed)
        self._names += labels
        self.__dict__.pop("_name_array", None)
        return self

    def search(self, X: Any, k: int = 10, *, two_stage: bool = False, effort: float = 1.0) -> Hits:
        """The ``k`` nearest items to each query, or all if there are fewer: a row for each query.

        The search is exact, unless it is ``two_stage``. Then each query's 28-bit address gives a
        shortlist, which the whole codes rank. Its length is in proportion to the ``effort``.
        """
        check_count(k, "k", 1)
        packed, k = self._queries(X), min(k, len(self))
        if len(packed) * k > MAX_HITS:
            raise ValueError(f"A search gives at most {MAX_HITS:,} hits; ask in parts.")
        if not effort > 0:
            raise ValueError(f"effort must be above zero, not {effort!r}.")
        if not two_stage:
            return Hits(*self._flat.search(packed, int(k)))
        if self._shortlists is None or len(self) > 2 * self._shortlists.n_learned:
            self._shortlists = Shortlists(self._flat, self._own_seed)
        return Hits(*self._shortlists.search(self._flat, packed, int(k), effort))

    def within(self, X: Any, radius: int) -> list[Hits]:
        """For each query, all items that differ from it in at most ``radius`` bits."""
        check_count(radius, "radius", 0)
        packed = self._queries(X)
        ends, distances, ids = self._flat.range_search(packed, int(min(radius, self.n_bits_)) + 1)
        parts = (np.split(each, ends[1:-1].astype(int)) for each in (np.int32(distances), ids))
        found = ((own, ids, np.lexsort((ids, own))) for own, ids in zip(*parts, strict=True))
        return [Hits(own[order], ids[order]) for own, ids, order in found][: len(packed)]

    def mark(self, codes: ArrayLike) -> Codes:
        """Vouch that the index's model made some codes that have lost their mark, as in a file."""
        if self.__sklearn_is_fitted__():
            mark, n_bits = self._mark, self.n_bits_
        else:
            mark, n_bits = getattr(self.hasher, "fingerprint_", None), None
        return marked(checked_bits(codes, n_bits), getattr(codes, "model", None) or mark)

    def __len__(self) -> int:
        return self._flat.ntotal if self.__sklearn_is_fitted__() else 0

    def __getstate__(self) -> dict[str, Any]:
        """For copies. Those of faiss's objects are made anew."""
        state = super().__getstate__() | {"_shortlists": None}
        return state | ({"_flat": self._flat.reconstruct_n()} if "_flat" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if (packed := state.get("_flat")) is not None:
            self._flat = _flat_index(self.n_bits_)
            self._flat.add(packed)

    def __bool__(self) -> bool:
        return True

    @property
    def codes_(self) -> Codes:
        check_is_fitted(self)
        bits = np.unpackbits(self._flat.reconstruct_n(), axis=1, count=self.n_bits_)
        return marked(bits, self._mark)

    @property
    def names_(self) -> np.ndarray:
        check_is_fitted(self)
        if "_name_array" not in self.__dict__:
            names = [str(at) if name is None else name for at, name in enumerate(self._names)]
            self._name_array = np.array(names, object)
        return self._name_array

    def _own_hasher(self, X: Any) -> Any:
        if self.hasher is None:
            return None
        if not hasattr(self.hasher, "n_bits"):
            raise ValueError(f"hasher must be a SemanticHasher, not {self.hasher!r}.")
        if self.hasher.__sklearn_is_fitted__():
            return copy.copy(self.hasher)  # a later fit replaces its parts, and changes none
        if isinstance(X, Codes):
            raise ValueError("These codes come from another model: the hasher is not fitted.")
        hasher = clone(self.hasher).set_params(verbose=self.verbose or self.hasher.verbose)
        return hasher.fit(X).set_params(verbose=0)

    def _open(self, hasher: Any, mark: str | None, n_bits: int, seed: int) -> None:
        self.hasher_, self._mark, self.n_bits_, self._own_seed = hasher, mark, n_bits, seed
        self._flat = _flat_index(n_bits)
        self._names: list[str | None] = []
        self._shortlists = None
        self.folder_: str | None = None

    def _queries(self, X: Any) -> np.ndarray:
        if not len(self):
            check_is_fitted(self, msg="This index is empty; add some items first.")
        return _packed(_codes(X, self.hasher_), self._mark, self.n_bits_)

    def _export(self) -> tuple[Description, Arrays]:
        hashers, arrays = nested([self.hasher_] if self.hasher_ else [])
        state = {"mark": self._mark, "n_bits": self.n_bits_, "seed": self._own_seed}
        arrays["codes"] = self._flat.reconstruct_n()
        if any(name is not None for name in self._names):
            arrays["names"] = np.frombuffer(json.dumps(self._names).encode(), np.uint8)
        return state | {"hashers": hashers, "folder": self.folder_}, arrays

    def _import(self, state: Description, arrays: Arrays) -> None:
        self.hasher = next(iter(unnested(state["hashers"], arrays)), None)
        self._open(copy.copy(self.hasher), state["mark"], state["n_bits"], state["seed"])
        self._flat.add(arrays["codes"])
        named, self.folder_ = "names" in arrays, state["folder"]
        self._names = json.loads(arrays["names"].tobytes()) if named else [None] * len(self)

    def _summary(self) -> dict[str, Any]:
        facts = {"Items": f"{len(self):,}", "Bits": self.n_bits_}
        facts |= {"Folder": self.folder_} if self.folder_ else {}
        return facts | (self.hasher_._summary() if self.hasher_ else {})

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_flat")


def _flat_index(n_bits: int) -> Any:
    return require("faiss", "search").IndexBinaryFlat(-(-n_bits // 8) * 8)


def _codes(X: Any, hasher: Any) -> Codes:
    if isinstance(X, list | tuple) and X and all(isinstance(each, Codes) for each in X):
        X = np.vstack(X)
    if hasher is None or isinstance(X, Codes) or _are_bare_codes(X, hasher):
        return marked(checked_bits(X, None), getattr(X, "model", None))
    rows = hasher._rows(X)
    if len(wordless := hasher._wordless(rows)):
        names = listed([(names_of(X) or range(len(rows)))[at] for at in wordless])
        warnings.warn(f"Texts with no known word are like no others: {names}.", stacklevel=3)
    return hasher._codes(rows)


def _are_bare_codes(X: Any, hasher: Any) -> bool:
    """If rows of data are as long as codes, only binary data can be mistaken for them."""
    if not isinstance(X, np.ndarray) or X.shape[1:] != (hasher._n_features_out,):
        return False
    if hasher._n_features_out != hasher.n_features_in_:
        return True
    binary = hasher.visible_ == "bernoulli" and not hasher._encoding.grey
    return bool(not binary and X.any() and np.isin(X, (0, 1)).all())


def _packed(codes: Codes, mark: str | None, n_bits: int | None) -> np.ndarray:
    if codes.model is None and mark is not None:
        raise ValueError(
            "These codes do not say which model made them. If it was this index's, "
            "pass index.mark(codes)."
        )
    if codes.model == MIXED:
        raise ValueError("Some of these codes come from another model than the rest.")
    if codes.model != mark:
        raise ValueError("These codes come from another model than those in the index.")
    return np.packbits(checked_bits(codes, n_bits), axis=1)
