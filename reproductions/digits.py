"""What the MNIST classification scripts share: one pretrained stack, and the test error."""

from reproductions.data import grey_mnist, mnist_labels
from reverie import DBN

SIZES = (500, 500, 2000)


def training(record):
    return grey_mnist(record.folder, "train"), mnist_labels(record.folder, "train")


def belief_net(record):
    """Greedy RBMs on all 60,000 training images. They see no label."""
    dbn = DBN(SIZES, method="cd", pretrain_iter=20, n_iter=0, random_state=0)
    return record.model("dbn", lambda: dbn.fit(training(record)[0]))


def classify(record, name, classifier, labels=None, stack=belief_net):
    """The fitted classifier, and its test error in percent with the times that it took."""
    X, y = training(record)
    pretrained, before = stack(record) if stack else (None, 0)
    y = y if labels is None else labels
    fitted, seconds = record.model(name, lambda: classifier.fit(X, y, pretrained=pretrained))
    return fitted, {"error": error(record, fitted), "pretraining": before, "fine-tuning": seconds}


def error(record, classifier):
    test = grey_mnist(record.folder, "t10k"), mnist_labels(record.folder, "t10k")
    return 100 * (1 - classifier.score(*test))
