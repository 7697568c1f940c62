"""Perplexity on 20 Newsgroups by document completion, beside LDA on the same counts."""

import tarfile

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer

from reproductions.record import Record, timed
from reverie import RBM


def posts(folder):
    parts = {"train": [], "test": []}
    with tarfile.open(folder / "20newsgroups/20news-bydate.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            text = archive.extractfile(member).read().decode("latin-1")
            parts["train" if "bydate-train" in member.name else "test"].append(text)
    return parts


def counts(folder):
    """Training counts of 2,000 words, and each test post's words dealt into two halves."""
    words = CountVectorizer(max_features=2000, stop_words="english", token_pattern=r"\b[a-z]{2,}\b")
    parts = posts(folder)
    training, test = words.fit_transform(parts["train"]), words.transform(parts["test"])
    seen = test.copy()
    seen.data = np.random.default_rng(0).binomial(test.data, 0.5)
    return training, seen, test - seen


def lda_perplexity(lda, seen, unseen):
    shares = lda.transform(seen) @ (lda.components_ / lda.components_.sum(1, keepdims=True))
    return np.exp(-unseen.multiply(np.log(shares)).sum() / unseen.sum())


def lda(training, seen, unseen, **settings):
    peer = LatentDirichletAllocation(50, random_state=0, **settings)
    _, seconds = timed(peer.fit, training)
    return {"perplexity": lda_perplexity(peer, seen, unseen), "seconds": seconds}


def ours(training, seen, unseen):
    rbm, seconds = timed(RBM(random_state=0).fit, training)
    return {"perplexity": rbm.perplexity(seen, unseen), "seconds": seconds}


if __name__ == "__main__":
    record = Record(__doc__)
    data = counts(record.folder)
    record.measure("reverie", ours, *data)
    record.measure("lda defaults", lda, *data)
    record.measure("lda tuned", lda, *data, max_iter=40, doc_topic_prior=0.1)
