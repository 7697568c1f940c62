"""The share of a test item's 100 nearest training items that have its class.

No label is used in training. The training items are shuffled, so that ties say nothing of a class.
"""

import faiss
import numpy as np
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from reproductions.data import cifar, posts
from reproductions.record import SEEDS, Record
from reverie import DeepAutoencoder, SemanticHasher

CLASSIC = {"method": "autoencoder", "random_state": 0}
CLASSIC_POSTS = CLASSIC | {"hidden_layer_sizes": (500, 500), "n_iter": 40}
CLASSIC_IMAGES = CLASSIC | {
    "n_bits": 256,
    "hidden_layer_sizes": (1024,),
    "pretrain_iter": 3,
    "n_iter": 8,
}


def shuffled(items, labels):
    order = np.random.default_rng(0).permutation(len(labels))
    return items[order] if hasattr(items, "shape") else [items[at] for at in order], labels[order]


class Task:
    def __init__(self, training, test):
        (self.training, self._known), (self.test, self._wanted) = shuffled(*training), test

    def precision(self, represent):
        """By the Euclidean distance between what a function makes of items; for bits, Hamming's."""
        known, queries = (np.float32(represent(each)) for each in (self.training, self.test))
        nearest = faiss.knn(queries, known, 100)[1]
        return float((self._known[nearest] == self._wanted[:, None]).mean())

    def itq(self, represent, n_bits):
        known = np.float32(represent(self.training))
        rotation = faiss.ITQTransform(known.shape[1], n_bits, True)
        rotation.train(known)
        return self.precision(lambda items: rotation.apply(np.float32(represent(items))) > 0)


def hasher(record, task, name, **settings):
    return record.model(name, lambda: SemanticHasher(**settings).fit(task.training))


def hashed(record, task, name, **settings):
    model, seconds = hasher(record, task, name, **settings)
    features = task.precision(lambda items: normalize(model.features(items)))
    return {"codes": task.precision(model.transform), "features": features, "seconds": seconds}


def lsa(task, n_dimensions, **options):
    words = TfidfVectorizer(stop_words="english", sublinear_tf=True, **options)
    axes = TruncatedSVD(n_dimensions, random_state=0).fit(words.fit_transform(task.training))
    return lambda texts: normalize(axes.transform(words.transform(texts)))


def ten_dimensions(record, task):
    """By cosines. The baselines get the autoencoder's words, and LSA also ten times as many."""
    fit = DeepAutoencoder((500, 250, 125, 10), random_state=0).fit
    model, seconds = record.model("posts-10", lambda: fit(task.training))

    def logs(texts):
        return np.log1p(model._rows(texts)[:], dtype=np.float32)

    axes = PCA(10, random_state=0).fit(logs(task.training))
    return {
        "ours": task.precision(lambda texts: normalize(model.transform(texts))),
        "LSA": task.precision(lsa(task, 10, vocabulary=model.feature_names_in_)),
        "LSA of 20,000 words": task.precision(lsa(task, 10, max_features=20_000)),
        "PCA of log(1 + count)": task.precision(lambda e: normalize(axes.transform(logs(e)))),
        "seconds": seconds,
    }


def pixels(images):
    return images.reshape(len(images), -1)


if __name__ == "__main__":
    record = Record(__doc__)
    task = Task(posts(record.folder, "train"), posts(record.folder, "test"))
    for seed in SEEDS:
        record.measure(f"posts, {seed}", hashed, record, task, f"posts-{seed}", random_state=seed)
    record.measure(
        "posts, ITQ", lambda: {"codes": task.itq(lsa(task, 32, max_features=20_000), 32)}
    )
    record.measure("classic, posts", hashed, record, task, "posts-classic", **CLASSIC_POSTS)
    record.measure("ten dimensions", ten_dimensions, record, task)
    task = Task(cifar(record.folder, "data"), cifar(record.folder, "test"))
    record.measure("cifar", hashed, record, task, "cifar", n_bits=256, random_state=0)
    record.measure("classic, cifar", hashed, record, task, "cifar-classic", **CLASSIC_IMAGES)
    record.measure("cifar, ITQ", lambda: {"codes": task.itq(pixels, 256)})
    record.measure("cifar, pixels", lambda: {"pixels": task.precision(pixels)})
