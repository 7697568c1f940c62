"""Caltech silhouettes: settings chosen on validation rows, scores by the pessimistic AIS."""

from reproductions.data import load
from reproductions.record import SEEDS, Record, timed
from reverie import RBM

CANDIDATES = [
    {},
    {"n_components": 1000, "n_iter": 250, "optimizer": "rmsprop", "learning_rate": 0.002},
    {"n_components": 2000, "n_iter": 300, "optimizer": "rmsprop", "learning_rate": 0.0015},
]


def pessimistic(data, seed, settings):
    rbm = RBM(random_state=seed, **settings)
    _, seconds = timed(rbm.fit, data.training, validation=None if settings else data.validation)
    log_z = rbm.log_partition(n_temperatures=4096)
    parts = {"validation": data.validation, "test": data.test}
    higher = max(log_z.forward, log_z.reverse)
    scores = {name: -rbm.free_energy(X).mean() - higher for name, X in parts.items()}
    return {**scores, "disagreement": abs(log_z.forward - log_z.reverse), "seconds": seconds}


if __name__ == "__main__":
    record = Record(__doc__)

    data = load(record.folder, "silhouettes")

    def measure(seed, settings):
        return record.measure(f"silhouettes {seed} {settings}", pessimistic, data, seed, settings)

    trials = [measure(SEEDS[0], settings) for settings in CANDIDATES]
    if None not in trials:
        best = max(range(len(trials)), key=lambda index: trials[index]["validation"])
        rows = [measure(seed, CANDIDATES[best]) for seed in SEEDS]
        if None not in rows:
            print(f"Worst test score {min(row['test'] for row in rows):.2f}")
