"""Synthetic Adult rows as training data, and anomalies in the mammography table."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from reproductions.record import SEEDS, Record, timed
from reproductions.tables import table
from reverie import RBM


def boosted_auc(training, test, seed):
    both = pd.concat([training, test])
    both = both.astype(dict.fromkeys(both.select_dtypes("str"), "category"))
    X, y, n = both.iloc[:, :-1], both.iloc[:, -1].cat.codes, len(training)
    classifier = HistGradientBoostingClassifier(random_state=seed).fit(X[:n], y[:n])
    return roc_auc_score(y[n:], classifier.predict_proba(X[n:])[:, 1])


def copies(rows, training):
    """The share of rows that equal a training row."""
    return len(rows.merge(training.drop_duplicates())) / len(rows)


def adult(folder, seed):
    training, test = train_test_split(table(folder, "adult"), test_size=0.25, random_state=seed)
    rbm, seconds = timed(RBM(random_state=seed).fit, training)
    samples, sampling = timed(rbm.sample, len(training))
    sides = {"real": training, "synthetic": samples}
    return {
        **{f"{side} auc": boosted_auc(rows, test, seed) for side, rows in sides.items()},
        "held-out copies": copies(test, training),
        "synthetic copies": copies(samples, training),
        "seconds": seconds,
        "sampling seconds": sampling,
    }


def anomalies(folder, seed):
    """Both sides learn from 60% of the rows, anomalies and all, and rank the others."""
    whole = table(folder, "mammography")
    X, odd = whole.iloc[:, :-1], ~whole.iloc[:, -1].str.contains("-")
    training, test, _, truth = train_test_split(
        X, odd, test_size=0.4, stratify=odd, random_state=seed
    )
    rbm, forest = (
        RBM(random_state=seed).fit(training),
        IsolationForest(random_state=seed).fit(training),
    )
    calibration, ordinary = train_test_split(test[~truth], test_size=0.5, random_state=seed)
    threshold = rbm.anomaly_threshold(calibration, 0.05)
    return {
        "auc": roc_auc_score(truth, rbm.anomaly_scores(test)),
        "forest auc": roc_auc_score(truth, -forest.score_samples(test)),
        "false alarms at 5%": np.mean(rbm.anomaly_scores(ordinary) > threshold),
    }


if __name__ == "__main__":
    record = Record(__doc__)
    for seed in SEEDS:
        record.measure(f"adult {seed}", adult, record.folder, seed)
        record.measure(f"anomalies {seed}", anomalies, record.folder, seed)
