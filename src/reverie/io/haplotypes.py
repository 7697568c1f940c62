"""Space-separated haplotypes: ``.hapt`` has one a line, ``.hap`` and ``.haps`` one a column."""

from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from reverie.io.dialects import lines_of

_MISSING = "?.-"
_ALLELES = frozenset("01" + _MISSING)
_VARIANT_LABELS = 5  # chromosome, name, position and two alleles


class Haplotypes(NamedTuple):
    alleles: pd.DataFrame  # as in the file, and labelled by line and place there, from 0
    names: list[str]  # of the lines, if they have any
    transposed: bool


def read_haplotypes(contents: bytes, suffix: str) -> pd.DataFrame:
    """A row for each haplotype and a column for each variant."""
    alleles, names, transposed = read_alleles(contents, suffix)
    if not transposed:
        return pd.DataFrame(alleles.to_numpy(), index=names or None)
    unique = names and len(set(names)) == len(names)
    return pd.DataFrame(alleles.to_numpy().T, columns=names if unique else None)


def read_alleles(contents: bytes, suffix: str) -> Haplotypes:
    lines = {number: line for number, line in enumerate(lines_of(contents)) if line.strip()}
    if not lines:
        raise ValueError("it is empty")
    heads = [line.split(None, _VARIANT_LABELS)[:-1] for line in list(lines.values())[:100]]
    worded = [2 * sum(c not in _ALLELES for c in cs) > len(cs) for cs in zip(*heads, strict=False)]
    n_labels = max((place + 1 for place, words in enumerate(worded) if words), default=0)
    if suffix == ".haps":
        n_labels = _VARIANT_LABELS
    names, rows = [], []
    for number, line in lines.items():
        cells = line.split()
        labels, cells = cells[:n_labels], cells[n_labels:]
        row = "".join(cells)
        if len(row) != len(cells) or not _ALLELES.issuperset(row):
            odd = next(cell for cell in cells if cell not in _ALLELES)
            raise ValueError(f"line {number + 1} has {odd!r}, but an allele is 0, 1 or ?")
        names += labels[:2][-1:]
        rows.append(row)
    lengths = np.array(list(map(len, rows)))
    usual = lengths[np.bincount(lengths)[lengths].argmax()]
    for number, length in zip(lines, lengths, strict=True):
        if length != usual or not length:
            raise ValueError(f"line {number + 1} has {length} alleles where others have {usual}")
    values = np.frombuffer("".join(rows).encode(), np.uint8).reshape(-1, usual) - ord("0")
    if (values > 1).any():
        values = np.where(values > 1, np.float32("nan"), values)
    alleles = pd.DataFrame(values, list(lines), range(n_labels, n_labels + usual))
    return Haplotypes(alleles, names, suffix != ".hapt" and n_labels not in (1, 2))


def write_haplotypes(stream: IO[bytes], frame: pd.DataFrame) -> None:
    """A ``.hapt`` file: on each line a group, a name and the alleles."""
    values = frame.to_numpy(np.float32, na_value=np.nan)
    if not (np.isin(values, (0, 1)) | np.isnan(values)).all():
        raise ValueError("haplotypes hold only 0 and 1; write to .csv")
    text = np.full((len(values), 2 * values.shape[1]), ord(" "), np.uint8)
    text[:, 1::2] = np.where(np.isnan(values), ord("?"), values + ord("0"))
    for label, row in zip(frame.index, text, strict=True):
        name = "_".join(label.split()) if isinstance(label, str) else f"haplotype_{label}"
        stream.write(f"Sample {name}".encode() + row.tobytes() + b"\n")
