"""Settings chosen on validation rows, and scores by the pessimistic direction of AIS."""

from reproductions.data import load
from reproductions.record import SEEDS, Record, timed
from reverie import RBM

SMALL = [{}, {"n_components": 500, "n_iter": 100}]
LARGE = [
    {"n_components": 1000, "n_iter": 250, "optimizer": "rmsprop", "learning_rate": 0.002},
    {"n_components": 2000, "n_iter": 300, "optimizer": "rmsprop", "learning_rate": 0.0015},
]
CANDIDATES = {"baudio": SMALL, "bnetflix": SMALL, "silhouettes": [{}, *LARGE]}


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

    def measure(name, seed, settings):
        data = load(record.folder, name)
        return record.measure(f"{name} {seed} {settings}", pessimistic, data, seed, settings)

    for name, candidates in CANDIDATES.items():
        trials = [measure(name, SEEDS[0], settings) for settings in candidates]
        if None not in trials:
            best = max(range(len(trials)), key=lambda index: trials[index]["validation"])
            rows = [measure(name, seed, candidates[best]) for seed in SEEDS]
            if None not in rows:
                print(f"{name}: worst test score {min(row['test'] for row in rows):.2f}")
