import numpy as np
import pandas as pd
import pytest

from reverie import read

FAR = 150  # below the rows from which the layout is told


@pytest.fixture
def table(tmp_path):
    def table(text):
        (tmp_path / "data.csv").write_bytes(text.encode())
        return read(tmp_path / "data.csv")

    return table


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


@pytest.mark.parametrize(
    ("spelt", "values", "dtype"),
    [
        ("1|?|NA|n/a|None|-|2", [1, None, None, None, None, None, 2], "float64"),
        ("None|Mild|?|NA||-", ["None", "Mild", None, None, None, "-"], "str"),
        ("US|NA|DE|?", ["US", "NA", "DE", None], "str"),
        ("AA|NA|AG", ["AA", None, "AG"], "str"),
        (" a |a|b\N{NO-BREAK SPACE}", ["a", "a", "b"], "str"),
        ("TRUE|false|tRue ", [True, False, True], "bool"),
        ("True||False", [True, None, False], "boolean"),
        ("007|12|", ["007", "12", None], "str"),
        ("1234567890123456789||5", ["1234567890123456789", None, "5"], "str"),
        ("2024-01-02|2024-03-04", ["2024-01-02", "2024-03-04"], "str"),
        ("1.5|2|3O|", [1.5, 2, "3O", None], "object"),
        ("'-1'|'1'", ["'-1'", "'1'"], "str"),
        ("3|(0.5)|2-|4", [3, -0.5, -2, 4], "float64"),
        ("39.1 mm|4 mm|5", [39.1, 4, 5], "float64"),
        ("5 mg|1 g", ["5 mg", "1 g"], "str"),
        ("a|b|1.50", ["a", "b", "1.50"], "str"),
    ],
)
def test_what_cells_spell(spelt, values, dtype, table):
    column = table("x,n\n" + "".join(f"{cell},1\n" for cell in spelt.split("|")))["x"]
    assert (cells(column), str(column.dtype)) == (values, dtype)


@pytest.mark.parametrize(
    ("last", "ends"),
    [
        ("007", ["1", "007"]),
        ("?", [1, None]),
        ("l", [1, "l"]),
        ("2,5", [1, 2.5]),
        ("2.5", [1, 2.5]),
    ],
)
def test_a_cell_far_down_counts_as_much(last, ends, table):
    column = table("x;n\n" + "1;2\n" * FAR + f"{last};2\n")["x"]
    assert cells(column.iloc[[0, -1]]) == ends


@pytest.mark.parametrize(
    ("text", "columns", "n_rows"),
    [
        ("red,big\nblue,small\nred,small\nblue,big\n", [0, 1], 4),
        ("colour,size\nblue,small\nred,small\nblue,big\n", ["colour", "size"], 3),
        ("25, Private, ?\n38, State, x\n", [0, 1, 2], 2),
        ("city\nNew York\nSan Jose\nNew York\n", ["city"], 3),
        ("land,2019,2020\nPeru,5,7\nChad,1,2\n", ["land", "2019", "2020"], 2),
        ("Year,2026\na,b,c\n1,2,3\n4,5,6\n", ["a", "b", "c"], 2),
        ("a,b,,\n1,2,,\n3,4,,\n", ["a", "b"], 2),
        (",a,,b\n,1,,2\n,3,,4\n", ["a", "b"], 2),
        ('"a\nb",c\n"x\n\ny",1\nz,\n', ["a\nb", "c"], 2),
        ("name;n\nSmith, Jo;1\nLee, Al;2\n", ["name", "n"], 2),
        ("who,mass\n,kg\nx,1\ny,2\nTotal,3\n", ["who", "mass"], 2),
        ("who,mass\nx,1\ny,2\nTotal,9\n", ["who", "mass"], 3),
        ("a,b\n1,2\n3,4,,\n5,6\n", ["a", "b"], 3),
        ("red,\nblue,big\nred,big\n", [0, 1], 3),
        (",a\nx,typo\ny,1\nz,2\n", ["a"], 3),
        ("a,b\r1,2\r3,\r", ["a", "b"], 2),
    ],
)
def test_where_the_table_begins(text, columns, n_rows, table):
    frame = table(text)
    assert (list(frame), len(frame)) == (columns, n_rows)


def test_empty_rows_leave_whole_numbers_whole(table):
    assert table("1,2\n,\n3,4\n").dtype == np.int64


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "line 4 has 2 cells where the table has 3"),
        ("Title\na,b\n" + "1,2\n" * FAR + "3\n", f"line {FAR + 3} has 1 cell "),
        ('a,b\n"x\ny",1\nz,2,3\nw,4\n', "line 4 has 3 cells"),
        ("1 2 3\n4 5\n6 7 8\n", "line 2"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3 has a quote"),
        ("a,b, a\n1,2,3\n", "named 'a'"),
    ],
)
def test_faults_name_their_place(text, message, table):
    with pytest.raises(ValueError, match=message):
        table(text)
