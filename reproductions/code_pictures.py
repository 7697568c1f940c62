"""Pictures of codes: a map of 20 Newsgroups, and CIFAR-10 rebuilt and searched from 256 bits."""

from pathlib import Path

import faiss
import numpy as np
from matplotlib.figure import Figure
from sklearn.preprocessing import normalize

import reverie
from reproductions.data import cifar, posts
from reproductions.record import Record
from reproductions.retrieval import CLASSIC_IMAGES, Task, hasher, pixels

FOLDER = Path(__file__).parents[1] / "docs/pictures"


def saved(figure, name):
    figure.savefig(FOLDER / name, dpi=85)
    return {"path": name}


def post_map(record):
    model = reverie.DeepAutoencoder((500, 250, 125, 2), n_iter=40, random_state=0)
    model = record.model("posts-map", lambda: model.fit(posts(record.folder, "train")[0]))[0]
    figure = Figure((12, 5), layout="constrained")
    reverie.plot.code_map(model, *posts(record.folder, "test"), figure.subplots())
    return saved(figure, "map.png")


def images(record):
    task = Task(cifar(record.folder, "data"), cifar(record.folder, "test"))
    model, queries = hasher(record, task, "cifar", n_bits=256, random_state=0)[0], task.test[:4]
    models = {
        "default": model,
        "classic": hasher(record, task, "cifar-classic", **CLASSIC_IMAGES)[0],
    }
    ways = {
        "By code": model.transform,
        "By real-valued features": lambda images: normalize(model.features(images)),
        "By pixels": pixels,
    }
    figure = Figure((12, 7.4), layout="constrained")
    axes = figure.subplot_mosaic(
        [list(ways), *([name] * 3 for name in models)], height_ratios=(1.2, 1, 1)
    )
    for title, represent in ways.items():
        found = faiss.knn(*(np.float32(represent(e)) for e in (queries, task.training)), 5)[1]
        rows = np.concatenate([queries[:, None], task.training[found]], axis=1)
        axes[title].imshow(np.vstack([np.hstack(row) for row in rows]))
        axes[title].axvline(31.5, color="white", linewidth=4)
        axes[title].set_title(title)
        axes[title].set_axis_off()
    for name, each in models.items():
        reverie.plot.reconstructions(each, task.test, axes[name], most=12)
        axes[name].set_title(f"Test images, above what 256 bits give back: the {name} method")
    return saved(figure, "search.png")


if __name__ == "__main__":
    record = Record(__doc__)
    record.measure("images", images, record)
    record.measure("map", post_map, record)
