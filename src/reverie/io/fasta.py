"""FASTA, A2M and A3M files."""

import re
from typing import IO

from reverie.io.alignment import Alignment, SequenceError

# HH-suite stores secondary structure as if it were sequences.
_ANNOTATIONS = ("ss_dssp", "sa_dssp", "ss_pred", "ss_conf")
_LINE_END = re.compile(r"\r\n?")


def read_fasta(contents: bytes) -> Alignment:
    names: list[str] = []
    starts: list[int] = []
    pieces: list[list[str]] = []
    # MMseqs2 ends its files with a null byte.
    text = _LINE_END.sub("\n", contents.decode("utf-8-sig").rstrip("\0"))
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith(">"):
            names.append(line[1:].strip())
            starts.append(number)
            pieces.append([])
        elif line and line[0] not in "#;":
            if not pieces:
                raise ValueError(f"line {number} comes before any '>' line that names a sequence")
            pieces[-1].append(line)
    kept = [row for row, name in enumerate(names) if not name.startswith(_ANNOTATIONS)]
    try:
        return Alignment(("".join(pieces[row]) for row in kept), (names[row] for row in kept))
    except SequenceError as error:
        raise ValueError(f"line {starts[kept[error.index]]}: {error}") from None


def write_fasta(stream: IO[bytes], alignment: Alignment) -> None:
    for name, sequence in alignment.records():
        stream.write(f">{' '.join(name.splitlines())}\n{sequence}\n".encode())
