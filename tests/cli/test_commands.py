import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import reverie
from reverie.cli import main

FIT = (
    "fit data.csv -o model.rvr --label kind --seed 0 --n-components 4 --n-iter 100 --batch-size 20"
)


@pytest.fixture(autouse=True)
def table(bits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(bits.astype(int)).add_prefix("c").assign(kind="word")
    table.to_csv("data.csv", index=False)
    assert main([*FIT.split(), "--quiet"]) == 0
    return table


def run(line):
    assert main(line.split()) == 0


def test_the_commands_give_the_estimator_s_results(fitted, bits, table, capsys):
    np.testing.assert_array_equal(reverie.load("model.rvr").components_, fitted.components_)
    table[table.columns[::-1]].to_csv("reversed.csv", index=False)
    run("transform model.rvr reversed.csv -o features.npy")
    np.testing.assert_array_equal(np.load("features.npy"), fitted.transform(bits))
    run("score model.rvr data.csv -o scores.csv")
    assert float(capsys.readouterr().out) == pytest.approx(fitted.score(bits), abs=1e-4)
    np.testing.assert_allclose(
        pd.read_csv("scores.csv")["log_likelihood"], fitted.score_samples(bits)
    )
    run("info model.rvr")
    assert "12 bernoulli" in capsys.readouterr().out


def test_sample(table, capsys):
    run("sample model.rvr -n 3 --seed 1")
    expected = reverie.load("model.rvr").sample(3, random_state=1)
    assert capsys.readouterr().out == expected.to_csv(index=False, lineterminator="\n")
    run("sample model.rvr -n 20 -o samples.png")
    assert imread("samples.png").std() > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv -o m.rvr", "Cannot read absent.csv"),
        (
            "fit data.csv -o m.rvr --visible spin",
            "data.csv: Found 'word' at row index 0, column 'kind'",
        ),
        ("fit data.csv -o m.rvr --column-type kind", "NAME=VALUE"),
        ("predict model.rvr data.csv --column sort", "no column 'sort'"),
        ("contacts model.rvr data.csv", "trained on an alignment"),
        ("fit data.csv -o m.rvr --label sort", "no column named 'sort'"),
        ("fit data.csv -o absent/m.rvr", "folder does not exist"),
        ("fit data.csv -o .", "is a folder"),
        ("fit data.csv -o data.csv", "a data file's name"),
        ("fit data.csv -o m.rvr --n-components 0", "n_components"),
        ("fit data.csv -o m.rvr --method magic", "magic"),
        ("fit data.csv", "--output"),
        ("transform model.rvr data.csv -o data.csv", "an input"),
        ("transform model.rvr data.csv -o features.doc", "must end in"),
        ("score data.csv data.csv", "not a reverie model"),
        ("score model.rvr model.rvr", "Cannot read model.rvr"),
        ("sample model.rvr -n 0", "n_samples"),
        ("info absent.rvr", "absent.rvr"),
    ],
)
def test_a_mistake_is_one_line(line, message, capsys):
    assert main(line.split()) != 0
    output, complaint = capsys.readouterr()
    assert (output, complaint.count("\n")) == ("", 1)
    assert message in complaint


@pytest.mark.parametrize("line", ["--help", "info model.rvr"])
def test_light_commands_do_not_import_jax(line):
    script = f"import sys, reverie.cli as c; assert not c.main({line.split()});"
    script += "assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.slow
def test_demo(tmp_path, capsys):
    run("demo")
    score, independent = (
        float(line.split(": ")[1].split()[0]) for line in capsys.readouterr().out.splitlines()[:2]
    )
    assert score > independent + 7
    assert (tmp_path / "reverie-demo/report.html").read_text().count("<img") == 10
    assert reverie.load("reverie-demo/digits.rvr").sample(2).shape == (2, 8, 8)
