import gzip
import struct

import numpy as np
import pandas as pd
import pytest

from reverie import read
from reverie.io.writers import write

VALUES = [[1.5, -2, 1200.25], [0, 4, 5]]


def read_text(text, folder, name="data.csv"):
    (folder / name).write_bytes(text.encode())
    return read(folder / name)


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\n1.5,-2,1200.25\n0,4,5",
        "\ufeffa;b;c\r\n1,5;-2;1.200,25\r\n0;4;5\r\n;;\r\n",
        "a\tb\tc\n\n1.5\t-2\t1200.25\n   \n0\t4\t5\n",
        'Survey of 2026,,\n\n"a", "b", "c"\n1.5, \N{MINUS SIGN}2,"1,200.25"\n0,4,5\n',
        "a,b,c,\n1.5,-2,1200.25,\n0,4,5,\n",
        "a,b,c\n1.5,-2,1200.25,\n0,4,5,\n",
        ",a,b,c\nx,1.5,-2,1200.25\ny,0,4,5\n",
        "# a b c\n1.5  -2 1.20025e3\n  0 4 5\n",
        "Survey, second wave\na,b,c\n1.5,-2,1200.25\n0,4,5\n",
        "# a,b,c\n1.5,-2,1200.25\n0,4,5\n",
    ],
)
def test_spellings_of_one_table(text, tmp_path):
    frame = read_text(text, tmp_path)
    assert (list(frame), frame.to_numpy().tolist()) == (["a", "b", "c"], VALUES)


@pytest.mark.parametrize(
    "text", ["1.5,-2,1200.25\n0,4,5\n", "1,5;-2;1200,25\n0;4;5\n", "Notes\n1.5 -2 1200.25\n0 4 5\n"]
)
def test_a_header_is_optional(text, tmp_path):
    assert read_text(text, tmp_path, "DATA.TXT").tolist() == VALUES


def test_the_header_that_pandas_gives_an_array_is_no_data(tmp_path):
    for index in (True, False):
        assert (
            read_text(pd.DataFrame(VALUES).to_csv(index=index), tmp_path).to_numpy().tolist()
            == VALUES
        )


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("0,1\n0.5,0.25\n", (1, 2)),
        ("0,1\n1,0\n", (2, 2)),
        ("0,1,2\n2,1,0\n", (2, 3)),
        ("400,410,420\n" + "0.1,0.2,0.3\n" * 3, (3, 3)),
        ("Heights\ncm\n1.5\n2\n", (2, 1)),
        ("a,b\nNA,NA\n,\n1,2\n", (2, 2)),
    ],
)
def test_which_rows_are_data(text, shape, tmp_path):
    assert np.asarray(read_text(text, tmp_path), float).shape == shape


def test_a_typing_error_in_the_first_row_does_not_make_it_a_header(tmp_path):
    assert len(read_text("1,O,1\n0,1,1\n", tmp_path)) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no data"),
        ("a,a\n1,2\n", "named 'a'"),
        ("1,2\n3,4\n5,6,7\n8,9\n", "line 3"),
        ("1,2,3\n3,4\n5,6\n", "line 1"),
        ("height\n1,5\n2,25\n", "line 2 may be two numbers"),
        ("a;b\n1.200;3\n950;4\n", "'1.200' may have"),
        ("a;b\n1,234;2\n", "'1,234' may have"),
    ],
)
def test_bad_tables(text, message, tmp_path):
    with pytest.raises(ValueError, match=f"data.csv.*{message}"):
        read_text(text, tmp_path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx(pack, tmp_path):
    images = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    whole = struct.pack(">4B3I", 0, 0, 8, 3, 2, 3, 4) + images.tobytes()
    path = tmp_path / ("images-idx3-ubyte" + ".gz" * (pack is gzip.compress))
    path.write_bytes(pack(whole))
    np.testing.assert_array_equal(read(path), images)
    path.write_bytes(pack(whole[:-1]))
    with pytest.raises(ValueError, match="truncated"):
        read(path)


def test_one_of_several_arrays_must_be_named(tmp_path):
    np.savez(tmp_path / "data.npz", train=np.eye(2), test=np.eye(3))
    assert read(tmp_path / "data.npz", key="test").shape == (3, 3)
    with pytest.raises(ValueError, match="train, test"):
        read(tmp_path / "data.npz")


def test_objects_are_never_unpickled(tmp_path):
    np.save(tmp_path / "data.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(ValueError, match=r"data.npy.*objects"):
        read(tmp_path / "data.npy")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".npy", ".npz"])
def test_what_is_written_reads_back_exactly(suffix, tmp_path):
    X = np.random.default_rng(0).normal(size=(4, 3))
    write(tmp_path / f"data{suffix}", X)
    np.testing.assert_array_equal(read(tmp_path / f"data{suffix}"), X)


def test_a_name_that_looks_like_a_formula_stays_text(tmp_path):
    write(tmp_path / "data.csv", pd.DataFrame(VALUES, columns=["=1+1", "b", "c"]))
    assert (tmp_path / "data.csv").read_text().startswith("'=1+1,")
    assert list(read(tmp_path / "data.csv")) == ["=1+1", "b", "c"]
