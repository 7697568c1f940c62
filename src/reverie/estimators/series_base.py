"""How an estimator of series takes its data in, is fitted, and is saved."""

from abc import abstractmethod
from contextlib import nullcontext
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from reverie.encoding.channels import Channels
from reverie.encoding.rows import Rows, blaming
from reverie.estimators.base import (
    COUNT,
    POSITIVE,
    Estimator,
    RandomState,
    draw_seed,
    named,
    under,
)
from reverie.estimators.descent import CONDITIONAL_CONSTRAINTS
from reverie.estimators.series_fit import SeriesJob
from reverie.estimators.series_model import SeriesModel
from reverie.estimators.stacking import Clock
from reverie.estimators.tethering import strays
from reverie.estimators.timeline import Timeline
from reverie.forms.base import listed
from reverie.forms.glitches import fences_of, without_glitches
from reverie.forms.series import Piece, SeriesForm, items_of
from reverie.forms.styles import schedule
from reverie.io.model_file import Arrays, Description

SERIES_CONSTRAINTS = CONDITIONAL_CONSTRAINTS | {"order": [COUNT], "frame_rate": [POSITIVE, None]}
MAX_HISTORY = 6144


class SeriesBase(Estimator):
    order: int
    visible: str
    frame_rate: float | None
    max_time: float | None
    random_state: RandomState

    @abstractmethod
    def _sizes(self, n_windows: int) -> tuple[int, int | None, int]:
        """The hidden units in a layer, the factors and the layers."""

    def _fit(
        self, form: SeriesForm, pieces: list[Piece], styles: list, weights: np.ndarray, clock: Clock
    ) -> Self:
        """Each sequence has a row of ``weights`` over the ``styles``."""
        n_channels = len(form.channels)
        n_windows = sum(max(len(each.numbers) - self.order, 0) for each in pieces)
        n_hidden, n_factors, n_layers = self._sizes(n_windows)
        _check_lengths(pieces, n_layers * self.order + 1, self.order)
        if (size := self.order * max(n_channels, n_hidden * (n_layers > 1))) > MAX_HISTORY:
            raise ValueError(
                f"The history has {size:,} numbers, and the limit is {MAX_HISTORY:,}. Lower the "
                "order, or check that rows are frames and columns are channels."
            )
        pieces = without_glitches(pieces, fences := fences_of(pieces), form.channels)
        names = None if form.library == "numpy" else form.channels
        frames = np.concatenate([each.numbers for each in pieces], dtype=np.float64)
        channels, seed = (
            Channels.of(Rows(frames, names=names), self.visible),
            draw_seed(self.random_state),
        )
        timeline = _timeline(pieces, channels, self.order)
        job = SeriesJob(
            self, timeline, weights, channels.least_variance, n_hidden, n_factors, seed, clock
        )
        model = job.model(n_layers)
        self._adopt(form, channels, model, styles, job.history)
        self._own_seed, self._n_draws, self._fences = seed, 0, fences
        self.tethered_ = strays((seed, 43), model)
        return self

    def _adopt(
        self, form: SeriesForm, channels: Channels, model: SeriesModel, styles: list, history: dict
    ) -> None:
        self._form, self._channels, self._model, self.history_ = form, channels, model, history
        self._styles, self.channels_, self.features_ = styles, form.channels, form.motion
        self.visible_ = "bernoulli" if channels.binary else "gaussian"
        self.n_features_in_, self.n_initial_ = len(form.channels), len(model.stack) * model.order

    def _prepared(
        self, sequences: Any, styles: Any, least: int, literal: bool = False
    ) -> tuple[list[Piece], Timeline, np.ndarray]:
        check_is_fitted(self)
        column = style_column(sequences, styles)
        pieces = self._form.pieces(sequences, column)
        pieces = pieces if literal else without_glitches(pieces, self._fences, self.channels_)
        _check_lengths(pieces, least, self._model.order)
        timeline = _timeline(pieces, self._channels, self._model.order)
        styles = styles if column is None else [each.style for each in pieces]
        if styles is not None:
            return pieces, timeline, self._schedule(styles, len(pieces), "sequences")
        if len(self._styles) == 1:
            return pieces, timeline, np.ones((len(pieces), 1))
        even = np.full((len(pieces), len(self._styles)), 1 / len(self._styles))
        likeliest = self._model.likeliest_styles(self._model.filled(timeline, even))
        if likeliest.min() < 0:
            name = pieces[likeliest.argmin()].name
            raise ValueError(f"Name the style of {name}, which is too short to tell it.")
        return pieces, timeline, np.eye(len(self._styles))[likeliest]

    def _schedule(self, style: Any, count: int, what: str) -> np.ndarray:
        if self._styles == [None]:
            raise ValueError("This model was trained without styles.")
        return schedule(style, self._styles, count, what)

    def _export(self) -> tuple[Description, Arrays]:
        arrays = (
            self._model.arrays()
            | named("history", self.history_)
            | named("channels", vars(self._channels))
        )
        return {
            "form": self._form.exported(),
            "styles": self._styles,
            "shape": [len(self._model.stack), self._model.order],
            "binary": self._channels.binary,
            "tethered": self.tethered_,
            "seed": self._own_seed,
            "n_draws": self._n_draws,
        }, arrays | {"fences": self._fences}

    def _import(self, state: Description, arrays: Arrays) -> None:
        channels = Channels(**under(arrays, "channels/"), binary=state["binary"])
        form, model = SeriesForm.imported(state["form"]), SeriesModel.of(arrays, *state["shape"])
        self._adopt(form, channels, model, state["styles"], under(arrays, "history/"))
        self._own_seed, self._n_draws = state["seed"], state["n_draws"]
        self.tethered_, self._fences = state["tethered"], arrays["fences"]

    def _summary(self) -> dict[str, Any]:
        sizes = (str(rbm.hidden_bias.shape[1]) for _, rbm in self._model.stack)
        facts = {"Channels": f"{self.n_features_in_} {self.visible_}", **self._form.facts()}
        facts |= {} if self._styles == [None] else {"Styles": listed(self._styles)}
        return facts | {"Past frames": str(self._model.order), "Hidden units": ", ".join(sizes)}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tethered_")


def style_column(sequences: Any, styles: Any) -> str | None:
    """The ``styles``, if they name a column of the tables."""
    columns = getattr(items_of(sequences)[0][0], "columns", ())
    return styles if isinstance(styles, str) and styles in columns else None


def _timeline(pieces: list[Piece], channels: Channels, order: int) -> Timeline:
    values = []
    for piece in pieces:
        with blaming(piece.name) if len(pieces) > 1 else nullcontext():
            values.append(channels.encode(piece.numbers))
    return Timeline.of(values, order)


def _check_lengths(pieces: list[Piece], least: int, order: int) -> None:
    for piece in pieces:
        if len(piece.numbers) < least:
            raise ValueError(
                f"There are {len(piece.numbers)} frames in {piece.name}, "
                f"but a model of order {order} needs at least {least}."
            )
