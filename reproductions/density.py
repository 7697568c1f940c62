"""Ten binary density benchmarks with every default, beside the best published test likelihoods."""

import statistics

from reproductions.data import load
from reproductions.record import SEEDS, Record, fit_and_score

RECORDS = {
    "nltcs": -5.99,  # VAE; Peharz et al. 2019
    "plants": -11.99,  # XCNet; Di Mauro et al. 2021
    "baudio": -38.67,  # VAE; Peharz et al. 2019
    "jester": -51.54,  # VAE; Peharz et al. 2019
    "bnetflix": -54.73,  # VAE; Peharz et al. 2019
    "accidents": -26.32,  # WinMine; Rooshenas and Lowd 2014
    "mushrooms": -9.55,  # DARN; Gregor et al. 2014
    "pumsb_star": -21.72,  # WinMine; Rooshenas and Lowd 2014
    "dna": -80.03,  # ACMN; Rooshenas and Lowd 2014
    "nips": -272.38,  # EoNADE; Gregor et al. 2014
}

if __name__ == "__main__":
    record, gaps = Record(__doc__), {}
    for name, best in RECORDS.items():
        training, _, test = load(record.folder, name)
        rows = [
            record.measure(f"{name} {seed}", fit_and_score, training, test, random_state=seed)
            for seed in SEEDS
        ]
        if None not in rows:
            worst = min(row["score"] for row in rows)
            gaps[name] = worst / best - 1
            lowest = min(min(row["forward"], row["reverse"]) for row in rows)
            print(f"{name}: worst {worst:.2f}, pessimistic {lowest:.2f}, gap {gaps[name]:.1%}")
    if len(gaps) == len(RECORDS):
        print(f"Mean gap {statistics.mean(gaps.values()):.1%}")
