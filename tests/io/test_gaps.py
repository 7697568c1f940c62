import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

from reverie import read
from reverie.io.gaps import write_filled


@pytest.mark.parametrize(
    ("template", "gaps", "texts", "values"),
    [
        (
            '\ufeffSurvey\r\n\r\nid;x;ok;kind\r\n007;1.200,25;TRUE;{}\r\n;;;\r\n8; {} ;{};"a\r\nb"',
            ["NA", "?", ""],
            ['"c;d"', "2,5", "FALSE"],
            {"x": 2.5, "ok": False, "kind": "c;d"},
        ),
        (
            ',a,b,c\nx,"1,""",{},1.50\n\ny,{},2,{}\nz,w,3,2e0\n',
            ["", '""', ""],
            ["4", '"\'=v"', ""],
            {"a": "=v", "b": 4.0},
        ),
        ("a  b\n 1  {}\n{}\t2.0\n", ["NA", "nan"], ["0.5", "3"], {"a": 3, "b": 0.5}),
        ("{}\t1\tx\n2\t{}\tx\n3\t4\ty\n", ["", ""], ["5", "6"], {0: 5, 1: 6}),
    ],
)
def test_only_the_gaps_change(template, gaps, texts, values, tmp_path, capsysbinary):
    source = tmp_path / "data.txt"
    source.write_bytes(template.format(*gaps).encode())
    filled = read(source).fillna(values)
    write_filled(source, None, filled)
    write_filled(source, source, filled)
    assert source.read_bytes() == capsysbinary.readouterr().out == template.format(*texts).encode()


def test_a_tsv_file_gets_tabs(tmp_path):
    (tmp_path / "a.csv").write_text("1.50,\n2,3\n")
    write_filled(tmp_path / "a.csv", tmp_path / "b.tsv", np.float32([[9, 0.1], [9, 9]]))
    assert (tmp_path / "b.tsv").read_text() == "1.50\t0.1\n2\t3\n"


def test_haplotypes_keep_their_labels(tmp_path):
    path = tmp_path / "a.hapt"
    path.write_text("Real a 1 ? 0\nReal b 0 0 1\n")
    write_filled(path, path, read(path).fillna(1))
    assert path.read_text() == "Real a 1 1 0\nReal b 0 0 1\n"


def test_a_workbook_keeps_all_else(tmp_path):
    path, book = tmp_path / "a.xlsx", openpyxl.Workbook()
    book.active["A1"] = "=1+1"
    sheet = book.create_sheet("data")
    for row in [["Title"], ["x", "kind", "ok"], [None, "a", True], [], [2, "NA"], [3, "b", False]]:
        sheet.append(row)
    sheet["A3"].number_format = "0.00"
    book.save(path)
    filled = read(path).fillna({"x": 1.5, "kind": "=b", "ok": False})
    write_filled(path, path, filled)
    pd.testing.assert_frame_equal(read(path), filled, check_dtype=False)
    book = openpyxl.load_workbook(path)
    assert (book.active["A1"].value, book["data"]["A1"].value) == ("=1+1", "Title")
    assert (book["data"]["A3"].number_format, book["data"]["B5"].data_type) == ("0.00", "s")


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        (".h5", save_hdf5),
        (".mat", savemat),
        (".npz", lambda path, arrays: np.savez(path, **arrays)),
    ],
)
def test_other_arrays_are_kept(suffix, save, tmp_path):
    path = tmp_path / f"a{suffix}"
    save(path, {"X": np.array([[0.1, np.nan]]), "y": np.eye(2)})
    write_filled(path, path, np.float32([[0.1, 2]]), key="X")
    assert read(path, key="X").tolist() == [[0.1, 2]]
    assert read(path, key="y").tolist() == [[1, 0], [0, 1]]
