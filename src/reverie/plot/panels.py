"""The parts that a report is made of."""

import base64
import io
from collections.abc import Callable
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure


class Panel(NamedTuple):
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


class Contents(NamedTuple):
    facts: dict[str, str]
    panels: list[Panel]
    listing: list[list[str]] | None = None  # a header, and rows of text
    listed: str = "Samples"
