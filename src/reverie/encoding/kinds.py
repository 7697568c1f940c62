"""Which encoding suits an array, and saving one."""

from dataclasses import asdict
from typing import Any, Literal

import numpy as np

from reverie.encoding.base import Encoding
from reverie.encoding.binary import Bits, Spins
from reverie.encoding.counts import Counts, Shares
from reverie.encoding.labelled import Labelled
from reverie.encoding.letters import Letters
from reverie.encoding.levels import Levels
from reverie.encoding.reals import Reals
from reverie.encoding.rows import Rows, Weights
from reverie.encoding.whitened import Whitened
from reverie.io.model_file import Arrays, Description

Kind = Literal["bernoulli", "spin", "categorical", "gaussian", "counts"]
_BY_KIND: dict[str, type[Encoding]] = {
    each.kind: each
    for each in (Bits, Spins, Letters, Reals, Counts, Shares, Levels, Labelled, Whitened)
}


def uniform_encoding(rows: Rows, kind: str, weights: Weights) -> Encoding:
    """One kind of unit for all columns: the one named, or for "auto" the first that suits."""
    if rows.extent.missing == 1:
        raise ValueError("Every value is missing.")
    named = kind != "auto"
    if not named:
        kind = next((each for each in (Spins, Bits, Counts) if each.suits(rows)), Reals).kind
    encoding: Encoding = Spins(rows.n_columns)
    match kind:
        case "bernoulli":
            encoding = Bits.of(rows, named)
        case "gaussian":
            encoding = Reals.of(rows, weights)
        case "categorical":
            encoding = Letters.of(rows)
        case "counts":
            encoding = Counts.of(rows)
    encoding.check(rows)
    return encoding


def export_encoding(encoding: Encoding) -> tuple[Description, Arrays]:
    fields = asdict(encoding)
    arrays = {name: part for name, part in fields.items() if isinstance(part, np.ndarray)}
    state = {name: part for name, part in fields.items() if name not in arrays}
    return {"kind": encoding.kind, **state}, {f"encoding/{name}": arrays[name] for name in arrays}


def import_encoding(state: Description, arrays: Arrays) -> Encoding:
    fields = state | {name.removeprefix("encoding/"): part for name, part in arrays.items()}
    kind: Any = _BY_KIND[state["kind"]]
    return kind(**{name: fields[name] for name in kind.__match_args__})
