"""Filling a fifth of the cells of five tables, beside missForest; and the cover of intervals."""

import warnings

import jax
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from reproductions.record import Record, timed
from reproductions.tables import FILES, at_random, by_another_column, numeric, table
from reverie import RBM

SEEDS = {"penguins": 3, "titanic": 3, "wine": 3, "mammography": 1, "adult": 1}
N_DRAWS = 39  # the truth then lies between the second least and second greatest 90% of the time


class Forest(BaseEstimator):
    """As in missForest: a classifier for categories, which are the columns of whole numbers, and
    at each split the square root of the number of columns."""

    def fit(self, X, y):
        kind = RandomForestClassifier if (y % 1 == 0).all() else RandomForestRegressor
        self.forest_ = kind(100, max_features="sqrt", n_jobs=-1, random_state=0).fit(X, y)
        return self

    def predict(self, X):
        return self.forest_.predict(X)


def miss_forest(gappy, seed):
    numbers, labels, coded = numeric(gappy), {}, pd.DataFrame()
    for name, cells in gappy.items():
        if name in numbers:
            coded[name] = (cells - cells.mean()) / cells.std()
        else:
            codes, labels[name] = pd.factorize(cells, sort=True)
            coded[name] = np.where(codes < 0, np.nan, codes)
    imputer = IterativeImputer(Forest(), max_iter=5, tol=0, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        filled = imputer.set_output(transform="pandas").fit_transform(coded)
    for name, cells in filled.items():
        if name in numbers:
            filled[name] = cells * gappy[name].std() + gappy[name].mean()
        else:
            filled[name] = labels[name][cells.astype(int)]
    return filled


def ours(gappy, seed):
    jax.clear_caches()
    return RBM(random_state=seed).fit(gappy).impute(gappy)


def errors(whole, gappy, filled) -> pd.Series:
    """For each column, the RMSE over the standard deviation, or the share of wrong categories."""
    found, numbers = {}, numeric(whole)
    for name, truth in whole.items():
        gone = gappy[name].isna() & truth.notna()
        if name in numbers:
            found[name] = np.sqrt(((filled[name] - truth)[gone] ** 2).mean()) / truth.std()
        else:
            found[name] = (filled[name][gone].astype(object) != truth[gone].astype(object)).mean()
    return pd.Series(found)


def race(whole, seed):
    gappy, row = at_random(whole, seed), {}
    for side, method in (("ours", ours), ("forest", miss_forest)):
        filled, row[f"{side} seconds"] = timed(method, gappy, seed)
        row[f"{side} error"] = errors(whole, gappy, filled).mean()
    return row


def coverage(whole, seed):
    """Ties between a cell and its draws are broken at random, or a spike is always covered."""
    gappy, numbers = by_another_column(whole, seed), numeric(whole)
    gone = (gappy[numbers].isna() & whole[numbers].notna()).to_numpy()
    copies = RBM(random_state=seed).fit(gappy).impute(gappy, N_DRAWS)
    draws = np.sort([copy[numbers].to_numpy(float)[gone] for copy in copies], axis=0)
    truth = whole[numbers].to_numpy(float)[gone]
    rank = np.random.default_rng(seed).integers((draws < truth).sum(0), (draws <= truth).sum(0) + 1)
    return {
        "covered": np.mean((rank >= 2) & (rank <= N_DRAWS - 2)),
        "with ties": np.mean((draws[1] <= truth) & (truth <= draws[-2])),
    }


if __name__ == "__main__":
    record = Record(__doc__)
    for name in FILES:
        whole = table(record.folder, name)
        rows = [
            record.measure(f"race {name} {seed}", race, whole, seed) for seed in range(SEEDS[name])
        ]
        if None not in rows:
            print(name, pd.DataFrame(rows).mean(numeric_only=True).round(4).to_dict())
        record.measure(f"coverage {name}", coverage, whole, 0)
