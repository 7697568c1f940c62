"""The pictures in the guides, written to docs/pictures."""

from pathlib import Path

from matplotlib.figure import Figure

import reverie
from reproductions.newsgroups import posts
from reproductions.record import Record
from reproductions.tables import table
from reverie import RBM, plot

FOLDER = Path(__file__).parents[1] / "docs/pictures"


def save(name, size, draw):
    figure = Figure(figsize=size, layout="constrained")
    draw(figure.subplots())
    figure.savefig(FOLDER / name, dpi=90)


def tables(folder):
    X = table(folder, "penguins")
    rbm = RBM(random_state=0).fit(X)
    save("columns.png", (10, 3.8), lambda ax: plot.columns(rbm, X, rbm.sample(2000), ax))
    return {}


def sequences(folder):
    family = reverie.read(folder / "proteins/Kunitz_domain_MSA.fasta.gz")
    rbm = RBM(60, hidden="drelu", l1_squared=0.25, n_iter=40, random_state=0).fit(family)
    plot.save_logos(FOLDER / "logos.png", rbm, 3)
    save("contacts.png", (5, 4.2), lambda ax: plot.contacts(rbm, family, ax))
    return {}


def text(folder):
    bodies = [post.partition("\n\n")[2] for post in posts(folder)["train"]]
    rbm = RBM(30, n_iter=15, sparsity_target=0.04, random_state=0).fit(bodies)
    save("topics.png", (6, 3), lambda ax: plot.topics(rbm, ax, n_units=12))
    return {}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    record = Record(__doc__)
    for guide in (tables, sequences, text):
        record.measure(guide.__name__, guide, record.folder)
