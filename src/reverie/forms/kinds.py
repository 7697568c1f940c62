"""Which form some data have, and saving one."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import narwhals as nw
import numpy as np
import scipy.sparse

from reverie.encoding.rows import Rows
from reverie.forms.arrays import Plain
from reverie.forms.base import Form
from reverie.forms.residues import Residues
from reverie.forms.words import Words, are_texts
from reverie.io.alignment import Alignment
from reverie.io.documents import Documents
from reverie.io.kinds import is_frame
from reverie.io.model_file import Description

_SEQUENCE = re.compile(r"[A-Za-z.*-]+")


def form_of(X: Any, visible: Any, rare_words: bool = False) -> Form:
    if are_texts(X):
        if isinstance(X, Documents) or not all(
            isinstance(x, str) and _SEQUENCE.fullmatch(x) for x in X
        ):
            return Words.of(X, rare_words)
        X = Alignment(X)
    if isinstance(X, Alignment):
        return Residues(X.letters, X.positions.tolist())
    if is_frame(X) or isinstance(visible, Mapping) or _has_words(X):
        from reverie.forms.table import Table  # pandas is slow to import

        return Table.of(X, visible)
    rows = Rows.of(X)
    return Plain(list(rows.shape), rows.matrix.dtype.name)


def _has_words(X: Any) -> bool:
    worded = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OUT"
    return worded and any(isinstance(cell, str) for cell in X.flat)


def stacked(chunks: list[Any]) -> Any:
    """A copy of some chunks of data, one below the other."""
    if is_frame(chunks[0]):
        frames = [nw.from_native(each, eager_only=True) for each in chunks]
        return nw.concat([frame.select(frames[0].columns) for frame in frames]).to_native()
    if are_texts(chunks[0]) or isinstance(chunks[0], Alignment):
        return [text for chunk in chunks for text in chunk]
    if scipy.sparse.issparse(chunks[0]):
        return scipy.sparse.vstack(chunks, format="csr")
    return np.concatenate(chunks)


def export_form(form: Form) -> Description:
    return {"kind": form.kind, **asdict(form)}


def import_form(state: Description) -> Form:
    fields = {name: value for name, value in state.items() if name != "kind"}
    if state["kind"] == "table":
        from reverie.forms.columns import Column
        from reverie.forms.table import Table

        return Table([Column(**each) for each in fields.pop("columns")], **fields)
    return {each.kind: each for each in (Plain, Residues, Words)}[state["kind"]](**fields)
