"""The `demo` command."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import reverie
from reverie.cli.common import prepare
from reverie.io.writers import write


def demo(folder: Path = Path("reverie-demo"), /) -> None:
    """Train on scikit-learn's digits, and write a model and a report.

    Parameters
    ----------
    folder
        Where to write.
    """
    folder.mkdir(parents=True, exist_ok=True)
    model, page, data = folder / "digits.rvr", folder / "report.html", folder / "held-out.npy"
    prepare(model, suffixes=None)
    digits = np.random.default_rng(0).permutation(load_digits().images > 7)
    training, held_out = digits[:1500], digits[1500:]

    rbm = reverie.RBM(n_components=64, random_state=0, verbose=True).fit(training)
    independent = reverie.RBM(n_components=1, n_iter=0, random_state=0).fit(training)
    print(f"Log-likelihood of {len(held_out)} held-out digits: {rbm.score(held_out):.2f} nats each")
    print(f"With independent pixels: {independent.score(held_out):.2f}")
    print(f"Log Z: {rbm.log_partition()}")

    rbm.set_params(verbose=0).save(model)
    write(data, held_out)
    reverie.plot.report(rbm, held_out, page, title="Handwritten digits")
    print(f"Model:  {model}\nData:   {data}\nReport: {page}")
