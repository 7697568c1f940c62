"""A record of a fit, and its progress bar."""

import time
from typing import Any, Self

import numpy as np

_MOST_RECORDS = 1000
_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


class History:
    """Series of measures by epoch, each thinned to a bounded length however long the run."""

    def __init__(self, title: str, verbose: bool) -> None:
        self._started = time.monotonic()
        self._series: dict[str, list[tuple[float, float]]] = {}
        self._bar: Any = None
        if verbose:
            from tqdm import tqdm

            self._bar = tqdm(desc=title, total=1.0, bar_format=_BAR, mininterval=0.5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def record(self, epoch: float, measures: dict[str, float]) -> None:
        for name, value in {"seconds": time.monotonic() - self._started, **measures}.items():
            series = self._series.setdefault(name, [])
            if series and series[-1][0] == epoch:
                series.pop()
            series.append((epoch, value))
            if len(series) > _MOST_RECORDS:
                del series[1:-1:2]

    def show(self, progress: float, note: str) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(min(progress, 1.0) - self._bar.n)

    def arrays(self) -> dict[str, np.ndarray]:
        """For each measure, an array whose two columns are the epoch and the value."""
        return {name: np.array(series) for name, series in self._series.items()}
