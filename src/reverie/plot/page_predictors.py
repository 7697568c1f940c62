"""What a report shows of a classifier or a regressor."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reverie.plot import curves, stacks
from reverie.plot.images import images
from reverie.plot.panels import Contents, Panel

_MOST_TARGETS = 6
_N_LISTED = 10


def contents(model: Any, X: Any, y: Any) -> Contents:
    classifier, compared = hasattr(model, "classes_"), X is not None and y is not None
    facts = {"Accuracy" if classifier else "R²": f"{model.score(X, y):.4f}"} if compared else {}
    caption = "Held-out rows rejoin training once the model has passed its checks."
    curve = Panel("Learning curve", caption, partial(curves.learning_curve, model))
    panels = [curve] if model.history_ else []
    for at, name in enumerate(model._target_names[:_MOST_TARGETS]):
        if compared:
            draw = partial(
                stacks.confusion if classifier else stacks.predictions, model, X, y, target=at
            )
            panels.append(Panel(f"Predictions of {name}", "The diagonal is right.", draw))
        if hasattr(model, "confusion_"):
            caption = "The chance that each true class gets each label, as learned."
            draw = partial(stacks.confusion, model, None, None, target=at)
            panels.append(Panel(f"Label noise of {name}", caption, draw))
    if hasattr(model, "sample") and model._encoding.kind in ("bernoulli", "spin", "gaussian"):
        caption = "A row for each of the first classes."
        panels.append(Panel("Samples", caption, partial(_by_class, model)))
    listing = None
    if compared and hasattr(model, "confusion_"):
        suspects = model.suspect_labels(X, y)
        facts["Suspect labels"] = f"{len(suspects):,}"
        listing = [
            list(suspects),
            *suspects.head(_N_LISTED).round(4).astype(str).to_numpy().tolist(),
        ]
    return Contents(facts | model._summary(), panels, listing, "Labels that are probably wrong")


def _by_class(model: Any, ax: Axes) -> None:
    classes = model.classes_[:10].tolist()
    drawn = (model.sample(len(classes), label=each, random_state=0) for each in classes)
    rows = [model._rows(each) for each in drawn]
    images(
        np.concatenate([each[:].reshape(-1, *each.shape or [each.n_columns]) for each in rows]), ax
    )
