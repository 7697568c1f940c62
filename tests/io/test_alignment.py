import numpy as np
import pytest

from reverie import read
from reverie.io.alignment import LETTERS, Alignment
from reverie.io.writers import write

A2M = ">wild/24-30 a note\nmKVeLAE\n>b\n.KX.L-Z\n"


def read_text(text, folder):
    (folder / "data.a2m").write_bytes(text.encode())
    return read(folder / "data.a2m")


def test_insertions_are_no_sites_but_count_as_residues(tmp_path):
    alignment = read_text("#A3M\r\n>wild/24-30\r\nmKV\r\neLAE\r\n\r\n>b\r\nKXL-Zww", tmp_path)
    assert (list(alignment), alignment.names) == (["KVLAE", "KXL-Z"], ["wild/24-30", "b"])
    assert alignment.codes.tolist() == [[8, 17, 9, 0, 3], [8, -1, 9, 20, -1]]
    assert alignment.positions.tolist() == [25, 26, 28, 29, 30]
    for rows in (slice(1, 2), [1], np.array([False, True])):
        part = alignment[rows]
        assert (part[0], part.names, part.positions[0]) == ("KXL-Z", ["b"], 25)


@pytest.mark.parametrize(
    ("sequences", "alphabet", "sites"),
    [
        (["acg-", "acnt"], "dna", ["ACG-", "ACNT"]),
        (["ACgt", "AcGU", "ACGU"], "rna", ["ACGT", "ACGU", "ACGU"]),
        (["MK.E", "MKLE"], "protein", ["MK-E", "MKLE"]),
        (["MKE*", "MLE*"], "protein", ["MKE", "MLE"]),
    ],
)
def test_spellings(sequences, alphabet, sites):
    alignment = Alignment(sequences)
    assert (alignment.alphabet, list(alignment)) == (alphabet, sites)
    assert alignment.positions.tolist() == list(range(1, len(sites[0]) + 1))


def test_filling_changes_only_ambiguous_letters(tmp_path):
    alignment = read_text(A2M, tmp_path)
    write(tmp_path / "filled.a2m", alignment.filled(np.ones(alignment.shape, int)))
    assert (tmp_path / "filled.a2m").read_text() == A2M.replace("X", "C").replace("Z", "C")
    assert alignment[1] == "KXL-Z"


def test_another_alphabet():
    assert Alignment(["ACGN"]).recoded(LETTERS["protein"]).codes.tolist() == [[0, 1, 5, 11]]
    assert Alignment(["ACGU"]).recoded("ACGT-").codes.tolist() == [[0, 1, 2, 3]]
    assert list(Alignment.from_codes([[3, -1, 4]], "ACGU-")) == ["UN-"]
    with pytest.raises(ValueError, match="'odd' has 'E'"):
        Alignment(["ACG", "AEG"], ["even", "odd"]).recoded("ACGT-")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">a\nMK\nL\n>b\nMK\n>c\nMKL\n", "line 4: Sequence 'b' has 2 sites where others have 3"),
        (">a\nMKL\n>b\nM2L\n", "line 3: Sequence 'b' has '2'"),
        ("MKL\n>b\nMKL\n", "line 1"),
        ("", "no sequences"),
    ],
)
def test_faults_name_their_line(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_text(text, tmp_path)
