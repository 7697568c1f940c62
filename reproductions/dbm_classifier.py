"""MNIST error of a 784-500-1000 deep Boltzmann machine, that of `dbm_bound`, after fine-tuning."""

from reproductions.dbm_bound import machine
from reproductions.digits import classify
from reproductions.record import Record
from reverie import DBMClassifier


def error(record):
    classifier = DBMClassifier(n_iter=80, input_dropout=0.5, dropout=0.2, random_state=0)
    return classify(record, "dbm-classifier", classifier, stack=machine)[1]


if __name__ == "__main__":
    record = Record(__doc__)
    record.measure("error", error, record)
