"""Protein families with every default: mutation effects, and likelihood beside `rbms`."""

import numpy as np
from scipy.stats import spearmanr

import reverie
from reproductions.record import Record, fit_and_score, likelihood, timed
from reverie import RBM

EFFORT = {"n_temperatures": 1024}
TRIAL_SECONDS = 20
PEER_SETTINGS = [
    (100, 0.01, 1),
    (300, 0.5, 1),
    (300, 1.5, 1),
    (300, 4.0, 1),
    (300, 10.0, 1),
    (100, 0.5, 5),
]


def mutants(folder, seed):
    alignment = reverie.read(folder / "dms/BLAT_ECOLX.a2m.gz")
    scan = reverie.read(folder / "dms/BLAT_ECOLX_Ranganathan2015.csv.gz")
    rbm, seconds = timed(RBM(random_state=seed).fit, alignment)
    row = {"seconds": seconds}
    for name, model in {"spearman": rbm, "independent": RBM(1, n_iter=0).fit(alignment)}.items():
        effects = reverie.mutation_effects(model, alignment, scan["mutant"])
        row[name] = spearmanr(effects, scan["2500"], nan_policy="omit").statistic
    return row


def family(folder, name):
    """Training, validation and test parts of the distinct sequences, as 70:10:20."""
    whole = reverie.read(folder / f"proteins/{name}_domain_MSA.fasta.gz")
    distinct = np.random.default_rng(0).permutation(np.unique(whole.codes, True, axis=0)[1])
    test, validation, training = np.split(distinct, np.array([2, 3]) * len(distinct) // 10)
    return whole[training], whole[validation], whole[test]


def covariances(alignment, weights=None):
    """Of each pair of letters at different sites."""
    one_hot = np.eye(len(alignment.letters))[alignment.codes].reshape(len(alignment), -1)
    sites = np.arange(one_hot.shape[1]) // len(alignment.letters)
    return np.cov(one_hot.T, aweights=weights)[sites[:, None] < sites]


def ours(training, test):
    rbm, seconds = timed(RBM(random_state=0).fit, training)
    samples, sampling = timed(rbm.sample, 10_000)
    correlation = np.corrcoef(covariances(samples), covariances(training))[0, 1]
    scores = likelihood(rbm, test, **EFFORT)
    return {**scores, "correlation": correlation, "seconds": seconds, "sampling seconds": sampling}


def peer(training, rows, seconds, settings, effort):
    from benchmarks.peers import fit_rbms_potts

    parameters = fit_rbms_potts(training.codes, len(training.letters), seconds, *settings)
    rbm = RBM.from_parameters(*parameters, "categorical", random_state=0)
    return likelihood(rbm, rows.codes, **effort)


if __name__ == "__main__":
    record = Record(__doc__)
    record.measure("mutants 0", mutants, record.folder, 0)
    for name in ("Kunitz", "WW"):
        training, validation, test = family(record.folder, name)
        mine = record.measure(f"{name} reverie", ours, training, test)
        options = {"max_identity": None, "random_state": 0}
        record.measure(f"{name} unweighted", fit_and_score, training, test, EFFORT, **options)
        trial = training, validation, TRIAL_SECONDS
        trials = [
            record.measure(f"{name} trial {each}", peer, *trial, each, {"n_temperatures": 256})
            for each in PEER_SETTINGS
        ]
        if mine and None not in trials:
            size, rate, sweeps = PEER_SETTINGS[np.argmax([row["score"] for row in trials])]
            # A rate that wins a short trial can wreck a long run, so a third of it runs too.
            for case, share in ((f"{name} rbms", 1), (f"{name} rbms slower", 1 / 3)):
                settings = size, rate * share, sweeps
                record.measure(case, peer, training, test, 3 * mine["seconds"], settings, EFFORT)
