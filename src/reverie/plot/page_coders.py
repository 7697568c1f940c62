"""What a report shows of an autoencoder, a hasher or an index."""

from functools import partial
from typing import Any

from reverie.plot import codes, curves, stacks
from reverie.plot.images import filters
from reverie.plot.panels import Contents, Panel


def contents(model: Any, X: Any, y: Any) -> Contents:
    facts, model = model._summary(), getattr(model, "hasher_", model)
    if model is None:  # an index of bare codes
        return Contents(facts, [])
    hasher, kind, panels = hasattr(model, "fingerprint_"), model._encoding.kind, []
    if X is not None:
        caption = "Rows that are alike should lie together. The labels took no part in training."
        y = _subfolders(X) if y is None else y
        panels.append(Panel("Map", caption, partial(codes.code_map, model, X, y), 5))
        if kind in ("bernoulli", "spin", "gaussian"):
            caption = "Each row of the data is above what its code gives back."
            draw = partial(codes.reconstructions, model, X)
            panels.append(Panel("Reconstructions", caption, draw, 4))
        if hasher:
            caption = "Balanced codes of unrelated rows differ in about half of their bits."
            panels.append(Panel("Distances", caption, partial(codes.distances, model, X)))
        else:
            facts = {"Reconstruction error": f"{-model.score(X):.4g}"} | facts
            caption = "A unit that hardly varies from row to row says nothing of the data."
            panels.append(Panel("Layers in use", caption, partial(stacks.layer_use, model, X)))
    if not hasher and kind != "shares":
        caption = "The strongest units of the first layer: red for positive, blue for negative."
        panels.append(Panel("Filters", caption, partial(filters, model)))
    if model.history_:
        caption = "Of the last stage of training."
        panels.append(Panel("Learning curve", caption, partial(curves.learning_curve, model)))
    return Contents(facts, panels)


def _subfolders(X: Any) -> list[str] | None:
    """Of the files, as their labels."""
    found = [name.rpartition("/")[0] or "." for name in getattr(X, "names", ())]
    return found if len(set(found)) > 1 else None
