"""The report: one HTML page that needs no other file."""

import base64
import io
from collections.abc import Callable
from typing import Any, NamedTuple

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reverie import __version__
from reverie.io.atomic import PathLike, check_writable, replacing
from reverie.plot import checks, curves
from reverie.plot.images import filters, images

_N_SAMPLES = 512


class _Panel(NamedTuple):
    title: str
    caption: str
    draw: Callable[[Axes], object]

    def png(self) -> str:
        figure, stream = Figure(figsize=(5, 4.2), layout="constrained"), io.BytesIO()
        self.draw(figure.subplots())
        figure.savefig(stream, format="png", dpi=130)
        return base64.b64encode(stream.getvalue()).decode()


def report(model: Any, X: Any, path: PathLike, *, title: str = "Model report") -> None:
    """Write a page about a fitted model. Data ``X``, which may be None, add comparisons."""
    check_writable(path)
    facts = {}
    if X is not None:
        score, log_z = model.score(X), model.log_partition()
        low, high = score + log_z.value - log_z.upper, score + log_z.value - log_z.lower
        interval = "exact" if log_z.method == "exact" else f"95% interval {low:.2f} to {high:.2f}"
        facts["Log-likelihood"] = f"{score:.2f} nats per row ({interval})"
    facts |= {"Log Z": str(model.log_partition()), **model._summary()}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("reverie.plot", "."), autoescape=True
    )
    page = templates.get_template("report.html").render(
        title=title, facts=facts, panels=_panels(model, X), version=__version__
    )
    with replacing(path) as stream:
        stream.write(page.encode())


def _panels(model: Any, X: Any) -> list[_Panel]:
    samples = model.sample(_N_SAMPLES, random_state=0)
    trained, compared = bool(model.history_), X is not None
    panels = [
        compared and _Panel("Data", "Rows chosen at random.", lambda ax: images(X, ax)),
        _Panel("Samples", "Fresh draws from the model.", lambda ax: images(samples, ax)),
        _Panel(
            "Filters",
            "The weights of the strongest hidden units: red positive, blue negative.",
            lambda ax: filters(model, ax),
        ),
        trained
        and _Panel(
            "Learning curve",
            "Held-out rows rejoin training once the model has passed its checks.",
            lambda ax: curves.learning_curve(model, ax),
        ),
        compared
        and _Panel(
            "Likelihood",
            "Rows far to the left are those that the model finds unusual.",
            lambda ax: curves.likelihood(model, X, ax),
        ),
        _Panel(
            "Mixing",
            "If this stays above the grey band, clusters may be out of proportion in the samples.",
            lambda ax: checks.mixing(model, ax),
        ),
        compared
        and _Panel(
            "Principal components",
            "Samples should cover every cluster of the data, and nothing else.",
            lambda ax: checks.principal_components(model, X, samples, ax),
        ),
        compared
        and _Panel(
            "Means",
            "One point for each column. All should lie near the diagonal.",
            lambda ax: checks.moments(model, X, samples, ax),
        ),
        compared
        and _Panel(
            "Covariances",
            "One point for each pair of columns. All should lie near the diagonal.",
            lambda ax: checks.moments(model, X, samples, ax, order=2),
        ),
        compared
        and _Panel(
            "Nearest neighbours",
            "If the data are the training rows, samples clearly to their left are copies.",
            lambda ax: checks.neighbours(model, X, samples, ax),
        ),
    ]
    return [panel for panel in panels if isinstance(panel, _Panel)]
