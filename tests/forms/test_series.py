import numpy as np
import pandas as pd
import polars as pl
import pytest

import reverie
from reverie.forms.series import SeriesForm
from reverie.forms.styles import schedule, styles_from

VALUES = np.random.default_rng(0).normal(size=(40, 2))
TABLE = pd.DataFrame(VALUES, columns=["a", "b"])
DAYS = pd.date_range("2020-01-01", periods=40)
HALVES = [VALUES[:20], VALUES[20:]]


def in_turns(table):
    return table.iloc[np.arange(40).reshape(2, 20).T.ravel()]


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (VALUES.tolist(), [VALUES]),
        (np.array(HALVES), HALVES),
        ([VALUES[:, 0], VALUES[:9, 1]], [VALUES[:, :1], VALUES[:9, 1:]]),
        (TABLE["a"], [VALUES[:, :1]]),
        (pl.from_pandas(TABLE.assign(n=range(40))), [VALUES]),
        (TABLE.assign(Date=DAYS).iloc[::-1], [VALUES]),
        (TABLE.assign(when=DAYS.strftime("%d/%m/%Y")), [VALUES]),
        (TABLE.assign(year=DAYS.year, month=DAYS.month, sky=["sun", "rain"] * 20), [VALUES]),
        (TABLE.assign(time=np.arange(40) % 20 / 30), HALVES),
        (TABLE.assign(year=range(1981, 2021)).iloc[::-1], [VALUES]),
        (TABLE.set_index(DAYS).iloc[::-1], [VALUES]),
        (TABLE.assign(hour=np.arange(40) % 4, date=DAYS[:10].repeat(4)), [VALUES]),
        (TABLE.assign(clock=["06:00", "18:00"] * 20, date=DAYS[:20].repeat(2)), [VALUES]),
        (TABLE.assign(note=[None] * 38 + ["odd", None]), [VALUES]),
        (TABLE.rename(columns={"a": "Index", "b": "run"}).assign(date=DAYS), [VALUES]),
        (TABLE.assign(frame=range(40), time_min=np.arange(40) % 20), HALVES),
        (TABLE.assign(day=np.arange(40) % 20), HALVES),
        (TABLE.assign(subject=np.arange(40) // 20, trial=np.arange(40) % 20), HALVES),
        (
            TABLE.set_index(
                pd.MultiIndex.from_product([["x", "y"], range(20)], names=["who", "t"])
            ),
            HALVES,
        ),
        (TABLE.assign(trial=np.arange(40) // 10 % 2, time=range(40)), np.split(VALUES, 4)),
        (in_turns(TABLE.assign(year=np.arange(40) % 20, land=np.repeat(["x", "y"], 20))), HALVES),
        ([TABLE.assign(b=np.nan), TABLE], [VALUES * [1, np.nan], VALUES]),
        (TABLE.assign(Trial=np.arange(40) // 20), HALVES),
        (in_turns(TABLE.assign(subject_id=np.arange(40) // 20)), HALVES),
        (in_turns(TABLE.assign(date=[*DAYS[:20]] * 2, town=np.repeat(["x", "y"], 20))), HALVES),
    ],
)
def test_sequences_as_users_hold_them(X, expected):
    pieces = SeriesForm.of(X).pieces(X)
    assert len(pieces) == len(expected)
    for piece, numbers in zip(pieces, expected, strict=True):
        np.testing.assert_array_equal(piece.numbers, numbers)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (TABLE.assign(date=DAYS).sample(frac=1, random_state=0), "'date' does not advance"),
        (TABLE.assign(b=[*map(str, VALUES[1:, 1]), "1.2.3"]), "row index 39, column 'b'"),
        ([VALUES, VALUES[:, :1]], "sequence index 1: Found 1 channels, not 2"),
        ([TABLE, TABLE[["a"]]], "no column 'b'"),
        (VALUES * [1, np.inf], "row index 0, column index 1"),
        ([], "no sequences"),
    ],
)
def test_faults_are_named(X, message):
    with pytest.raises(ValueError, match=message):
        SeriesForm.of(X).pieces(X)


@pytest.mark.parametrize(
    ("names", "styles"),
    [
        (["set-2_walk_old_01.bvh", "set-2_walk_Young_7.bvh"], ["old", "young"]),
        (["x/dose_0.1/a.bvh", "x/dose_1.0/b.bvh"], ["dose_0.1", "dose_1.0"]),
        (["old/a.bvh", "young/b.bvh"], ["old", "young"]),
        (["WalkOld1.bvh.gz", "Walk2.bvh"], ["old", "walk"]),
        (["01_02.bvh", "01_03.bvh"], ["plain", "plain"]),
    ],
)
def test_styles_from_file_names(names, styles):
    assert styles_from(names) == styles


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_row_of_empty_cells_is_no_frame_to_skip_in_silence(tmp_path, name):
    table = TABLE.reindex(range(41)).iloc[[*range(5), 40, *range(5, 40), 40]]
    (table.to_csv if name == "t.csv" else table.to_excel)(tmp_path / name, index=False)
    with pytest.raises(ValueError, match="Line 7 has only empty cells"):
        SeriesForm.of(X := reverie.read(tmp_path / name)).pieces(X)


def test_blends_sum_to_one_and_unknown_styles_are_refused():
    found = schedule(["B", {"a": 3, "b": 1}], ["a", "b"], 2, "frames")
    np.testing.assert_allclose(found, [[0, 1], [0.75, 0.25]])
    with pytest.raises(ValueError, match="no style 'c'; it knows a, b"):
        schedule("c", ["a", "b"], 2, "frames")
