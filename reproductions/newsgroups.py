"""Perplexity on 20 Newsgroups by document completion, beside LDA on the same counts."""

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer

from reproductions.data import posts
from reproductions.record import Record, timed
from reverie import RBM


def counts(folder):
    """Training counts of 2,000 words, and each test post's words dealt into two halves."""
    words = CountVectorizer(max_features=2000, stop_words="english", token_pattern=r"\b[a-z]{2,}\b")
    training = words.fit_transform(posts(folder, "train")[0])
    test = words.transform(posts(folder, "test")[0])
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
