"""Telling what a column holds from its cells."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from reverie.encoding.base import is_whole
from reverie.encoding.letters import MAX_LETTERS
from reverie.encoding.levels import MOST_ORDINAL_LEVELS
from reverie.forms.columns import Column, answers, as_numbers, factorize, key
from reverie.forms.frames import plain

TYPES = ("binary", "categorical", "ordinal", "count", "real", "ignore")
_SYNONYMS = {"bernoulli": "binary", "spin": "binary", "gaussian": "real", "counts": "count"}
_MOST_LABELS = 256
_FEW = 24
_PERSON = r"patient|subject|participant|customer|client|person|user|member|student|employee|account"
# These read a column's name as `title_of` gives it.
_ID = re.compile(r"(^| )(id|uuid|guid|barcode)$|^id ")
_PERSONAL = re.compile(
    rf"(^| )(ssn|mrn|e ?mail|(tele)?phone)( |$)|^((first|last|full|sur) ?)?name$"
    rf"|(^| )({_PERSON})( ?(name|id|no|nr|num|number|code))?$"
)
_NUMBERED = re.compile(r"(name|(^| )(no|nr|number))$|^index$|^unnamed 0$")
_REMARKS = re.compile(r"(^| )(note|comment|remark)s?$")
_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d|\d{4}-(0\d|1[012])$|\d\d?[-/.] ?\d\d?[-/.] ?\d\d|\d\d?:\d\d"
    r"|\d\d?(st|nd|rd|th|\.)?[ -][^\W\d]{3,9}[ ,.-]+\d\d"
    r"|[^\W\d]{3,9}\.? \d\d?(st|nd|rd|th)?,? \d{4}"
)


def described(name: Any, cells: pd.Series, dtype: str, wanted: Any = "auto") -> Column:
    """A column of the type that is wanted: one of `TYPES`, "auto", or labels in rising order."""
    column = Column(name, "ordinal", dtype)
    if isinstance(wanted, list | tuple):
        return _ordered(replace(column, labels=list(map(plain, wanted))), cells)
    if (wanted := _SYNONYMS.get(wanted, wanted)) not in (*TYPES, "auto"):
        raise ValueError(f"visible has {wanted!r} for column {name!r}; use {', '.join(TYPES)}.")
    if wanted == "ignore" or (wanted == "auto" and cells.dtype.kind in "mM"):
        return replace(column, type="date" if wanted == "auto" else wanted)
    values, counts, numbers = _distinct(cells)
    if not len(values):
        return replace(column, type="empty")
    listed = isinstance(cells.dtype, pd.CategoricalDtype)
    if listed and cells.cat.ordered and wanted in ("auto", "ordinal") and len(values) <= _FEW:
        labels = [plain(each) for each in cells.cat.categories if each in set(values)]
        return _with_categories(replace(column, labels=labels), cells)
    kind = wanted
    if wanted == "auto":
        numeric = ~np.isnan(numbers)
        # A few words among many numbers are mistakes, which `Column.numbers` reports.
        mostly = numeric.sum() > _FEW and (~numeric).sum() <= max(5, len(values) / 50)
        title = title_of(name)
        if (numeric.all() or mostly) and not listed and not _are_codes(values[~numeric]):
            kind = _number_type(title, numbers[numeric], counts[numeric])
        else:
            kind = _word_type(title, values, counts)
    column = replace(column, type=kind)
    if kind in ("binary", "categorical"):
        order = list(cells.cat.categories) if listed else None
        column = _labelled(column, values, counts, order, automatic=wanted == "auto")
        return _with_categories(column, cells) if listed and column.modelled else column
    if wanted != "auto":
        _check_numbers(column, numbers)
    return column


def title_of(name: Any) -> str:
    """A column's name as lower-case words with spaces between."""
    return " ".join(re.findall(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])", str(name))).lower()


def _with_categories(column: Column, cells: pd.Series) -> Column:
    """Remembering the dtype's unused categories too, unless they are many and may be private."""
    categories = list(map(plain, cells.cat.categories))
    few = not column.pruned and len(categories) <= _MOST_LABELS
    return replace(column, categories=categories if few else None)


def _distinct(cells: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, how often each occurs, and each as a number or NaN."""
    if cells.dtype.kind in "biuf":
        values, counts = np.unique(cells.dropna().to_numpy(), return_counts=True)
        return values, counts, values.astype(np.float64)
    codes, values = factorize(cells)
    return values, np.bincount(codes[codes >= 0]), as_numbers(values)


def _are_codes(words: np.ndarray) -> bool:
    return any(str(word).strip().isdecimal() for word in words[:100])


def _names_an_identifier(name: str, counts: np.ndarray) -> bool:
    """A few codes that recur, such as those of treatments, are categories whatever their name."""
    few = len(counts) <= 8 and counts.min() > 1
    return len(counts) > 2 and bool(_PERSONAL.search(name) or (_ID.search(name) and not few))


def _number_type(name: str, numbers: np.ndarray, counts: np.ndarray) -> str:
    n_distinct, whole = len(numbers), bool(is_whole(numbers).all())
    if n_distinct <= 2:
        return "binary"
    low, high, unique = numbers.min(), numbers.max(), n_distinct > 0.95 * counts.sum()
    if whole:
        serial = n_distinct >= 20 and (high - low < 1.5 * n_distinct or 1e8 <= low > high / 10)
        if _names_an_identifier(name, counts) or (unique and (serial or _NUMBERED.search(name))):
            return "identifier"
        month, day = divmod(numbers % 10_000, 100)
        if 1.9e7 < low < high < 2.1e7 and ((abs(month - 6.5) < 6) & (abs(day - 16) < 16)).all():
            return "date"
    recurring = 4 * (counts == 1).sum() <= n_distinct or (whole and high - low <= 2 * _FEW)
    few = n_distinct <= min(_FEW, counts.sum() / 4) and recurring
    if whole and (low == 0 or (low == 1 and not few)):
        return "count"
    return "ordinal" if few else "real"


def _word_type(name: str, values: np.ndarray, counts: np.ndarray) -> str:
    n_distinct, n_cells = len(values), counts.sum()
    texts = [str(value).strip() for value in values[:200]]
    # A few values such as 1:20 are more likely titres than times.
    dated = n_distinct > 12 or all(re.search(r"\d{4}|\d[-/.]\w+[-/.]\d", text) for text in texts)
    if dated and sum(bool(_DATE.match(text)) for text in texts) > 0.8 * len(texts):
        return "date"
    wordy = np.mean([text.count(" ") for text in texts]) >= 3
    covered = np.sort(counts[counts > 1])[::-1][:_MOST_LABELS].sum()
    scattered = 2 * covered < n_cells and (
        n_distinct >= 10 or covered == 0 < n_distinct - 2 or wordy
    )
    coded = sum(bool(re.search(r"\d{3}", text)) for text in texts) > 0.9 * len(texts)
    mailed = sum(bool(re.search(r"\w@\w", text)) for text in texts) > len(texts) / 2
    if _REMARKS.search(name) and counts.min() == 1:
        return "text"
    if (
        scattered
        or mailed
        or (coded and n_distinct > _FEW)
        or (wordy and n_distinct > max(n_cells / 30, _FEW))
    ):
        return "text" if wordy else "identifier"
    return "identifier" if _names_an_identifier(name, counts) else "categorical"


def _labelled(
    column: Column, values: np.ndarray, counts: np.ndarray, order: list | None, automatic: bool
) -> Column:
    keys = answers(values) if automatic else [key(value) for value in values]
    table = pd.DataFrame({"key": keys, "value": np.fromiter(values, object), "count": counts})
    groups = table.sort_values("count", ascending=False, kind="stable").groupby("key", sort=False)
    table = groups.agg({"value": "first", "count": "sum"})
    if automatic:
        # Many labels that occur once are names or remarks, and must not be kept.
        once = table["count"] == 1
        spaces = 1 if once.sum() >= 3 and once.mean() > 0.5 else 3
        private = once & ((once.sum() >= 10) | (table.index.str.count(" ") >= spaces))
        column = replace(column, pruned=bool(private.any() or len(table) > _MOST_LABELS))
        table = table[~private].nlargest(_MOST_LABELS, "count")
        if table.empty:
            return replace(column, type="text")
    most = 2 if column.type == "binary" else MAX_LETTERS
    if len(table) > most:
        raise ValueError(
            f"Column {column.name!r} has {len(table):,} distinct values, "
            f"but a {column.type} column has at most {most:,}."
        )
    labels = sorted(
        table["value"], key=order.index if order else lambda v: (isinstance(v, str), plain(v))
    )
    kind = "binary" if automatic and len(labels) <= 2 else column.type
    return replace(column, type=kind, labels=list(map(plain, labels)))


def _ordered(column: Column, cells: pd.Series) -> Column:
    values = factorize(cells)[1]
    if len(unlisted := values[column.codes(values) < 0]):
        raise ValueError(
            f"Column {column.name!r} has {unlisted[0]!r}, which visible does not list."
        )
    if len(column.labels or ()) > MOST_ORDINAL_LEVELS:
        raise ValueError(
            f"visible lists over {MOST_ORDINAL_LEVELS} labels for column {column.name!r}."
        )
    return column


def _check_numbers(column: Column, numbers: np.ndarray) -> None:
    fault = ""
    if column.type == "ordinal" and np.isnan(numbers).any():
        fault = "it holds words; give visible a list of them in rising order"
    elif column.type == "ordinal" and len(numbers) > MOST_ORDINAL_LEVELS:
        fault = f"it has over {MOST_ORDINAL_LEVELS} distinct values; call it count or real"
    elif column.type == "count" and ((numbers < 0) | (numbers % 1 > 0)).any():
        fault = "counts are whole numbers from 0"
    if fault:
        raise ValueError(f"Column {column.name!r} cannot be {column.type}: {fault}.")
