import sys

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse

from reverie import read
from reverie.io.writers import check_kind, check_output, write

X = np.array([[1.5, 0, -2], [0, 0.25, np.nan], [np.nan] * 3])
TABLES = [".csv", ".tsv", ".csv.gz", ".tsv.bz2", ".csv.xz", ".csv.zip", ".xlsx", ".parquet"]


@pytest.mark.parametrize("suffix", [*TABLES, ".h5", ".mat", ".npz", ".npy"])
def test_an_array_reads_back(suffix, tmp_path):
    write(tmp_path / f"data{suffix}", X)
    np.testing.assert_array_equal(read(tmp_path / f"data{suffix}"), X)


@pytest.mark.parametrize("suffix", TABLES)
def test_a_frame_reads_back(suffix, tmp_path):
    columns = {
        "=a": ["=1+1", "-", None],
        "id": ["007", "1234567890123456789", "5"],
        "n": [1, -2, 3],
        "ok": pd.array([True, None, False]),
    }
    frame = pd.DataFrame(columns, index=["@x", "y", "z"])
    write(tmp_path / f"data{suffix}", frame)
    pd.testing.assert_frame_equal(read(tmp_path / f"data{suffix}"), frame)


def test_text_stays_text_in_a_spreadsheet(tmp_path, capsys):
    frame = pd.DataFrame({"=a": ["=1+1", "-", "-5", "#REF!"]})
    write(None, frame)
    assert capsys.readouterr().out == "'=a\n'=1+1\n-\n-5\n#REF!\n"
    write(tmp_path / "data.xlsx", frame)
    column = openpyxl.load_workbook(tmp_path / "data.xlsx").active["A"]
    assert [(c.value, c.data_type) for c in column] == [(t, "s") for t in ["=a", *frame["=a"]]]


def test_a_sheet_is_found_among_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("wave 2")
    for row in [
        ["Survey"],
        [],
        [None, "7", None, "3"],
        [None, 1, None, 2.5],
        [],
        [None, 3, None, 4],
    ]:
        sheet.append(row)
    book.save(tmp_path / "data.xlsx")
    for key in (None, "wave 2"):
        assert read(tmp_path / "data.xlsx", key=key).to_dict("list") == {"7": [1, 3], "3": [2.5, 4]}
    with pytest.raises(ValueError, match="Sheet, wave 2"):
        read(tmp_path / "data.xlsx", key="wave 3")


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_a_sparse_matrix_stays_sparse(suffix, tmp_path):
    write(tmp_path / f"data{suffix}", sparse.coo_array(X))
    matrix = read(tmp_path / f"data{suffix}")
    assert matrix.format == "csr"
    np.testing.assert_array_equal(matrix.toarray(), X)


def test_matlab_stores_its_arrays_transposed_in_hdf5(tmp_path):
    with h5py.File(tmp_path / "data.mat", "w", userblock_size=512) as file:
        file["X"], file["rate"] = X[:2].T, [[0.1]]
        file["X"].attrs["MATLAB_class"] = "double"
    with (tmp_path / "data.mat").open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file")
    np.testing.assert_array_equal(read(tmp_path / "data.mat"), X[:2])


@pytest.mark.parametrize(
    "suffix", [".xlsx", ".parquet", ".h5", ".mat", ".npz", ".csv.gz", ".csv.xz", ".zip", ".hapt"]
)
def test_a_file_of_another_kind_is_named(suffix, tmp_path):
    (tmp_path / f"data{suffix}").write_text("something else\n")
    with pytest.raises((ValueError, OSError), match=f"Cannot read .*data{suffix}"):
        read(tmp_path / f"data{suffix}")


def test_what_cannot_be_written(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="column 'a' is text"):
        write(tmp_path / "data.npy", pd.DataFrame({"a": ["x"]}))
    with pytest.raises(ValueError, match="only sequences"):
        write(tmp_path / "data.fasta", X)
    with pytest.raises(ValueError, match="Excel holds"):
        check_kind(tmp_path / "data.xlsx", X, n_rows=2**20)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError, match=r"pip install 'reverie\[hdf5\]'"):
        check_output(tmp_path / "data.h5")
    assert not list(tmp_path.iterdir())


def test_haplotypes(tmp_path):
    (tmp_path / "a.hapt").write_text("Real p_A 1 0 1\nReal p_B 0 0 1\n")
    (tmp_path / "a.haps").write_text("1 rs1 5 A G 1 0\n1 rs2 7 C T 0 0\n1 rs3 9 A C 1 1\n")
    expected = pd.DataFrame(np.uint8([[1, 0, 1], [0, 0, 1]]), ["p_A", "p_B"])
    write(tmp_path / "b.hapt.gz", expected)
    for name in ("a.hapt", "b.hapt.gz"):
        pd.testing.assert_frame_equal(read(tmp_path / name), expected)
    assert read(tmp_path / "a.haps").to_dict("list") == {
        "rs1": [1, 0],
        "rs2": [0, 0],
        "rs3": [1, 1],
    }
    (tmp_path / "a.hapt").write_text("Real p_A 1 0 1\nReal p_B 0 0\nReal q_A 1 1 1\n")
    with pytest.raises(ValueError, match="line 2 has 2 alleles"):
        read(tmp_path / "a.hapt")


def test_a_folder_of_texts(tmp_path):
    (tmp_path / "b").mkdir()
    for name, text in {"b/1": b"caf\xe9", "a.txt": b"one", ".hidden": b"no"}.items():
        (tmp_path / name).write_bytes(text)
    documents = read(tmp_path)
    assert (documents, documents.names) == (["one", "caf\ufffd"], ["a.txt", "b/1"])


def test_a_folder_of_images(tmp_path):
    pixels = np.arange(6, dtype=np.uint8).reshape(2, 3)
    turned = Image.Exif()
    turned[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "a.png", exif=turned)
    Image.fromarray(pixels * np.uint16(257)).save(tmp_path / "b.PNG")
    (tmp_path / "README").write_text("Two images")
    np.testing.assert_array_equal(read(tmp_path), [pixels, pixels])
    Image.new("RGB", (3, 2), "red").save(tmp_path / "c.bmp")
    assert read(tmp_path)[:, 1, 2].tolist() == [[5, 5, 5], [5, 5, 5], [255, 0, 0]]
    Image.new("L", (4, 4)).save(tmp_path / "d.png")
    with pytest.raises(ValueError, match=r"a\.png is 3 x 2 pixels but d\.png is 4 x 4"):
        read(tmp_path)
