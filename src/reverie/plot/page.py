"""The report: one HTML page that needs no other file."""

import base64
import io
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reverie import __version__
from reverie.io.atomic import PathLike, check_writable, replacing
from reverie.plot import checks, curves, sequences, tables
from reverie.plot.images import filters, images
from reverie.plot.style import some_numbers

_N_SAMPLES = 1024
_N_LISTED = 8


class _Panel(NamedTuple):
    title: str
    caption: str
    draw: Callable[[Axes], object]
    height: float | None = None  # in inches, if it takes the page's whole width

    def png(self) -> str:
        size = (12, self.height) if self.height else (5, 4.2)
        figure, stream = Figure(figsize=size, layout="constrained"), io.BytesIO()
        self.draw(figure.subplots())
        figure.savefig(stream, format="png", dpi=130)
        return base64.b64encode(stream.getvalue()).decode()


def report(model: Any, X: Any, path: PathLike, *, title: str = "Model report") -> None:
    """Write a page about a fitted model. Data ``X``, which may be None, add comparisons."""
    check_writable(path)
    facts, samples = _facts(model, X), model.sample(_N_SAMPLES, random_state=0)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("reverie.plot", "."), autoescape=True
    )
    page = templates.get_template("report.html").render(
        title=title,
        facts=facts,
        listing=_listing(model, samples),
        panels=[*_portraits(model, X, samples), *_checks(model, X, samples)],
        version=__version__,
    )
    with replacing(path) as stream:
        stream.write(page.encode())


def _has_one_log_z(model: Any) -> bool:
    return model.visible_ != "counts" and model.hidden_ != "noisy_relu"


def _facts(model: Any, X: Any) -> dict[str, str]:
    facts = {}
    if X is not None and model.visible_ == "counts":
        facts["Perplexity"] = f"{model.perplexity(X):.1f}, by document completion"
    if X is not None and _has_one_log_z(model):
        score, log_z = model.score(X), model.log_partition()
        low, high = score + log_z.value - log_z.upper, score + log_z.value - log_z.lower
        interval = "exact" if log_z.method == "exact" else f"95% interval {low:.2f} to {high:.2f}"
        facts["Log-likelihood"] = f"{score:.2f} nats per row ({interval})"
    if _has_one_log_z(model):
        facts["Log Z"] = str(model.log_partition())
    return facts | model._summary()


def _listing(model: Any, samples: Any) -> list[list[str]]:
    """A header and a few samples as text, for the kinds of data that make no picture."""
    form = model._form
    if form.kind in ("alignment", "text"):
        return [["Sample"], *([each[:400]] for each in list(samples)[:_N_LISTED])]
    if model._encoding.kind != "table":
        return []
    numbers = model._rows(samples).matrix[:_N_LISTED]
    pairs = zip(form.modelled[:30], numbers.T, strict=False)
    columns = [[column.name, *column.cells(own)] for column, own in pairs]
    rows = zip(*columns, strict=True)
    return [
        [f"{cell:.7g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows
    ]


def _portraits(model: Any, X: Any, samples: Any) -> list[_Panel]:
    """What the data, the samples and the hidden units look like."""
    compared, kind = X is not None, model._encoding.kind
    strongest = _Panel(
        "Filters",
        "The strongest hidden units: red for positive weights, blue for negative. "
        "For categories, red shows how much a column matters.",
        lambda ax: filters(model, ax),
    )
    if kind == "counts":
        caption = "The words that most excite some hidden units."
        return [_Panel("Topics", caption, lambda ax: tables.topics(model, ax, n_words=12), 4.2)]
    if kind == "table":
        caption = "The data in blue, and samples in red."
        height = 1.9 * min(-(-len(model._form.names) // 4), 4)
        shapes = _Panel(
            "Columns", caption, lambda ax: tables.columns(model, X, samples, ax), height
        )
        return [shapes, strongest] if compared else [strongest]
    if model._form.kind == "alignment":
        caption = "The strongest hidden unit. Letters above the line excite it."
        logo = _Panel("Weight logo", caption, lambda ax: sequences.logo(model, None, ax), 2.6)
        caption = "The pairs of sites that are most strongly coupled."
        contacts = _Panel("Contacts", caption, lambda ax: sequences.contacts(model, X, ax))
        return [*([logo] if find_spec("logomaker") else []), strongest, *compared * [contacts]]

    def pictured(data: Any, ax: Axes) -> None:
        rows = model._rows(data)
        images(some_numbers(model, data, 100).reshape(-1, *rows.shape or [rows.n_columns]), ax)

    data = _Panel("Data", "Rows chosen at random.", lambda ax: pictured(X, ax))
    drawn = _Panel("Samples", "Fresh draws from the model.", lambda ax: pictured(samples, ax))
    return [*compared * [data], drawn, strongest]


def _checks(model: Any, X: Any, samples: Any) -> list[_Panel]:
    trained, compared = bool(model.history_), X is not None
    panels = [
        trained
        and _Panel(
            "Learning curve",
            "Held-out rows rejoin training once the model has passed its checks.",
            lambda ax: curves.learning_curve(model, ax),
        ),
        compared
        and _has_one_log_z(model)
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
