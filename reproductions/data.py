"""The public data sets, each as training, validation and test rows."""

import functools
import lzma
import tarfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.io

import reverie


class Data(NamedTuple):
    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def grey_mnist(folder: Path, part: str) -> np.ndarray:
    return reverie.read(folder / "mnist" / f"{part}-images-idx3-ubyte.gz").reshape(-1, 784)


def mnist_labels(folder: Path, part: str) -> np.ndarray:
    return reverie.read(folder / "mnist" / f"{part}-labels-idx1-ubyte.gz").astype(int)


def cifar(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """The images and labels of CIFAR-10's "data" or "test" batches."""
    files = sorted((folder / "cifar10").glob(f"{part}_batch*.bin"))
    records = np.concatenate([np.fromfile(each, np.uint8).reshape(-1, 3073) for each in files])
    return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1).copy(), records[:, 0]


def posts(folder: Path, part: str) -> tuple[list[str], np.ndarray]:
    """The "train" or "test" posts of 20 Newsgroups, with their headers, and their groups."""
    with tarfile.open(folder / "20newsgroups/20news-bydate.tar.xz") as archive:
        found = [
            (archive.extractfile(each).read().decode("latin-1"), each.name.split("/")[-2])
            for each in archive
            if each.isfile() and f"bydate-{part}" in each.name
        ]
    return [text for text, _ in found], np.array([group for _, group in found])


@functools.cache
def sampled_mnist(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The 60,000 training and 10,000 test images, with each pixel sampled once."""
    rng = np.random.default_rng(0)
    images = (grey_mnist(folder, part) for part in ("train", "t10k"))
    training, test = (255 * rng.random(each.shape, np.float32) < each for each in images)
    return training.astype(np.float32), test.astype(np.float32)


@functools.cache
def load(folder: Path, name: str) -> Data:
    """One of mnist, genomes, silhouettes, planted, blobs, and the sets in ``binary_density``."""
    if name in ("planted", "blobs"):  # two clusters, of which the first fifth of the rows are one
        rng, rare = np.random.default_rng(0), np.arange(2000) < 400
        if name == "blobs":  # 15 standard deviations apart
            return Data(*rng.normal(size=(3, 2000, 2)) + rare[:, None] * 15 / np.sqrt(2))
        patterns = rng.random((2, 200)) < 0.5
        return Data(*1.0 * (patterns[rare * 1] ^ (rng.random((3, 2000, 200)) < 0.05)))
    if name == "mnist":
        training, test = sampled_mnist(folder)
        return Data(training[:55_000], training[55_000:], test)
    if name == "genomes":  # 1,750, 250 and 504 people, whose two haplotypes are adjacent
        with lzma.open(folder / "genomes/805_SNP_1000G_real.hapt.xz", "rt") as lines:
            people = np.array([line.split()[2:] for line in lines], np.uint8).reshape(-1, 2, 805)
        return Data(
            *np.split(np.random.default_rng(0).permutation(people).reshape(-1, 805), [3500, 4000])
        )
    if name == "silhouettes":
        parts = scipy.io.loadmat(
            folder / "caltech101_silhouettes/caltech101_silhouettes_28_split1.mat"
        )
        return Data(*(np.ascontiguousarray(parts[f"{p}_data"]) for p in ("train", "val", "test")))
    with np.load(folder / "binary_density" / f"{name}.npz") as parts:
        return Data(parts["train"], parts["valid"], parts["test"])
