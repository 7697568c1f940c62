"""The command line's side of models of series: their files and styles, and `forecast`."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

import reverie
from reverie.cli.common import DataFile, Key, ModelFile, Output, method, opened, read, read_items
from reverie.cli.labels import column_named
from reverie.encoding.rows import blaming
from reverie.forms.styles import distinct
from reverie.io import kinds
from reverie.io.writers import SUFFIXES, write

_TITLE = re.compile(r"(style|label|class|condition|gait)s?")
Style = Annotated[
    str | None,
    Parameter(help="For a series: its style, or a column of styles. By default it is inferred."),
]


def is_series(estimator: Any, style: Any) -> bool:
    """Whether it is a model of series, as it must be to take a style."""
    if style and not hasattr(estimator, "forecast"):
        raise ValueError(f"A {type(estimator).__name__} takes no --style.")
    return hasattr(estimator, "forecast")


def styles_for(sequences: Any, label: list[str] | None, labels: Path | None) -> Any:
    """What `fit` takes for styles: a column's name, or a list from a file of them."""
    from reverie.forms.series import items_of, name_of

    items = items_of(sequences)[0]
    if len(label or ()) > 1:
        raise ValueError("a sequence has one style, so give one --label.")
    if labels is None:
        return column_named(items[0], label[0]) if label else None
    with blaming(labels):
        styles = _listed(read(labels), label, list(map(name_of, items)))
        distinct(styles)
        return styles


def _listed(table: Any, label: list[str] | None, files: list[str]) -> list[Any]:
    """The style of each file: by its name if a column has those, and else in order."""
    if not kinds.is_frame(table):
        return np.ravel(table).tolist()
    rows = [list(table.columns), *table.to_numpy().tolist()]  # the header may be a first row
    titled = [at for at, name in enumerate(table) if _TITLE.fullmatch(str(name).strip().lower())]
    wanted = [list(table).index(column_named(table, label[0]))] if label else titled
    for column in range(table.shape[1] if table.shape[1] > 1 else 0):
        by_name: dict[str, list[Any]] = {}
        for row in rows:
            by_name.setdefault(_stem(row[column]).rpartition("/")[2], []).append(row)
        found = [_rows_of(file, by_name, column) for file in files]
        if not any(found):
            continue
        if len(wanted := wanted or [at for at in range(table.shape[1]) if at != column]) > 1:
            raise ValueError("it has several columns; name that of the styles with --label.")
        styles = [{row[wanted[0]] for row in own} for own in found]
        for file, own in zip(files, styles, strict=True):
            if len(own) != 1:
                raise ValueError(f"it gives {len(own)} styles for {file}.")
        return [own.pop() for own in styles]
    if table.shape[1] > 1 and all(files):
        raise ValueError(f"no column has the files' names, such as {files[0]}.")
    bare = len(rows) == len(files) and rows[0][0] != 0 and not wanted
    return [row[wanted[0] if wanted else 0] for row in (rows if bare else rows[1:])]


def _rows_of(file: str, by_name: dict[str, list[Any]], column: int) -> list[Any]:
    """Those whose path ends as the file's does, or the other way round."""
    path, rows = f"/{_stem(file)}", by_name.get(_stem(file).rpartition("/")[2], [])
    paths = [f"/{_stem(row[column])}" for row in rows]
    return [row for row, e in zip(rows, paths, strict=True) if e.endswith(path) or path.endswith(e)]


def _stem(name: Any) -> str:
    name = str(name).strip().casefold().replace("\\", "/")
    known = kinds.suffix(name) in (*SUFFIXES, *kinds.BVH)
    return (
        name.removesuffix(kinds.compression(name)).removesuffix(kinds.suffix(name))
        if known
        else name
    )


def style_named(estimator: Any, typed: str) -> Any:
    """One style, or a blend such as ``elderly=0.7+active=0.3``."""
    if typed in map(str, getattr(estimator, "styles_", ())) or not set(typed) & set("+="):
        return typed
    parts = [part.partition("=") for part in typed.split("+")]
    try:
        return {name: float(share or 1) for name, _, share in parts}
    except ValueError:
        raise ValueError(
            f"--style takes a blend such as old=0.7+young=0.3, not {typed!r}."
        ) from None


def generated(
    estimator: Any,
    n_frames: int,
    styles: list[str] | None,
    initial: Path | None,
    output: Path | None,
    **options: Any,
) -> None:
    """Write a new sequence, in which the styles take equal turns."""
    if output and kinds.suffix(output) == ".png":
        raise ValueError("A sequence makes no picture; write to .csv, or see the report.")
    if output and kinds.suffix(output) in (*kinds.BVH, ".gif") and estimator.features_ is None:
        raise ValueError(f"Only a model of motion capture can write {kinds.suffix(output)}.")
    turns = [style_named(estimator, each) for each in styles or ()]
    each = [turns[at * len(turns) // n_frames] for at in range(n_frames)] if turns[1:] else None
    start = initial and read_items(initial, None, estimator)
    frames = method(estimator, "generate", style=each or next(iter(turns), None), **options)(
        start, n_frames
    )
    if estimator.features_ is not None and not isinstance(frames, reverie.Motion):
        frames = estimator.features_.decode(frames)
    if output and kinds.suffix(output) == ".gif":
        reverie.plot.save_animation(output, frames)
    elif isinstance(frames, reverie.Motion) and output and kinds.suffix(output) not in kinds.BVH:
        write(output, _table(estimator.features_.encode(frames), estimator.channels_))
    else:
        write(output, frames)


def transform(estimator: Any, sequences: Any, style: str | None, output: Path | None) -> None:
    features = estimator.transform(sequences, style and style_named(estimator, style))
    width = (features[0] if isinstance(features, list) else features).shape[1]
    names = [f"{type(estimator).__name__.lower()}{at}" for at in range(width)]
    write(output, _by_frame(estimator, sequences, features, names, output))


def score(estimator: Any, sequences: Any, style: str | None, output: Path | None) -> None:
    from reverie.estimators.series import mean_score

    scores = estimator.score_samples(sequences, style and style_named(estimator, style))
    if output is not None:
        write(output, _by_frame(estimator, sequences, scores, ["log_likelihood"], output))
    print(f"{mean_score(scores):.4f}")
    print("nats per frame, given its history", file=sys.stderr)


def forecast(
    model: ModelFile,
    data: DataFile,
    /,
    *,
    n_frames: Annotated[int, Parameter(alias="-n")] = 10,
    output: Output = None,
    level: float = 0.9,
    style: Style = None,
    key: Key = None,
    seed: int | None = None,
) -> None:
    """Forecast the frames that follow a sequence: each channel's mean, and an interval.

    Parameters
    ----------
    n_frames
        How far ahead.
    level
        The probability of each interval.
    seed
        The same seed gives the same forecast.
    """
    estimator, sequence = opened(model, data, output, key)
    predict = method(estimator, "forecast", style=style and style_named(estimator, style))
    with blaming(data):
        found = predict(sequence, n_frames, level=level, random_state=np.random.RandomState(seed))
    numbers = np.stack([np.reshape(np.asarray(part), (n_frames, -1)) for part in found], axis=2)
    names = [f"{name}{end}" for name in estimator.channels_ for end in ("", "_lower", "_upper")]
    table = _table(numbers.reshape(n_frames, -1), names)
    write(output, table.set_axis(table.index + 1).rename_axis("ahead"))


def _by_frame(estimator: Any, sequences: Any, results: Any, names: list[str], output: Any) -> Any:
    """With the sequence and the frame of each row, if the output can hold words."""
    import pandas as pd

    from reverie.forms.series import name_of

    results = results if isinstance(results, list) else [results]
    if output and kinds.suffix(output) in kinds.ARRAYS:
        return np.concatenate(results)
    labels = list(map(name_of, sequences)) if isinstance(sequences, list) else []
    labels = labels if len(labels) == len(results) else list(map(str, range(len(results))))
    tables = [_table(e, names).rename(lambda at: at + estimator.n_initial_) for e in results]
    return pd.concat(tables, keys=labels, names=["sequence", "frame"])


def _table(numbers: np.ndarray, names: list[Any]) -> Any:
    import pandas as pd

    return pd.DataFrame(numbers, columns=names)
