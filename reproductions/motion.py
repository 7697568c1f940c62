"""Walks in seven styles: long runs, forecasts and gaps; and BVH files through features and back."""

import tarfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import welch
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import reverie
from reproductions.record import SEEDS, Record

ORDER, AHEAD = 6, 10


@cache
def clips(folder, name):
    with tarfile.open(folder / f"mocap/{name}.tar.xz") as archive, TemporaryDirectory() as into:
        archive.extractall(into, filter="data")
        return reverie.read(into)


def walks(record, test):
    """Every fifth clip is for the test."""
    found = [
        e
        for at, e in enumerate(clips(record.folder, "bandai_namco_2_walks"))
        if (at % 5 == 0) == test
    ]
    return found, np.array([Path(each.name).name.split("_")[2] for each in found])


def fitted(record, seed):
    model = reverie.FactoredConditionalRBM(600, n_factors=200, order=ORDER, random_state=seed)
    return record.model(f"walks-{seed}", lambda: model.fit(*walks(record, False)))


def gait(motions):
    """Speed, steps a second, and the stride in each five seconds, all from joint positions."""
    names = [joint.name for joint in motions[0].joints]
    speeds, powers, strides = [], [], []
    for motion in motions:
        hips, left, right = (
            motion.positions()[:, names.index(e), ::2] for e in ("Hips", "Foot_L", "Foot_R")
        )
        ahead = hips[30:] - hips[:-30]
        speeds.extend(length := np.linalg.norm(ahead, axis=1))
        apart = ((left - right)[15:-15] * ahead).sum(1) / length
        powers.append(welch(apart, motion.frame_rate, nperseg=150, nfft=4096))
        strides.extend(sliding_window_view(apart, 150)[::50].std(1))
    cycles = powers[0][0][np.sum([power for _, power in powers], axis=0).argmax()]
    return np.mean(speeds), 2 * cycles, np.array(strides)


def described(channels):
    """Each second of them, by its means and deviations."""
    windows = sliding_window_view(channels, 30, axis=0)[::15]
    return np.hstack([windows.mean(2), windows.std(2)])


def long_runs(record, seed, tether=None):
    """The worst of the seven styles, in 3,000 frames of each."""
    (model, seconds), (real, styles) = fitted(record, seed), walks(record, False)
    windows = [described(model.features_.encode(each)) for each in real]
    judge = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    judge.fit(np.vstack(windows), styles.repeat(list(map(len, windows))))
    rows = []
    for style in model.styles_:
        walk = model.generate(None, 3000, style=style, tether=tether, random_state=seed)
        ours, theirs = (
            gait([walk]),
            gait([e for e, own in zip(real, styles, strict=True) if own == style]),
        )
        named = (judge.predict(described(model.features_.encode(walk))) == style).mean()
        strides = ours[2] / np.median(theirs[2])
        rows.append(
            [named, *abs(np.divide(ours[:2], theirs[:2]) - 1), strides.min(), strides.max()]
        )
    low, high = np.min(rows, axis=0), np.max(rows, axis=0)
    worst = {"named": low[0], "speed": high[1], "step rate": high[2]}
    return worst | {"least stride": low[3], "greatest stride": high[4], "seconds": seconds}


def windows_of(sequences, length, step=1):
    return np.vstack([sliding_window_view(e, (length, e.shape[1]))[::step, 0] for e in sequences])


def ridge_errors(training, windows):
    """Ten frames ahead, for each of several ridges."""
    known, errors = windows_of(training, ORDER + 1), []
    for alpha in np.logspace(-2, 3, 6):
        ridge = Ridge(alpha).fit(known[:, :-1].reshape(len(known), -1), known[:, -1])
        history = windows[:, :ORDER]
        for _ in range(AHEAD):
            history = np.hstack(
                [history[:, 1:], ridge.predict(history.reshape(len(history), -1))[:, None]]
            )
        errors.append(np.square(history[:, -1] - windows[:, -1]).mean(1))
    return np.array(errors)


def forecasts(record, seed):
    """Squared error of standardised channels. The peer gets its best ridge on the test clips."""
    model = fitted(record, seed)[0]
    (training, known), (test, styles) = walks(record, False), walks(record, True)
    training, test = ([model.features_.encode(e) for e in part] for part in (training, test))
    scale, errors, covered, by_style = np.vstack(training).std(0), [], [], []
    for style in model.styles_:
        windows = windows_of(
            [test[at] for at in np.flatnonzero(styles == style)], ORDER + AHEAD, 16
        )
        own = [training[at] / scale for at in np.flatnonzero(known == style)]
        by_style.append(ridge_errors(own, windows / scale))
        for window in windows:
            mean, lower, upper = model.forecast(window[:ORDER], AHEAD, style=style)
            errors.append(np.square((mean[-1] - window[-1]) / scale).mean())
            covered.append(((lower <= window[ORDER:]) & (window[ORDER:] <= upper)).mean(1))
    pooled = ridge_errors(
        [e / scale for e in training], windows_of(test, ORDER + AHEAD, 16) / scale
    )
    return {
        "error": np.mean(errors),
        "ridge": pooled.mean(1).min(),
        "ridge for each style": np.hstack(by_style).mean(1).min(),
        "covered, 1 ahead": np.mean(covered, axis=0)[0],
        "covered, 10 ahead": np.mean(covered, axis=0)[-1],
    }


def gaps(record, seed):
    """Squared error of standardised channels, when the left leg is hidden for two seconds."""
    model, (test, styles) = fitted(record, seed)[0], walks(record, True)
    test = np.array([model.features_.encode(each)[:180] for each in test])
    hidden = np.zeros(test.shape, bool)
    hidden[:, 60:120] = [
        name.startswith(("UpperLeg_L", "LowerLeg_L", "Foot_L")) for name in model.channels_
    ]
    training = [model.features_.encode(each) for each in walks(record, False)[0]]
    linear, broken = reverie.ConditionalRBM(n_iter=0).fit(training), np.where(hidden, np.nan, test)
    filled = {"error": model.impute(broken, styles), "autoregression": linear.impute(broken)}
    return {
        n: np.square((e - test) / np.vstack(training).std(0))[hidden].mean()
        for n, e in filled.items()
    }


def round_trips(record):
    """The worst error of a joint's position, as a share of the skeleton's height."""
    errors = []
    for clip in clips(record.folder, "bvh_variants"):
        features = reverie.MotionFeatures.of(clip, clip.frame_rate)
        with TemporaryDirectory() as folder:
            reverie.write(
                path := Path(folder, "back.bvh"), features.decode(features.encode(clip), clip)
            )
            misses = reverie.read(path).positions() - clip.positions()
        errors.append(np.linalg.norm(misses, axis=2).max() / features.height)
    return {"files": len(errors), "worst": max(errors)}


if __name__ == "__main__":
    record = Record(__doc__)
    record.measure("round trips", round_trips, record)
    for seed in SEEDS:
        record.measure(f"long runs, seed {seed}", long_runs, record, seed)
        record.measure(f"forecasts, seed {seed}", forecasts, record, seed)
    record.measure("long runs, no tether", long_runs, record, 0, False)
    record.measure("gaps", gaps, record, 0)
