"""Styles of sequences: telling them from file names, and asking for one or a blend."""

import re
from collections.abc import Mapping
from itertools import zip_longest
from numbers import Real
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from reverie.forms.base import listed


def styles_from(names: list[str]) -> list[str]:
    """The subfolders, if there are several; else the words in which the files' names differ."""
    paths = [PurePosixPath(name) for name in names]
    if len(folders := {path.parent.parts for path in paths}) > 1:
        depth = next(at for at, own in enumerate(zip_longest(*folders)) if len(set(own)) > 1)
        return ["/".join(path.parent.parts[depth:]) or "plain" for path in paths]
    texts = [re.sub(r"\d+|\.\w+(\.(gz|bz2|xz|zip))?$", " ", path.name) for path in paths]
    words = [re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", e).lower()) for e in texts]
    shared = set(words[0]).intersection(*words)
    return ["-".join([e for e in own if e not in shared] or own[-1:]) or "plain" for own in words]


def distinct(labels: list[Any]) -> list[Any]:
    """Each label once, in its first spelling and in order."""
    found: dict[str, Any] = {}
    for at, label in enumerate(labels):
        if str(label).strip() in ("", "None", "nan", "<NA>") or np.ndim(label):
            raise ValueError(f"Sequence index {at} needs one style, and has {label!r}.")
        label = label.item() if isinstance(label, np.generic) else label
        found.setdefault(_key(label), label if isinstance(label, Real) else str(label).strip())
    return sorted(found.values(), key=lambda label: (isinstance(label, str), label))


def weights_of(style: Any, known: list[Any]) -> np.ndarray:
    """For one style, or a mapping from styles to their shares of a blend."""
    places, weights = {_key(each): at for at, each in enumerate(known)}, np.zeros(len(known))
    for name, share in style.items() if isinstance(style, Mapping) else [(style, 1)]:
        if _key(name) not in places:
            raise ValueError(f"The model has no style {name!r}; it knows {listed(known)}.")
        if not (isinstance(share, Real) and 0 <= float(share) < np.inf):
            raise ValueError(f"The share of style {name!r} must be at least 0, not {share!r}.")
        weights[places[_key(name)]] += float(share)
    if not weights.any():
        raise ValueError("A blend needs a style with a positive share.")
    return weights / weights.sum()


def schedule(style: Any, known: list[Any], count: int, what: str) -> np.ndarray:
    """A row of weights for each of ``count`` things, from one style or blend, or one for each."""
    if isinstance(style, str | Mapping) or not hasattr(style, "__len__"):
        return np.tile(weights_of(style, known), (count, 1))
    if len(style) != count:
        raise ValueError(f"There are {len(style):,} styles for {count:,} {what}.")
    return np.array([weights_of(each, known) for each in style]).reshape(count, len(known))


def _key(label: Any) -> str:
    """The same for a number and its numeral, and in any letter case."""
    return f"{float(label):.15g}" if isinstance(label, Real) else str(label).strip().casefold()
