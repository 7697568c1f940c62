"""The report: one HTML page that needs no other file."""

from functools import partial
from typing import Any

import jinja2
from sklearn.utils.validation import check_is_fitted

from reverie import __version__
from reverie.io.atomic import PathLike, check_writable, replacing
from reverie.plot import (
    page_coders,
    page_conditional,
    page_continuous,
    page_convolutional,
    page_predictors,
    page_samplers,
)
from reverie.plot.couplings import couplings, energy_traces, recall
from reverie.plot.panels import Contents, Panel


def report(
    model: Any, X: Any, path: PathLike, *, y: Any = None, title: str = "Model report"
) -> None:
    """Write a page about a fitted model. Data ``X``, which may be None, add comparisons.

    A classifier or regressor needs their targets ``y`` for that. They colour a map of codes.
    For a gated RBM ``y`` holds the second images, and for a series its styles.
    """
    check_writable(path)
    check_is_fitted(model)
    if hasattr(model, "forecast"):
        contents = page_conditional.of_series(model, X, y)
    elif hasattr(model, "analogy") or hasattr(model, "perceive"):
        contents = page_conditional.of_pairs(model, X, y)
    elif hasattr(model, "predict"):
        contents = page_predictors.contents(model, X, y)
    elif hasattr(model, "leapfrog_steps"):
        contents = page_continuous.of_density(model, X)
    elif hasattr(model, "estimator_"):
        contents = page_continuous.of_patches(model)
    elif hasattr(model, "complete"):
        contents = page_convolutional.contents(model, X, y)
    elif hasattr(model, "reconstruct") or hasattr(model, "hasher_"):
        contents = page_coders.contents(model, X, y)
    else:
        contents = (_memory if hasattr(model, "recall") else page_samplers.contents)(model, X)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("reverie.plot", "."), autoescape=True
    )
    page = templates.get_template("report.html").render(
        title=title, version=__version__, **contents._asdict()
    )
    with replacing(path) as stream:
        stream.write(page.encode())


def _memory(model: Any, probes: Any) -> Contents:
    source = "The stored patterns with 15% flipped" if probes is None else "The first rows"
    panels = [
        Panel("Recall", f"{source}, and what they recall.", partial(recall, model, probes), 3),
        Panel("Energy", "It falls with each change.", partial(energy_traces, model, probes)),
        Panel("Couplings", "Red units favour being alike.", partial(couplings, model)),
    ]
    return Contents(model._summary(), panels)
