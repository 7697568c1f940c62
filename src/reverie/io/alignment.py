"""Aligned sequences of amino acids or nucleotides."""

import copy
import re
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

LETTERS = {"protein": "ACDEFGHIKLMNPQRSTVWY-", "dna": "ACGT-", "rna": "ACGU-"}
# The first of each is the one written for an unknown letter.
_AMBIGUOUS = {"protein": "XBJOUZ?", "dna": "NBDHKMRSVWYX?", "rna": "NBDHKMRSVWYX?"}
_LOWER = b"abcdefghijklmnopqrstuvwxyz"
_INSERTED = _LOWER + b"."
_PLAIN = bytes.maketrans(_LOWER + b".~*", _LOWER.upper() + b"---")
_FOREIGN = -2


class SequenceError(ValueError):
    """A fault in one sequence, whose index lets a reader name the line."""

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index


class Alignment:
    """Protein, DNA or RNA sequences of one length.

    Lower-case letters and ``.`` are insertions, as in A2M and A3M, and belong to no site. Where
    the sequences line up only with them, as in lower-case or soft-masked FASTA, they are sites.

    Parameters
    ----------
    sequences : iterable of str
        The sequences, with ``-`` for a gap.
    names : iterable of str, optional
        By default, ``sequence_1``, ``sequence_2`` and so on.
    alphabet : {"auto", "protein", "dna", "rna"}
        By default, told from the letters.

    Attributes
    ----------
    codes : numpy.ndarray of int8, (sequences, sites)
        Indices into `letters`, and -1 for an ambiguous letter.
    letters : str
        The alphabet's letters, with the gap last.
    positions : numpy.ndarray of int, (sites,)
        Each site's residue number in the first sequence, which counts its insertions and starts
        where a name like ``BLAT/24-286`` says. If that sequence has gaps, the sites count from 1.

    Examples
    --------
    >>> alignment = Alignment(["mKVL", ".KXL"], names=["wild/24-27", "other"])
    >>> list(alignment), alignment.positions.tolist()
    (['KVL', 'KXL'], [25, 26, 27])
    """

    def __init__(
        self, sequences: Iterable[str], names: Iterable[str] | None = None, alphabet: str = "auto"
    ) -> None:
        if isinstance(sequences, str):
            raise TypeError("An alignment takes a list of sequences, not one string.")
        if alphabet not in ("auto", *LETTERS):
            raise ValueError(f"alphabet must be auto, protein, dna or rna, not {alphabet!r}.")
        self._texts = ["".join(sequence.split()).encode() for sequence in sequences]
        if not any(self._texts):
            raise ValueError("There are no sequences.")
        count = len(self._texts)
        default = (f"sequence_{number + 1}" for number in range(count))
        self.names = list(map(str, default if names is None else names))
        if len(self.names) != count:
            raise ValueError(f"There are {len(self.names)} names for {count} sequences.")
        self._skipped = _skipped(self._texts, self.names)
        sites = b"".join(self._texts).translate(_PLAIN, self._skipped)
        self._sites = np.frombuffer(sites, np.uint8).reshape(count, -1)
        self._encode(_alphabet(sites) if alphabet == "auto" else alphabet)
        self.positions = self._positions()

    @classmethod
    def from_codes(
        cls,
        codes: ArrayLike,
        letters: str,
        names: Iterable[str] | None = None,
        positions: ArrayLike | None = None,
    ) -> Self:
        """The alignment that these indices into ``letters`` spell."""
        alphabet = _named(letters)
        alignment = cls(
            (row.tobytes().decode() for row in _spelt(codes, alphabet)), names, alphabet
        )
        if positions is not None:
            alignment.positions = np.asarray(positions, int)
            if alignment.positions.shape != alignment.shape[1:]:
                raise ValueError(f"There must be {alignment.shape[1]} positions, one a site.")
        return alignment

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[str]:
        return (row.tobytes().decode() for row in self._sites)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, int | np.integer):
            return self._sites[rows].tobytes().decode()
        # scikit-learn takes rows as `X[rows, ...]`.
        chosen = np.arange(len(self))[rows].tolist()
        part = copy.copy(self)
        part.codes, part._sites = self.codes[chosen], self._sites[chosen]
        part.names = [self.names[row] for row in chosen]
        part._texts = [self._texts[row] for row in chosen]
        return part

    def __repr__(self) -> str:
        return f"<Alignment of {len(self)} {self.alphabet} sequences at {self.shape[1]} sites>"

    def records(self) -> Iterator[tuple[str, str]]:
        """Each name, and its sequence as it was given: with its insertions and letter case."""
        return zip(self.names, map(bytes.decode, self._texts), strict=True)

    def filled(self, codes: ArrayLike) -> Self:
        """A copy in which the ambiguous letters, and no others, are taken from ``codes``."""
        spelt = _spelt(codes, self.alphabet)
        if spelt.shape != self.shape:
            raise ValueError(f"The codes have shape {spelt.shape}, not {self.shape}.")
        changed = (self.codes < 0) & (np.asarray(codes) >= 0)
        result = copy.copy(self)
        result._sites, result._texts = np.where(changed, spelt, self._sites), self._texts.copy()
        for row in np.flatnonzero(changed.any(1)):
            text = np.frombuffer(self._texts[row], np.uint8).copy()
            places = self._places(text)[changed[row]]
            lower = (text[places] >= ord("a")) * (ord("a") - ord("A"))
            letters = spelt[row, changed[row]]
            text[places] = np.where(letters == ord("-"), letters, letters + lower)
            result._texts[row] = text.tobytes()
        result._encode(self.alphabet)
        return result

    def recoded(self, letters: str) -> Self:
        """The same sequences in the alphabet that has these letters."""
        alphabet = _named(letters)
        # Selenocysteine is rare, so a protein model must not take RNA for it.
        if (self.alphabet, alphabet) == ("rna", "protein"):
            self._refuse(self._sites == ord("U"), alphabet)
        result = copy.copy(self)
        result._encode(alphabet)
        return result

    def _encode(self, alphabet: str) -> None:
        self.alphabet, self.letters = alphabet, LETTERS[alphabet]
        table = np.full(256, _FOREIGN, np.int8)
        table[list(_AMBIGUOUS[alphabet].encode())] = -1
        table[list(self.letters.encode())] = range(len(self.letters))
        if alphabet != "protein":
            table[list(b"TU")] = 3
        self.codes = table[self._sites]
        self._refuse(self.codes == _FOREIGN, alphabet)

    def _refuse(self, foreign: np.ndarray, alphabet: str) -> None:
        if foreign.any():
            row, site = divmod(int(foreign.argmax()), foreign.shape[1])
            letter = self._sites[row, site:].tobytes().decode(errors="replace")[0]
            raise SequenceError(
                f"Sequence {self.names[row]!r} has {letter!r} at site {site + 1}, "
                f"which is no {alphabet if alphabet == 'protein' else alphabet.upper()} letter.",
                row,
            )

    def _places(self, text: np.ndarray) -> np.ndarray:
        """Where the sites lie in a sequence as it was given."""
        is_site = np.ones(256, bool)
        is_site[list(self._skipped)] = False
        return np.flatnonzero(is_site[text])

    def _positions(self) -> np.ndarray:
        if "-" in self[0]:
            return np.arange(1, self.shape[1] + 1)
        span = re.match(r"\S*/(\d+)-\d+(\s|$)", self.names[0])
        residues = np.frombuffer(self._texts[0].replace(b".", b""), np.uint8)
        return self._places(residues) + (int(span[1]) if span else 1)


def _skipped(texts: list[bytes], names: list[str]) -> bytes:
    """The characters that are no sites, chosen so that the sequences line up."""
    whole = b"".join(texts)
    stop = b"*" if all(text.endswith(b"*") for text in texts) else b""
    readings = [_INSERTED + stop, stop]
    if whole.islower():
        del readings[0]
    elif b"." in whole and not whole.isupper():  # only A2M has both
        del readings[1]
    faults = []
    for skipped in readings:
        lengths = np.array([len(text.translate(None, skipped)) for text in texts])
        counts = np.bincount(lengths)
        usual = lengths[counts[lengths].argmax()]
        odd = np.flatnonzero(lengths != usual)
        if not odd.size:
            return skipped
        faults.append((odd.size, int(odd[0]), lengths[odd[0]], usual))
    _, row, length, usual = min(faults)
    raise SequenceError(
        f"Sequence {names[row]!r} has {length} sites where others have {usual}; "
        "the sequences must be aligned.",
        row,
    )


def _alphabet(sites: bytes) -> str:
    residues = sites.translate(None, b"-?X")
    others = residues.translate(None, b"ACGTUN")
    # Ambiguous nucleotides share their letters with amino acids, so it is their number that tells.
    allowed = 0.01 if others.translate(None, _AMBIGUOUS["dna"].encode()) else 0.25
    if len(others) > allowed * len(residues):
        return "protein"
    return "rna" if residues.count(b"U") > residues.count(b"T") else "dna"


def _named(letters: str) -> str:
    for alphabet, known in LETTERS.items():
        if known == "".join(letters):
            return alphabet
    raise ValueError(f"The letters must be {' or '.join(LETTERS.values())}, not {letters!r}.")


def _spelt(codes: ArrayLike, alphabet: str) -> np.ndarray:
    codes, letters = np.asarray(codes), LETTERS[alphabet]
    if codes.ndim != 2 or not ((codes >= -1) & (codes < len(letters)) & (codes % 1 == 0)).all():
        raise ValueError(f"The codes must be (sequences, sites), from -1 to {len(letters) - 1}.")
    table = np.frombuffer((letters + _AMBIGUOUS[alphabet][0]).encode(), np.uint8)
    return table[codes.astype(np.int8)]
