"""Convolutional DBN features under an SVM with a Gaussian kernel: MNIST, and spoken digits."""

import io
import itertools
import tarfile

import numpy as np
from scipy.fft import dct
from scipy.io import wavfile
from scipy.signal import ShortTimeFFT
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from reproductions.data import grey_mnist, mnist_labels
from reproductions.record import SEEDS, Record, timed
from reverie import ConvolutionalDBN

COST = 10
UNSEEN = ("theo", "yweweler")  # the last two by name; the other four served for tuning


def kernel(first, second, gamma):
    out = first @ second.T
    out -= np.square(first).sum(1)[:, None] / 2
    out -= np.square(second).sum(1) / 2
    out *= 2 * gamma
    return np.exp(out, out=out)


def predictions(features, labels, others):
    """Those of ``SVC(C=COST)``, a pair of classes at a time, so that the kernel fits in memory."""
    gamma = np.float32(0.75 / (features[:10_000].var(0).sum()))
    classes = [np.flatnonzero(labels == each) for each in range(labels.max() + 1)]
    within = [kernel(*[features[rows]] * 2, gamma) for rows in classes]
    pairs = list(itertools.combinations(range(len(classes)), 2))
    weights, biases = np.zeros((len(features), len(pairs)), np.float32), np.zeros(len(pairs))
    for at, (a, b) in enumerate(pairs):
        between = kernel(features[classes[a]], features[classes[b]], gamma)
        rows = np.concatenate([classes[a], classes[b]])
        whole = np.block([[within[a], between], [between.T, within[b]]])
        machine = SVC(C=COST, kernel="precomputed").fit(whole, labels[rows] == b)
        weights[rows[machine.support_], at] = machine.dual_coef_[0]
        biases[at] = machine.intercept_[0]
    used = weights.any(1)
    decisions = kernel(others, features[used], gamma) @ weights[used] + biases
    winners = np.array(pairs)[np.arange(len(pairs)), (decisions > 0) * 1]
    return (winners[..., None] == np.arange(len(classes))).sum(1).argmax(1)


def digits(record, held_out, n_regions):
    """With the last 10,000 training images held out, or else with the test images."""
    images, labels = grey_mnist(record.folder, "train"), mnist_labels(record.folder, "train")
    if held_out:
        (images, others), (labels, truth) = (np.split(e, [50_000]) for e in (images, labels))
    else:
        others, truth = grey_mnist(record.folder, "t10k"), mnist_labels(record.folder, "t10k")
    model = ConvolutionalDBN(
        (40, 40),
        filter_size=(12, 6),
        pool_size=2,
        visible="gaussian",
        method="cd",
        sparsity=0.02,
        weight_decay=0.003,
        random_state=0,
    )
    model, seconds = record.model("convolutional", lambda: model.fit(images[:50_000]))
    model.set_params(n_regions=n_regions)
    features, others = (np.sqrt(model.transform(each)) for each in (images, others))
    found, classifying = timed(predictions, features, labels, others)
    return {"error": 100 * (found != truth).mean(), "seconds": seconds, "svm seconds": classifying}


def recordings(folder, n_bands=26):
    """Log mel spectrograms with windows of 20 ms and hops of 10 ms, their digits and speakers."""
    transform = ShortTimeFFT.from_window("hann", 8000, 160, 80)
    edges = 700 * np.expm1(np.linspace(0, np.log1p(4000 / 700), n_bands + 2))
    bands = [np.interp(transform.f, edges[at : at + 3], [0, 1, 0]) for at in range(n_bands)]
    with tarfile.open(folder / "fsdd/recordings.tar.xz") as archive:
        files = {e.name: archive.extractfile(e).read() for e in archive if e.name.endswith(".wav")}
    sounds = (wavfile.read(io.BytesIO(each))[1].astype(float) for each in files.values())
    powers = (np.dot(bands, transform.spectrogram(sound / sound.std())) for sound in sounds)
    digits, speakers, _ = np.array([name.split("/")[-1].split("_") for name in files]).T
    return [np.log(each.T + 1e-6) for each in powers], digits, speakers


def mfcc_averages(spectrograms, n_coefficients):
    return dct([each.mean(0) for each in spectrograms], norm="ortho")[:, :n_coefficients]


def accuracy(features, digits, seen):
    classifier = make_pipeline(StandardScaler(), SVC(C=COST)).fit(features[seen], digits[seen])
    return 100 * classifier.score(features[~seen], digits[~seen])


def speech(folder, seed):
    spectrograms, digits, speakers = recordings(folder)
    seen = ~np.isin(speakers, UNSEEN)
    training = list(itertools.compress(spectrograms, seen))
    model, seconds = timed(ConvolutionalDBN(random_state=seed).fit, training)
    return {
        "accuracy": accuracy(np.sqrt(model.transform(spectrograms)), digits, seen),
        **{f"{n} MFCCs": accuracy(mfcc_averages(spectrograms, n), digits, seen) for n in (13, 26)},
        "seconds": seconds,
    }


if __name__ == "__main__":
    record = Record(__doc__)
    for part in ("validation", "test"):
        for name, n_regions in {"averaged in regions": "auto", "every pooling unit": None}.items():
            record.measure(f"mnist {part}, {name}", digits, record, part != "test", n_regions)
    for seed in SEEDS:
        record.measure(f"speech, seed {seed}", speech, record.folder, seed)
