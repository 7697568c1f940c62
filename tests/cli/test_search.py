"""The commands on autoencoders, hashers and indexes."""

import io
import shlex

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from reverie.cli import main
from tests.search_data import stripes, topics


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        assert main(shlex.split(command)) == status
        return capsys.readouterr()

    return run


def table(result):
    return pd.read_csv(io.StringIO(result.out))


@pytest.fixture
def notes(tmp_path, rng):
    for at, (text, topic) in enumerate(zip(*topics(rng, 90), strict=True)):
        (tmp_path / f"notes/<{'qxz'[topic]}>").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"notes/<{'qxz'[topic]}>/{at}.txt").write_text(text)
    (tmp_path / "notes/=empty.txt").touch()


def test_a_folder_of_texts_is_indexed_and_searched(run, notes, tmp_path):
    (tmp_path / "notes/paper.pdf").write_bytes(b"%PDF-1.4")
    (tmp_path / "notes/lost.txt").symlink_to("nowhere")
    told = run("index notes -o notes.rvr --seed 0").err
    assert "paper.pdf" in told and "lost.txt" in told and "91 items" in told
    found = table(run("search notes.rvr 'XAB, xod and the unheard of'"))
    assert len(found) == 10 and found.name.str.startswith("<x>").all()
    assert table(run("search notes.rvr notes/<q>/3.txt --radius 0")).name.tolist() == ["<q>/3.txt"]
    assert "'=empty.txt" in (everything := run("search notes.rvr zab -k 1000")).out
    assert len(table(everything)) == 91
    unknown = run(f"search notes.rvr '{'unheard ' * 100}'")
    assert "no known word" in unknown.err and table(unknown).empty
    assert "no such file" in run("search notes.rvr notes/missing.txt", 1).err
    assert "folder of images" in run("search notes.rvr zab -o sheet.png", 1).err
    assert "Items:          91" in run("info notes.rvr").out
    run("index notes/<z> -o part.rvr --model notes.rvr")
    assert table(run("search part.rvr notes/<z> -k 1")).eval("name == query").all()
    run("report notes.rvr notes -o page.html")
    assert "Distances" in (tmp_path / "page.html").read_text()


def test_a_folder_of_images_is_indexed_and_searched(run, rng, tmp_path):
    (tmp_path / "photos").mkdir()
    for at, (pixels, way) in enumerate(zip(*stripes(rng, 121), strict=True)):
        mode, suffix = [("RGBA", "png"), ("CMYK", "JPG"), ("P", "gif"), ("L", "tif")][at % 4]
        Image.fromarray(pixels).convert(mode).save(f"photos/{way}-{at}.{suffix}")
    (tmp_path / "photos/0-120.png").rename("query.png")
    (tmp_path / "photos/cut.png").write_bytes((tmp_path / "query.png").read_bytes()[:200])
    assert "cut.png does not open" in run("index photos -o photos.rvr --seed 0").err
    assert table(run("search photos.rvr query.png")).name.str.startswith("0-").all()
    assert not run("search photos.rvr query.png -k 12 -o sheet.png").err
    assert Image.open("sheet.png").size == (1520, 336)
    run("report photos.rvr photos -o page.html")
    assert "<h2>Reconstructions" in (tmp_path / "page.html").read_text()
    assert "indexed image" in run("search photos.rvr query.png -o photos/0-0.png", 1).err
    (tmp_path / "photos").rename("moved")
    assert "grey square" in run("search photos.rvr query.png -k 1 -o sheet.png").err
    assert not run("search photos.rvr query.png -o sheet.png --folder moved").err
    assert "no such file" in run("search photos.rvr 'some words'", 1).err
    assert "is an input" in run("search photos.rvr query.png -o query.png", 1).err


@pytest.mark.slow
def test_an_autoencoder_maps_texts(run, notes, tmp_path):
    run("fit notes -o m.rvr --model deep-autoencoder --hidden-layer-sizes 24,2 --seed 0")
    codes = table(run("transform m.rvr notes")).set_index("Unnamed: 0").iloc[:90]
    within = codes.groupby(codes.index.str[1]).var().mean().sum()
    assert codes.shape == (90, 2) and within < 0.2 * codes.var().sum()
    assert float(run("score m.rvr notes").out) < np.log(60)
    run("report m.rvr notes -o page.html")
    assert "<h2>Map" in (tmp_path / "page.html").read_text()


def test_a_table_is_reconstructed_and_mapped_by_a_label(run, rng, tmp_path):
    frame = pd.DataFrame(rng.laplace(size=(200, 5)), columns=list("abcde"))
    frame.insert(0, "id", [f"row{at}" for at in range(200)])
    frame.assign(kind=np.resize(["$x^$", "_y", None], 200)).to_csv("data.csv", index=False)
    run("fit data.csv -o m.rvr --model sparse-autoencoder --label kind")
    pd.testing.assert_frame_equal(table(run("reconstruct m.rvr data.csv"))[["id"]], frame[["id"]])
    np.testing.assert_array_less(
        0.95, table(run("reconstruct m.rvr data.csv")).corrwith(frame, numeric_only=True)
    )
    run("report m.rvr data.csv --label Kind -o page.html")
    assert "<h2>Map" in (tmp_path / "page.html").read_text()
