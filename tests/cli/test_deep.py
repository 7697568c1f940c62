"""The commands on deep and supervised models."""

import shlex

import numpy as np
import pandas as pd
import pytest

import reverie
from reverie.cli import main
from tests.oracles import clusters

QUICK = "--hidden-layer-sizes 12,12 --pretrain-iter 15 --batch-size 50 --seed 0 --quiet"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(clusters(rng, 400, 24, share=0.5).astype(int)).add_prefix("q")
    table["kind"] = np.where(np.arange(400) < 200, "<b>", "=1+1")
    table.loc[[3, 300], "kind"] = table.kind[[300, 3]].to_numpy()
    table.to_csv("data.csv", index=False)
    table.drop(columns="kind").to_csv("new.csv", index=False)

    def run(command, status=0):
        assert main(shlex.split(command)) == status
        return capsys.readouterr()

    return run


def test_a_classifier_predicts_scores_and_doubts(run, tmp_path):
    run(
        "fit data.csv -o m.rvr --model dbn-classifier --label Kind --noisy-labels "
        f"--n-iter 40 {QUICK}"
    )
    run("predict m.rvr new.csv -o out.csv")
    found = pd.read_csv("out.csv")
    assert found.shape == (400, 3) and (found.kind[:200] == "<b>").all()
    assert run("score m.rvr data.csv").out == "0.9950\n"
    run("suspects m.rvr data.csv -o wrong.csv")
    assert set(pd.read_csv("wrong.csv").row) == {3, 300}
    run("report m.rvr data.csv -o m.html")
    page = (tmp_path / "m.html").read_text()
    assert "Label noise of kind" in page and "<b>" not in page
    assert "Wrong labels" in run("info m.rvr").out
    assert "--labels FILE" in run("score m.rvr new.csv", 1).err
    assert "has no method sample" in run("sample m.rvr", 1).err
    assert "has no method impute" in run("impute m.rvr new.csv", 1).err


def test_a_regressor_takes_its_targets_from_a_file(run):
    np.save("y.npy", y := 1e6 * (np.arange(400) < 200))
    run(f"fit new.csv -o m.rvr --model DBNRegressor --labels y.npy --n-iter 60 {QUICK}")
    run("predict m.rvr new.csv -o out.npy")
    assert abs(np.load("out.npy") - y).mean() < 1e5
    assert float(run("score m.rvr new.csv --labels y.npy").out) > 0.95


@pytest.mark.parametrize("file", ["shuffled.csv", "bare.txt", "grades.csv"])
def test_labels_are_taken_as_people_type_them(file, run, tmp_path):
    table, first = pd.read_csv("new.csv"), np.arange(400) < 200
    table.insert(0, "id", [f"P{row}" for row in range(400)])
    table.to_csv("named.csv", index=False)
    typed = np.where(first, np.resize(["yes", "yes", "Yes "], 400), "no")
    pd.DataFrame({"id": table.id, "answer": typed})[::-1].to_csv("shuffled.csv", index=False)
    (tmp_path / "bare.txt").write_text("\n".join(np.where(first, "yes", "no")))
    pd.DataFrame({"stage": np.where(first, "2b", "1")}).to_csv("grades.csv", index=False)
    run(f"fit named.csv -o m.rvr --model dbn-classifier --labels {file} --n-iter 20 {QUICK}")
    run("predict m.rvr named.csv -o out.csv")
    found = pd.read_csv("out.csv", dtype=str)
    assert found.shape == (400, 4) and list(found.id) == list(table.id)
    assert set(found.iloc[:200, 1]) == {"2b" if file == "grades.csv" else "yes"}
    assert run(f"score m.rvr named.csv --labels {file}").out == "1.0000\n"


@pytest.mark.parametrize("model", ["dbn", "dbm"])
def test_a_deep_model_transforms_scores_and_reports(model, run, tmp_path):
    run(f"fit data.csv -o m.rvr --model {model} --label kind --n-iter 5 {QUICK}")
    run("transform m.rvr data.csv --layer 0 -o out.csv")
    expected = reverie.load("m.rvr").layer_features(reverie.read("new.csv"), layer=0)
    np.testing.assert_allclose(pd.read_csv("out.csv"), expected, atol=1e-6)
    assert "lower bound" in run("score m.rvr data.csv").err
    run("report m.rvr data.csv -o m.html")
    assert "Layers in use" in (tmp_path / "m.html").read_text()
    assert "has no targets" in run("predict m.rvr new.csv", 1).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model dbn-classifier", "needs either --label COLUMN or --labels FILE"),
        ("--model dbn-regressor --label kind", "data.csv: The target 'kind' has '<b>' at row"),
        ("--model tree", "must be one of rbm, dbn"),
        ("--model dbn --n-components 3", "--n-components"),
        ("--model dbm --hidden-layer-sizes big", "such as 500,250"),
        ("--model hopfield --labels new.csv", "takes no --labels"),
    ],
)
def test_mistakes_are_named(options, message, run):
    assert main(shlex.split(f"fit data.csv -o m.rvr {options}")) != 0
    assert message in run("--version").err
