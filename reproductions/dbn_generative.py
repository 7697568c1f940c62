"""MNIST error of a 784-500-500-2000 belief net with label units, after up-down fine-tuning.

"pure" is up-down alone. "hybrid" adds the default weight on each label's probability given its row.
"""

from pathlib import Path

import numpy as np

import reverie
from reproductions.digits import classify
from reproductions.record import Record
from reverie import DBNClassifier

CASES = {"hybrid": {"n_iter": 15}, "pure": {"n_iter": 15, "discrimination": 0}}


def fitted(record, case):
    classifier = DBNClassifier(generative=True, random_state=0, **CASES[case])
    return classify(record, f"generative-{case}", classifier)


def picture(record):
    classifier, path = fitted(record, "hybrid")[0], "docs/pictures/classes.png"
    drawn = [classifier.sample(10, label=digit, random_state=digit) for digit in range(10)]
    reverie.plot.save_images(Path(__file__).parents[1] / path, np.concatenate(drawn))
    return {"path": path}


if __name__ == "__main__":
    record = Record(__doc__)
    for case in CASES:
        record.measure(case, lambda case: fitted(record, case)[1], case)
    record.measure("picture", picture, record)
