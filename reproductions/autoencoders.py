"""MNIST: the squared error of a deep autoencoder, and the errors of a stacked denoising one."""

from reproductions.data import grey_mnist
from reproductions.digits import classify, training
from reproductions.record import Record
from reverie import DBNClassifier, DeepAutoencoder, DenoisingAutoencoder


def deep(record, name, **settings):
    X, model = training(record)[0], DeepAutoencoder(random_state=0, **settings)
    model, seconds = record.model(name, lambda: model.fit(X))
    test = grey_mnist(record.folder, "t10k")
    return {"test": -model.score(test), "training": -model.score(X), "seconds": seconds}


def denoising(record):
    settings = {"noise_level": 0.5, "pretrain_iter": 20, "n_iter": 0, "random_state": 0}
    model = DenoisingAutoencoder((1000, 1000, 1000), **settings)
    return record.model("denoising", lambda: model.fit(training(record)[0]))


def error(record):
    classifier = DBNClassifier(n_iter=60, input_dropout=0.5, dropout=0.15, random_state=0)
    return classify(record, "denoising-classifier", classifier, stack=denoising)[1]


if __name__ == "__main__":
    record = Record(__doc__)
    settings = {"hidden_layer_sizes": (1000, 500, 250, 30), "n_iter": 120, "batch_size": 200}
    record.measure("deep", deep, record, "autoencoder", **settings)
    record.measure("defaults", deep, record, "autoencoder-defaults")
    record.measure("denoising", error, record)
