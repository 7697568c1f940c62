"""Results that are kept as they come, so that a script can be stopped and run again."""

import argparse
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import reverie
from reverie import RBM

SEEDS = (0, 1, 2)


class Record:
    """A script's command line, and its file of results with one JSON object a line."""

    def __init__(self, description: str | None) -> None:
        default = Path("results") / f"{Path(sys.argv[0]).stem}.jsonl"
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("folder", type=Path, help="the folder of data sets")
        parser.add_argument("--results", type=Path, default=default)
        parser.add_argument("--only", nargs="+", help="measure only cases that start with these")
        arguments = parser.parse_args()
        self.folder, self._path, self._only = arguments.folder, arguments.results, arguments.only
        self._path.parent.mkdir(exist_ok=True)
        self._path.touch()

    def measure(
        self, case: str, function: Callable[..., dict], *arguments, **options
    ) -> dict | None:
        """The recorded result of a case, after running it if need be; None if it is left out."""
        rows = map(json.loads, self._path.read_text().splitlines())
        row = next((row for row in rows if row["case"] == case), None)
        if self._only and not case.startswith(tuple(self._only)):
            return row
        if row is None:
            row = {"case": case, **function(*arguments, **options)}
            with self._path.open("a") as stream:
                print(json.dumps(row, default=lambda scalar: scalar.item()), file=stream)
        shown = (f"{k} {v:.6g}" if isinstance(v, float) else f"{k} {v}" for k, v in row.items())
        print(", ".join(shown).removeprefix("case "), flush=True)
        return row

    def model(self, name: str, fit: Callable[[], object]) -> tuple[object, float]:
        """A model that is kept beside the results, and the seconds that its fit took."""
        path = self._path.with_name(f"{name}.rvr")
        if not path.exists():
            model, seconds = timed(fit)
            path.with_suffix(".seconds").write_text(str(seconds))
            model.save(path)
        return reverie.load(path), float(path.with_suffix(".seconds").read_text())


def timed(function: Callable, *arguments, **options) -> tuple[object, float]:
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def likelihood(rbm: RBM, X: np.ndarray, **effort) -> dict:
    """The mean log-likelihood by the best estimate of log Z, and by each direction alone."""
    log_z, energy = rbm.log_partition(**effort), rbm.free_energy(X).mean()
    by = {"score": log_z.value, "forward": log_z.forward, "reverse": log_z.reverse}
    return {name: float(-energy - value) for name, value in by.items()}


def fit_and_score(training, test, effort=None, groups=None, **settings) -> dict:
    rbm, seconds = timed(RBM(**settings).fit, training, groups=groups)
    return {
        **likelihood(rbm, test, **effort or {}),
        "hidden": len(rbm.components_),
        "seconds": seconds,
    }
