"""What a report shows of a model of series, or of pairs of images."""

from functools import partial
from typing import Any

import numpy as np

from reverie.plot import curves, pairs, series, skeletons
from reverie.plot.panels import Contents, Panel

_MOST_STYLES = 8
_MOST_SCORED = 2000


def of_series(model: Any, X: Any, styles: Any) -> Contents:
    facts, known = model._summary(), (getattr(model, "styles_", None) or [None])[:_MOST_STYLES]
    samples = {style or "": model.sample(600, style=style, random_state=0) for style in known}
    panels, first = [], next(iter(samples.values()))
    if model.features_ is not None:
        draw, caption = partial(skeletons.poses, samples), "Generated, a tenth of a second apart."
        panels.append(Panel("Poses", caption, draw, 0.5 + 1.3 * len(samples)))
    caption = "A few channels" + ("." if known == [None] else f", in the style {known[0]}.")
    panels.append(Panel("A generated sequence", caption, partial(series.traces, model, first), 4))
    if X is not None:
        pieces, _, weights = model._prepared(X, styles, model.n_initial_ + 1)
        length = max(_MOST_SCORED // len(pieces), 10) + model.n_initial_
        given = None if known == [None] else [model.styles_[at] for at in weights.argmax(1)]
        scores = np.hstack(model.score_samples([e.numbers[-length:] for e in pieces], given))
        if len(scores := scores[scores == scores]):
            fact = f"{scores.mean():.4g} nats a frame, on {len(scores):,} frames"
            facts = {"Log-likelihood": fact} | facts
        draw = partial(series.forecast, model, pieces[0].numbers, 20, style=given and given[0])
        panels.append(Panel("Forecast", "The end of the first sequence.", draw, 4))
        draw = partial(series.spectra, model, [e.numbers for e in pieces], [*samples.values()])
        panels.append(Panel("Rhythms", "A good model has the data's peaks.", draw))
    return Contents(facts, panels + _learning(model))


def of_pairs(model: Any, before: Any, after: Any) -> Contents:
    facts, gated, panels = model._summary(), getattr(model, "gated_", model), []
    if gated is not model:
        caption = "Close directions are seen as one, and distant ones as two."
        draw = lambda ax: pairs.transparency(model, ax=ax)  # noqa: E731
        panels.append(Panel("Transparent motion", caption, draw))
        panels.append(Panel("Tuning", "Of some top units.", partial(pairs.tuning, model)))
    if hasattr(gated, "filters_"):
        caption = "Side by side, a factor's filters on the first image and on the second."
        panels.append(Panel("Filter pairs", caption, partial(pairs.filter_pairs, gated), 4.5))
    if before is not None:
        if after is None:
            raise ValueError("This model takes pairs; give the second images too.")
        gated._encoded(before=before, after=after)
        before, after = (np.asarray(each)[:128] for each in (before, after))
        fact = f"{gated.score(before, after):.4g} nats, on the first {len(before)} pairs"
        facts = {"Log-likelihood": fact} | facts
        caption = "From the top: a pair, a new image, and that changed as the pair was."
        draw = partial(pairs.analogies, gated, before, after, before[::-1])
        panels.append(Panel("Analogies", caption, draw, 4))
        for at in range(min(len(before), 2)):
            draw = partial(pairs.flow_field, gated, before[at : at + 1], after[at : at + 1])
            panels.append(Panel(f"Flow in pair {at + 1}", "Where each pixel is sent.", draw))
    return Contents(facts, panels + _learning(gated))


def _learning(model: Any) -> list[Panel]:
    draw = partial(curves.learning_curve, model)
    return [Panel("Learning curve", "Lower is better.", draw)] if model.history_ else []
