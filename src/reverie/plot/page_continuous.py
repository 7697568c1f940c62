"""What a report shows of a smooth energy, and of the features of patches."""

from functools import partial
from typing import Any

from reverie.plot import continuous, curves, page_convolutional, page_samplers
from reverie.plot.images import filters
from reverie.plot.panels import Contents, Panel


def of_density(model: Any, X: Any) -> Contents:
    samples, panels = model.sample(page_samplers.N_SAMPLES, random_state=0), _weights(model)
    if model._encoding.n_columns == 2:
        caption = f"The dots are {'samples' if X is None else 'rows of the data'}."
        draw = partial(continuous.density, model, samples if X is None else X)
        panels = [Panel("Density", caption, draw)]
    else:
        panels = [*page_samplers.pictures(model, X, samples), *panels]
        if X is not None and hasattr(model, "reconstruct"):
            caption = "Below each row of the data are draws from one state of its hidden units."
            panels.append(
                Panel("Reconstructions", caption, partial(continuous.redraws, model, X), 4)
            )
    checks = page_samplers.checks_of(model, X, samples)
    return Contents(page_samplers.facts_of(model, X), panels + checks)


def of_patches(model: Any) -> Contents:
    inner = model.estimator_
    facts = model._summary() | {f"Model: {name.lower()}": e for name, e in inner._summary().items()}
    if hasattr(inner, "complete"):
        return Contents(facts, page_convolutional.contents(inner, None, None).panels)
    panels = _weights(inner)
    if curves.has_curve(inner):
        panels.append(Panel("Learning curve", "On patches.", partial(curves.learning_curve, inner)))
    return Contents(facts, panels)


def _weights(model: Any) -> list[Panel]:
    panels = []
    if hasattr(model, "pooling_"):
        caption = "The filters of the covariance units. Neighbours are pooled, and the edges meet."
        panels.append(Panel("Factors", caption, partial(continuous.topography, model), 7))
    if len(getattr(model, "components_", ())):
        caption = "The strongest units of the first layer, on whitened values."
        panels.append(Panel("Filters", caption, partial(filters, model)))
    return panels
