"""MNIST error of a 784-500-500-2000 belief net after backpropagation, and with all defaults."""

from reproductions.digits import classify
from reproductions.record import Record
from reverie import DBNClassifier


def error(record, name, stack=(), **settings):
    return classify(record, name, DBNClassifier(random_state=0, **settings), None, *stack)[1]


if __name__ == "__main__":
    record = Record(__doc__)
    record.measure("tuned", error, record, "backprop", n_iter=60)
    record.measure("defaults", error, record, "backprop-defaults", [None])
