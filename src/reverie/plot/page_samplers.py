"""What a report shows of a model that draws samples."""

from importlib.util import find_spec
from typing import Any

from matplotlib.axes import Axes

from reverie.estimators.rbm import RBM
from reverie.plot import checks, curves, sequences, stacks, tables
from reverie.plot.couplings import couplings
from reverie.plot.images import filters, images
from reverie.plot.panels import Contents, Panel
from reverie.plot.style import some_numbers

N_SAMPLES = 1024
_N_LISTED = 8


def contents(model: Any, X: Any) -> Contents:
    facts, samples = facts_of(model, X), model.sample(N_SAMPLES, random_state=0)
    deep = _layers(model, samples if X is None else X) if hasattr(model, "_depth") else []
    panels = [*_portraits(model, X, samples), *deep, *checks_of(model, X, samples)]
    return Contents(facts, panels, _listing(model, samples))


def _first(model: Any) -> Any:
    """The RBM at the bottom of a belief net, or the model itself."""
    return getattr(model, "rbms_", [model])[0]


def _layers(model: Any, X: Any) -> list[Panel]:
    top = Panel(
        "Filters of the top layer",
        "Each is the sum of the filters below it, by its weights to them.",
        lambda ax: filters(model, ax, layer=-1),
    )
    use = Panel(
        "Layers in use",
        "A unit that hardly varies from row to row says nothing of the data.",
        lambda ax: stacks.layer_use(model, X, ax),
    )
    return (
        [top, use] if len(model.hidden_layer_sizes_) > 1 and model.visible_ != "counts" else [use]
    )


def _has_one_log_z(model: Any) -> bool:
    lone = model.visible_ == "counts" and len(getattr(model, "rbms_", ())) < 2
    return not lone and getattr(model, "hidden_", None) != "noisy_relu"


def facts_of(model: Any, X: Any) -> dict[str, str]:
    facts = {}
    if X is not None and model.visible_ == "counts" and hasattr(model, "perplexity"):
        facts["Perplexity"] = f"{model.perplexity(X):.1f}, by document completion"
    if X is not None and _has_one_log_z(model):
        score, log_z = model.score(X), model.log_partition()
        low, high = score + log_z.value - log_z.upper, score + log_z.value - log_z.lower
        interval = "exact" if log_z.method == "exact" else f"95% interval {low:.2f} to {high:.2f}"
        label = "Lower bound" if hasattr(model, "variational_bound") else "Log-likelihood"
        facts[label] = f"{score:.2f} nats per row ({interval})"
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


def _portraits(model: Any, X: Any, samples: Any) -> list[Panel]:
    """What the data, the samples and the hidden units look like."""
    compared, kind = X is not None, model._encoding.kind
    strongest = (
        Panel(
            "Couplings",
            "Red units favour being alike, and blue ones being different.",
            lambda ax: couplings(model, ax),
        )
        if hasattr(model, "couplings_")
        else Panel(
            "Filters",
            "The strongest hidden units: red for positive weights, blue for negative. "
            "For categories, red shows how much a column matters.",
            lambda ax: filters(model, ax),
        )
    )
    if kind == "counts":
        caption = "The words that most excite some hidden units."
        return [
            Panel("Topics", caption, lambda ax: tables.topics(_first(model), ax, n_words=12), 4.2)
        ]
    if kind == "table":
        caption = "The data in blue, and samples in red."
        height = 1.9 * min(-(-len(model._form.names) // 4), 4)
        shapes = Panel("Columns", caption, lambda ax: tables.columns(model, X, samples, ax), height)
        return [shapes, strongest] if compared else [strongest]
    if model._form.kind == "alignment":
        if not isinstance(model := _first(model), RBM):
            return [strongest]
        caption = "The strongest hidden unit. Letters above the line excite it."
        logo = Panel("Weight logo", caption, lambda ax: sequences.logo(model, None, ax), 2.6)
        caption = "The pairs of sites that are most strongly coupled."
        contacts = Panel("Contacts", caption, lambda ax: sequences.contacts(model, X, ax))
        return [*([logo] if find_spec("logomaker") else []), strongest, *compared * [contacts]]
    return [*pictures(model, X, samples), strongest]


def pictures(model: Any, X: Any, samples: Any) -> list[Panel]:
    def pictured(data: Any, ax: Axes) -> None:
        rows = model._rows(data)
        images(some_numbers(model, data, 100).reshape(-1, *rows.shape or [rows.n_columns]), ax)

    data = Panel("Data", "Rows chosen at random.", lambda ax: pictured(X, ax))
    drawn = Panel("Samples", "Fresh draws from the model.", lambda ax: pictured(samples, ax))
    return [drawn] if X is None else [data, drawn]


def checks_of(model: Any, X: Any, samples: Any) -> list[Panel]:
    first, compared = _first(model), X is not None
    panels = [
        curves.has_curve(first)
        and Panel(
            "Learning curve" if first is model else "Learning curve of the first layer",
            "Any held-out rows rejoin training once the model has passed its checks.",
            lambda ax: curves.learning_curve(first, ax),
        ),
        compared
        and _has_one_log_z(model)
        and Panel(
            "Likelihood",
            "Rows far to the left are those that the model finds unusual.",
            lambda ax: curves.likelihood(model, X, ax),
        ),
        Panel(
            "Mixing",
            "If this stays above the grey band, clusters may be out of proportion in the samples.",
            lambda ax: checks.mixing(model, ax),
        ),
        compared
        and Panel(
            "Principal components",
            "Samples should cover every cluster of the data, and nothing else.",
            lambda ax: checks.principal_components(first, X, samples, ax),
        ),
        compared
        and Panel(
            "Means",
            "One point for each column. All should lie near the diagonal.",
            lambda ax: checks.moments(first, X, samples, ax),
        ),
        compared
        and Panel(
            "Covariances",
            "One point for each pair of columns. All should lie near the diagonal.",
            lambda ax: checks.moments(first, X, samples, ax, order=2),
        ),
        compared
        and Panel(
            "Nearest neighbours",
            "If the data are the training rows, samples clearly to their left are copies.",
            lambda ax: checks.neighbours(first, X, samples, ax),
        ),
    ]
    return [panel for panel in panels if isinstance(panel, Panel)]
