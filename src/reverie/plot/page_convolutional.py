"""What a report shows of a convolutional DBN."""

from functools import partial
from typing import Any

from matplotlib.axes import Axes

from reverie.plot import curves
from reverie.plot.convolutional import LARGEST, completions, preferred_stimuli, show
from reverie.plot.panels import Contents, Panel


def contents(model: Any, X: Any, y: Any) -> Contents:
    panels, note = [], " Time runs across, and channels up." * (model.n_axes_ == 1)
    for layer in range(len(model._layers)):
        caption = "The pattern that each of the strongest filters responds to." + note
        panels.append(
            Panel(f"Layer {layer}", caption, partial(preferred_stimuli, model, layer=layer))
        )
    if model.history_:
        draw = partial(curves.learning_curve, model)
        panels.append(Panel("Learning curve", "Of the top layer.", draw))
    if X is not None:
        caption = "From the top: the data, the same with a hole, and what the model puts there."
        panels.append(Panel("Completion", caption + note, partial(completions, model, X), 3.8))
    caption = "The filters are local, so samples have the data's parts more than their layout."
    panels.append(Panel("Samples", caption, partial(_samples, model), 2.6))
    return Contents(model._summary(), panels)


def _samples(model: Any, ax: Axes) -> None:
    height, width = (min(size, LARGEST) for size in model._shape)
    n_samples = 20 if height * width <= 4096 else 5
    images = model._drawn(n_samples, (height, width), 200, (0,))
    show(model, images, 10 if n_samples == 20 else 5, ax, like=images)
