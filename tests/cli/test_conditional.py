import shlex

import numpy as np
import pandas as pd
import pytest

import reverie
from reverie.cli import main
from tests.walkers import bvh, walk, write_walks


def run(command):
    return main(shlex.split(command))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conditional")
    walks = write_walks(folder / "walks")
    assert (
        run(f"fit {walks} -o {folder}/w.rvr --n-components 12 --order 3 --n-iter 40 --seed 0") == 0
    )
    return folder


@pytest.fixture(autouse=True)
def _there(folder, monkeypatch):
    monkeypatch.chdir(folder)


def gait(motion):
    """Its speed, the period of its leg's swing, and the swing's deviation."""
    swing, places = motion.values[:, 8], motion.positions()[:, 0, ::2]
    period = 4096 / abs(np.fft.rfft(swing - swing.mean(), 4096)).argmax()
    return np.linalg.norm(places[10:] - places[:-10], axis=1).mean() / 10, period, swing.std()


def test_a_folder_of_clips_gives_new_walks_that_switch_and_blend():
    assert run("sample w.rvr --style Slow --style brisk --style slow+brisk -n 3000 -o n.bvh") == 0
    slow, brisk, blend = (
        gait(reverie.read("n.bvh")[at + 500 : at + 1000]) for at in (0, 1000, 2000)
    )
    np.testing.assert_allclose([slow, brisk], [[2, 24, 21], [5, 14, 21]], rtol=0.15)
    assert 2.5 < blend[0] < 4.5 and 15 < blend[1] < 23


def test_a_clip_is_continued_in_its_own_place_and_style(capsys):
    assert run("sample w.rvr --initial walks/walk_brisk_00.bvh -n 100 -o n.bvh") == 0
    old, new = reverie.read("walks/walk_brisk_00.bvh"), reverie.read("n.bvh")
    assert len(new) == 100
    np.testing.assert_allclose(new.positions()[0, 0] - old.positions()[-1, 0], [0, 0, 5], atol=2)
    assert gait(new)[1] == pytest.approx(14, rel=0.1)
    assert run("score w.rvr walks -o s.csv") == 0
    scores = pd.read_csv("s.csv")
    assert (len(scores), *scores.iloc[0, :2]) == (6 * 147, "walk_brisk_00.bvh", 3)
    assert float(capsys.readouterr().out) == pytest.approx(scores.log_likelihood.mean(), abs=1e-3)


def test_pictures(folder):
    assert run("sample w.rvr -n 30 -o w.csv") == run("sample w.rvr --initial w.csv -o w.gif") == 0
    assert run("sample w.rvr -n 20 -o w.gif") == run("report w.rvr walks") == 0
    assert (folder / "w.gif").read_bytes().startswith(b"GIF")
    page = (folder / "report.html").read_text()
    assert all(word in page for word in ("Poses", "Forecast", "Log-likelihood", "brisk, slow"))


@pytest.mark.parametrize(
    "text",
    [
        "style;file\n"
        + "".join(f"{'AB'[n % 2]};walk_{['brisk', 'slow'][n % 2]}_0{n}\n" for n in range(6)),
        "file,who,Style\n"
        + "".join(
            f"walks/walk_{['brisk', 'slow'][n % 2]}_0{n}.bvh,x,{'AB'[n % 2]}\n" for n in range(6)
        ),
        "A\nA\nA\nB\nB\nB\n",
        "gait\nA\nA\nA\nB\nB\nB\n",
    ],
)
def test_styles_from_a_file(folder, text):
    (folder / "styles.csv").write_text(text)
    assert run("fit walks --labels styles.csv -o s.rvr --n-components 12 --order 3 --n-iter 0") == 0
    model = reverie.load("s.rvr")
    assert model.styles_ == ["A", "B"]
    assert gait(model.sample(200, style="A"))[0] > gait(model.sample(200, style="B"))[0]


def test_a_table_is_forecast_and_filled(folder):
    wave = np.sin(np.arange(200) / 3) + np.random.default_rng(0).normal(0, 0.01, 200)
    table = pd.DataFrame({"date": pd.date_range("2020", periods=200), "level": wave})
    table.assign(level=table.level.mask(table.index == 9)).to_csv("t.csv", index=False, sep=";")
    assert run("fit t.csv --model crbm -o t.rvr --n-components 8 --order 2 --n-iter 0") == 0
    assert run("forecast t.rvr t.csv -n 3 -o f.csv") == run("impute t.rvr t.csv -o i.csv") == 0
    found = pd.read_csv("f.csv")
    assert list(found) == ["ahead", "level", "level_lower", "level_upper"]
    np.testing.assert_allclose(found.level, np.sin(np.arange(200, 203) / 3), atol=0.1)
    np.testing.assert_allclose(reverie.read("i.csv").level, wave, atol=0.05)
    assert run("transform t.rvr t.csv -o h.npy") == 0
    assert np.load("h.npy").shape == (198, 8)


def test_pairs(folder, capsys):
    before, after, _ = reverie.shifted_dots(200, 6, 1, random_state=0)
    np.save("a.npy", before), np.save("b.npy", after)
    assert (
        run("fit a.npy --after b.npy --model gated-rbm -o g.rvr --n-iter 2 --n-components 4") == 0
    )
    assert run("transform g.rvr a.npy --after b.npy -o h.npy") == 0
    assert (
        run("analogy g.rvr a.npy b.npy b.npy -o c.npy")
        == run("score g.rvr a.npy --after b.npy")
        == 0
    )
    model = reverie.load("g.rvr")
    np.testing.assert_array_equal(np.load("h.npy"), model.transform(before, after))
    np.testing.assert_array_equal(np.load("c.npy"), model.analogy(before, after, after))
    assert float(capsys.readouterr().out) == pytest.approx(model.score(before, after), abs=1e-3)
    assert (
        run("report g.rvr a.npy --after b.npy") == run("sample g.rvr --initial a.npy -o s.png") == 0
    )
    assert "Flow in pair 1" in (folder / "report.html").read_text()
    assert run("transform g.rvr a.npy") == 1
    assert "--after" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sample w.rvr --style old -o x.bvh", "no style 'old'; it knows brisk, slow"),
        ("sample w.rvr --style slow=x", "--style takes a blend"),
        ("sample w.rvr --temperature 2", "takes no --temperature"),
        ("fit walks --model rbm -o x.rvr", "needs a crbm"),
        ("sample w.rvr --initial cut -o cut/a.bvh", "it is an input"),
        ("fit cut -o x.rvr", "cut/b.bvh: line"),
        ("fit cut/a.bvh -o x.rvr", "5 frames in a.bvh, but a model of order 6"),
    ],
)
def test_mistakes_get_one_line(folder, capsys, command, message):
    (folder / "cut").mkdir(exist_ok=True)
    (folder / "cut/a.bvh").write_text(bvh(walk(5)))
    (folder / "cut/b.bvh").write_text(bvh(walk())[:-50])
    assert run(command) == 1
    assert message in (error := capsys.readouterr().err) and error.count("\n") == 1
