"""What the cells of a table spell: numbers, truth values, gaps or text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

MISSING = frozenset(
    ("", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
)
# Among words these can be categories, such as "None", "-" or "Na".
_MISSING_NUMBER = {marker.lower() for marker in MISSING} | {
    *("none", "missing", "n.a.", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"),
    *("#div/0!", "#value!", "#num!"),
}
TRUTH = {"true": True, "false": False}
# As a number, 007 would lose its zeros, and one of 16 digits may lose its last.
IDENTIFIER = r"(0\d+|\d{16,})"

_GROUPING = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?((?=.?\d)([1-9]\d{{0,2}}([{group} '\u2019]\d{{3}})+|\d*)([{mark}]\d+|\.(?!\d))?"
        r"([eE][-+]?\d+)?|[iI]nf(inity)?)"
    )
    for mark, group in _GROUPING.items()
}
_UNGROUPED = {
    mark: str.maketrans(mark, ".", f"{group} '\u2019") for mark, group in _GROUPING.items()
}
_UNIT = re.compile(
    r"([$€£¥]?)\s?([-+\N{MINUS SIGN}]?\d[\d.,]*)(\s?[%$€£°]\w?|\s[^\W\d][\w/]{0,5}|)"
)
_ACCOUNTED = re.compile(r"\((\d.*)\)|(\d.*)-")  # negative numbers, as accounts have them
_IDENTIFIER = re.compile(IDENTIFIER)
# A bare sign or a signed number is no formula.
_FORMULA = re.compile(r"(?![-+=/]+$|[-+][\d.,]+%?$|'[^']*'$)'*[=+\-@]")


def escaped(cell: Any) -> Any:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescaped(cell: str) -> str:
    """The text that `escaped` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


@lru_cache(maxsize=4096)
def is_number(cell: str) -> bool:
    return bool(_marks(cell))


def is_value(cell: str) -> bool:
    """Whether the cell could stand in a column of numbers or truth values."""
    return is_number(cell) or cell.lower() in TRUTH or cell.lower() in _MISSING_NUMBER


def decimal_mark(cells: Iterable[str], *, comma_likely: bool = False) -> str:
    """The decimal mark that the numbers among these cells are written with."""
    fits = {cell: _marks(_without_unit(cell)[0]) for cell in dict.fromkeys(cells)}
    if certain := Counter(marks[0] for marks in fits.values() if len(marks) == 1):
        return certain.most_common(1)[0][0]
    suspect = {",", "."} if comma_likely else {","}
    if doubtful := [cell for cell, marks in fits.items() if marks and suspect & set(cell)]:
        raise ValueError(
            f"{doubtful[0]!r} may have a decimal mark or a thousands mark; "
            "save the file with commas between cells, decimal points and no grouping"
        )
    return "," if comma_likely else "."


def typed(cells: Any, decimal: str) -> pd.Series:
    """A column of strings as numbers, truth values or text.

    If most cells but not all are numbers, it holds both, so that the odd one can be reported.
    """
    codes, distinct = pd.factorize(np.asarray(cells, object))
    texts = [cell.strip().replace("\N{NO-BREAK SPACE}", " ") for cell in distinct]
    present = np.array([text.lower() not in _MISSING_NUMBER for text in texts], bool)
    words = [text for text, kept in zip(texts, present, strict=True) if kept]
    values: list[Any]
    if words and all(word.lower() in TRUTH for word in words):
        values = [TRUTH.get(text.lower()) for text in texts]
        return _taken(values, codes, "bool" if present.all() else "boolean")
    numbers = _numbers(texts, words, decimal)
    numeric = np.array([number is not None for number in numbers], bool)
    counts = np.bincount(codes, minlength=len(texts))
    mostly = words and 2 * counts[numeric].sum() >= counts[present].sum()
    if mostly and not _are_identifiers(words):
        for place in np.flatnonzero(present & ~numeric):
            if negative := _ACCOUNTED.fullmatch(texts[place]):
                numbers[place] = _number(f"-{negative[1] or negative[2]}", decimal)
        values = [
            number if number is not None else unescaped(text) if kept else np.nan
            for number, text, kept in zip(numbers, texts, present, strict=True)
        ]
        whole = all(isinstance(value, int) and abs(value) < 2**63 for value in values)
        mixed = any(isinstance(value, str) for value in values)
        return _taken(values, codes, "object" if mixed else "int64" if whole else "float64")
    missing = MISSING - {"NA"} if _are_codes(words) else MISSING
    values = [None if text in missing else unescaped(text) for text in texts]
    return _taken(values, codes, "str" if any(values) else "float64")


def _taken(values: list[Any], codes: np.ndarray, dtype: str) -> pd.Series:
    return pd.Series(pd.array(values, dtype).take(codes), dtype=dtype)


def _are_identifiers(words: list[str]) -> bool:
    return any(map(_IDENTIFIER.fullmatch, words)) and all(
        word.isdecimal() or not is_number(word) for word in words
    )


def _are_codes(words: list[str]) -> bool:
    """Whether NA would be one more country or continent. Genotypes are pairs of capitals too."""
    pairs = all(len(word) == 2 and word.isalpha() and word.isupper() for word in words)
    return pairs and not set("".join(words)) <= set("ABCGT")


def _plain(cell: str) -> str:
    if cell.isascii():
        return cell
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip()


def _marks(cell: str) -> list[str]:
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(_plain(cell))]


def _without_unit(cell: str) -> tuple[str, str]:
    match = _UNIT.fullmatch(cell)
    return (match[2], match[1] + match[3].strip()) if match else (cell, "")


def _numbers(texts: list[str], words: list[str], decimal: str) -> list[float | None]:
    """The number in each text, less the unit if most of them have the same one: 5 mm, 12%, $3."""
    units = Counter(_without_unit(word)[1] for word in words[:100])
    if len(set(units) - {""}) == 1 and 2 * units[""] < units.total():
        parts = zip(texts, map(_without_unit, texts), strict=True)
        texts = [bare if unit in units else text for text, (bare, unit) in parts]
    return [_number(text, decimal) for text in texts]


def _number(cell: str, decimal: str) -> float | None:
    if not _NUMBER[decimal].fullmatch(text := _plain(cell)):
        return None
    text = text.translate(_UNGROUPED[decimal])
    return int(text) if text.lstrip("+-").isdecimal() else float(text)
