"""From a user's file to answers in that file's own terms."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib.image import imread

import reverie
from reverie.cli import main
from tests.oracles import family, patients

QUICK = "--seed 0 --n-components 16 --n-iter 20 --batch-size 100"
SCRIPT = "=1+1<script>"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    assert main(line.split()) == 0


@pytest.mark.slow
def test_a_table_from_a_spreadsheet_in_another_locale(rng, capsys):
    whole = patients(np.random.default_rng(0), 800).replace({"east": SCRIPT})
    gappy = whole.mask(
        (np.random.default_rng(1).random(whole.shape) < 0.15) & (whole.columns != "id")
    )
    text = "Ward survey\r\n\r\n" + gappy.to_csv(
        sep=";", decimal=",", index=False, lineterminator="\r\n"
    )
    Path("data.csv").write_bytes(text.encode())
    run(f"fit data.csv -o m.rvr {QUICK} --column-type grade=low<middle<high")
    run("info m.rvr")
    assert "id (identifier); note (text); day (date)" in capsys.readouterr().out

    run("impute m.rvr data.csv -o filled.csv")
    before, after = (
        [line.split(";") for line in each.split("\r\n")]
        for each in (text, Path("filled.csv").read_bytes().decode())
    )
    for old, new in zip(before[:-1], after[:-1], strict=True):
        assert all(a in ("", b) for a, b in zip(old, new, strict=True))
    assert all(all(line[:8]) for line in after[2:-1])
    run("impute m.rvr data.csv -o draw.csv.gz --n-draws 2 --seed 0")
    assert not reverie.read("draw-1.csv.gz").equals(reverie.read("draw-2.csv.gz"))

    run("predict m.rvr data.csv --column sex -o sex.csv")
    predicted = pd.read_csv("sex.csv")
    assert list(predicted) == ["id", "sex", "p(F)", "p(M)"]
    assert (predicted["sex"].to_numpy() == whole["sex"]).mean() > 0.8
    reverie.write("ordinary.parquet", patients(rng, 100).replace({"east": SCRIPT}))
    run("score m.rvr data.csv -o scores.csv --ordinary ordinary.parquet --false-alarm-rate 0.1")
    assert pd.read_csv("scores.csv")["anomaly"].mean() == pytest.approx(0.1, abs=0.08)

    run(f"sample m.rvr -n 5 -o new.xlsx --given ward={SCRIPT} --given smokes=true --given visits=2")
    ward, _, visits, _, smokes = openpyxl.load_workbook("new.xlsx").active[2][3:8]
    assert (ward.value, ward.data_type, visits.value, smokes.value) == (SCRIPT, "s", 2, True)
    run("report m.rvr data.csv")
    page = Path("report.html").read_text()
    assert "=1+1&lt;script&gt;" in page
    assert "<script>" not in page


def test_an_alignment(capsys):
    alignment = family(np.random.default_rng(0), 1000)
    reverie.write("family.fasta", alignment)
    run(
        "fit family.fasta -o m.rvr --seed 0 --n-components 8 --hidden drelu --l1-squared 0.02 "
        "--n-iter 60 --batch-size 100"
    )
    run("contacts m.rvr family.fasta -o contacts.csv")
    assert sorted(pd.read_csv("contacts.csv")["first"][:2]) == [11, 13]
    Path("scan.csv").write_text(f"Mutant,fitness\n{alignment[0][1]}12{alignment[0][1]},0.5\n")
    run("mutations m.rvr family.fasta --mutants scan.csv")
    assert capsys.readouterr().out.splitlines()[1].endswith(",0.5,0.0")
    run("sample m.rvr -n 4 -o new.fasta --given 12=T --temperature 0.8")
    assert [sequence[1] for sequence in reverie.read("new.fasta")] == ["T"] * 4
    run("transform m.rvr family.fasta -o features.csv")
    assert list(reverie.read("features.csv").index) == alignment.names
    run("logos m.rvr -n 2")
    assert imread("logos.png").std() > 0.05


def test_a_folder_of_texts(rng, capsys):
    Path("texts").mkdir()
    themes = np.array([["cat", "dog", "pet"], ["sun", "rain", "wind"]])
    for number in range(60):
        Path(f"texts/{number}.txt").write_text(" ".join(rng.choice(themes[number % 2], 12)))
    run("fit texts -o m.rvr --n-components 4 --seed 0")
    run("score m.rvr texts --perplexity")
    assert float(capsys.readouterr().out) < 3.6
    run("sample m.rvr -n 2 --length 5 -o new.csv")
    assert [len(text.split()) for text in pd.read_csv("new.csv")["text"]] == [5, 5]
    run("report m.rvr texts")
    assert "Perplexity" in Path("report.html").read_text()
