"""MNIST error of a 784-500-500-2000 belief net with label units, after up-down fine-tuning.

"pure" is up-down alone. "hybrid" adds the default weight on each label's probability given its row.
"""

from pathlib import Path

import numpy as np

import reverie
from reproductions.digits import classify
from reproductions.record import Record
from reverie import DBNClassifier

CASES = {"hybrid": {"n_iter": 15}, "pure": {"n_iter": 70, "discrimination": 0}}


def error(record, case):
    classifier = DBNClassifier(generative=True, random_state=0, **CASES[case])
    fitted, result = classify(record, f"generative-{case}", classifier)
    if case == "hybrid":
        drawn = [fitted.sample(10, label=digit, random_state=digit) for digit in range(10)]
        picture = Path(__file__).parents[1] / "docs/pictures/classes.png"
        reverie.plot.save_images(picture, np.concatenate(drawn))
    return result


if __name__ == "__main__":
    record = Record(__doc__)
    for case in CASES:
        record.measure(case, error, record, case)
