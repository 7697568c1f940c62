"""The five real tables, and ways to remove their cells."""

import numpy as np
import pandas as pd

import reverie

FILES = {
    "penguins": "penguins.csv",
    "titanic": "titanic.csv",
    "wine": "winequality-red.csv",
    "mammography": "mammography.csv.gz",
    "adult": "adult-test.csv.gz",
}
SHARE = 0.2


def table(folder, name) -> pd.DataFrame:
    return reverie.read(folder / "tables" / FILES[name]).rename(columns=str)


def numeric(frame) -> list[str]:
    """The columns that are judged as numbers. The others are judged as categories."""
    return [name for name in frame if frame[name].dtype.kind in "if" and frame[name].nunique() > 2]


def at_random(frame, seed):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < SHARE)


def by_another_column(frame, seed):
    """The first whole numeric column stays, and its rank sets the chance of a gap: 0 to 40%."""
    driver = min(numeric(frame), key=lambda name: frame[name].isna().sum())
    ranks = frame[driver].rank(pct=True).fillna(0.5).to_numpy()
    gone = np.random.default_rng(seed).random(frame.shape) < 2 * SHARE * ranks[:, None]
    return frame.mask(gone & (frame.columns != driver))
