"""What the estimators of series share."""

from abc import abstractmethod
from contextlib import nullcontext
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from reverie.encoding.channels import Channels
from reverie.encoding.rows import Rows, blaming
from reverie.estimators.base import (
    AUTO,
    COUNT,
    POSITIVE,
    Estimator,
    RandomState,
    check_count,
    draw_seed,
    named,
    under,
)
from reverie.estimators.series_fit import SeriesJob
from reverie.estimators.series_model import N_SWEEPS, SeriesModel
from reverie.estimators.stack import SHARED_CONSTRAINTS
from reverie.estimators.stacking import Clock
from reverie.estimators.tethering import loosened, strays
from reverie.estimators.timeline import Timeline
from reverie.forms.base import listed
from reverie.forms.glitches import without_glitches
from reverie.forms.series import Piece, SeriesForm, items_of
from reverie.forms.styles import schedule
from reverie.io.model_file import Arrays, Description

CONDITIONAL_CONSTRAINTS: dict[str, list[Any]] = {
    **{
        n: e
        for n, e in SHARED_CONSTRAINTS.items()
        if n not in ("hidden_layer_sizes", "pretrain_iter")
    },
    "n_components": [COUNT, AUTO],
    "visible": [StrOptions({"auto", "bernoulli", "gaussian"})],
    "gibbs_steps": [COUNT, AUTO],
}
SERIES_CONSTRAINTS = CONDITIONAL_CONSTRAINTS | {"order": [COUNT], "frame_rate": [POSITIVE, None]}
MAX_HISTORY = 6144
_MOST_CELLS = 1 << 30


class Forecast(NamedTuple):
    """The mean of each coming frame, and the ends of its interval."""

    mean: Any
    lower: Any
    upper: Any


class SeriesEstimator(Estimator):
    """Sequences are arrays of shape (n_frames, n_channels), tables or clips: one, or a list."""

    order: int
    visible: str
    frame_rate: float | None
    max_time: float | None
    random_state: RandomState

    @abstractmethod
    def _sizes(self, n_windows: int) -> tuple[int, int | None, int]:
        """The hidden units in a layer, the factors and the layers."""

    def generate(
        self,
        initial: Any,
        n_frames: int,
        *,
        style: Any = None,
        n_steps: int = N_SWEEPS,
        tether: bool | None = None,
        random_state: RandomState = None,
    ) -> Any:
        """Continue a sequence from its end, and return the new frames in its form.

        Parameters
        ----------
        initial : sequence or None
            At least ``order`` frames for each layer. With None, the model makes its own start.
        n_frames : int
        style : label, dict or list, optional
            A style, a blend such as ``{"elderly": 0.7, "active": 0.3}``, or one of these for each
            frame. By default the style that suits ``initial`` best, or a random one.
        n_steps : int
            Gibbs sweeps for each frame.
        tether : bool, optional
            True draws the run back whenever it leaves typical data, and False never does. By
            default it is True if ``tethered_``, and else acts only beyond all that was seen.
        random_state : int, RandomState or None
        """
        check_is_fitted(self)
        check_count(n_steps, "n_steps", 1)
        paths = self._paths(tether, initial, n_frames, 1, style, random_state, n_steps)
        numbers = self._channels.decode(np.concatenate(list(paths))[:, 0])
        return self._form.new(numbers, None if initial is None else items_of(initial)[0][0])

    def sample(
        self, n_frames: int = 300, *, style: Any = None, random_state: RandomState = None
    ) -> Any:
        """A new sequence: `generate` with no initial frames."""
        return self.generate(None, n_frames, style=style, random_state=random_state)

    def forecast(
        self,
        initial: Any,
        n_frames: int,
        *,
        level: float = 0.9,
        n_paths: int = 400,
        style: Any = None,
        random_state: RandomState = None,
    ) -> Forecast:
        """The ``mean`` of the frames to come, and ``lower`` and ``upper`` ends of their intervals.

        Each interval holds a ``level`` share of ``n_paths`` simulated futures. For motion capture
        the three are arrays with a column for each of ``channels_``.
        """
        check_is_fitted(self)
        check_scalar(level, "level", Real, min_val=0, max_val=1, include_boundaries="neither")
        check_count(n_paths, "n_paths", 2)
        after, found = items_of(initial)[0][0], []
        for chunk in self._paths(False, initial, n_frames, n_paths, style, random_state):
            numbers = self._channels.decode(chunk, means=True)
            ends = np.quantile(
                numbers, [0.5 - level / 2, 0.5 + level / 2], 1, method="inverted_cdf"
            )
            found.append([numbers.mean(1), *ends])
        parts = np.concatenate(found, axis=1)
        if self.features_ is not None:
            return Forecast(*parts)
        return Forecast(*(self._form.new(each, after, means=True) for each in parts))

    def impute(self, sequences: Any, styles: Any = None) -> Any:
        """Fill the missing cells from the other channels and the frames on both sides."""
        pieces, timeline, weights = self._prepared(sequences, styles, self.order + 1)
        filled = timeline.apart(self._model.filled(timeline, weights).values)
        pairs = zip(pieces, map(self._channels.decode, filled), strict=True)
        return self._form.refilled(sequences, [each._replace(numbers=new) for each, new in pairs])

    def transform(self, sequences: Any, styles: Any = None) -> Any:
        """The means of the top hidden units, for each frame that has a full history.

        For several sequences it gives a list. Gaps are filled first.
        """
        pieces, timeline, weights = self._prepared(sequences, styles, self.n_initial_ + 1)
        means = self._model.timelines(self._model.filled(timeline, weights), weights)[-1].values
        return self._by_sequence(sequences, pieces, timeline.apart(means, self.n_initial_))

    def score_samples(
        self, sequences: Any, styles: Any = None, *, n_temperatures: int | None = None
    ) -> Any:
        """The log-likelihood of each frame that has a full history, in nats and the data's units.

        For several sequences it gives a list. A frame with a gap in it or in its history gets NaN.
        It is exact if a layer has at most 12 binary units. Otherwise it comes from reverse AIS,
        and errs low; for a stack it is a lower bound.
        """
        check_count(n_temperatures, "n_temperatures", 1)
        pieces, timeline, weights = self._prepared(sequences, styles, self.n_initial_ + 1)
        scores = self._model.scores((self._own_seed, 42), timeline, weights, n_temperatures)
        if (whitener := self._model.stack[0].past.whitener) is not None:
            scores += np.linalg.slogdet(whitener / self._channels.scale)[1]
        return self._by_sequence(sequences, pieces, timeline.apart(scores, self.n_initial_))

    def score(self, sequences: Any, styles: Any = None) -> float:
        """The mean of `score_samples`."""
        return mean_score(self.score_samples(sequences, styles))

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
        pieces = without_glitches(pieces, form.channels)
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
        self._own_seed, self._n_draws, self.tethered_ = seed, 0, strays((seed, 43), model)
        return self

    def _adopt(
        self, form: SeriesForm, channels: Channels, model: SeriesModel, styles: list, history: dict
    ) -> None:
        self._form, self._channels, self._model, self.history_ = form, channels, model, history
        self._styles, self.channels_, self.features_ = styles, form.channels, form.motion
        self.visible_ = "bernoulli" if channels.binary else "gaussian"
        self.n_features_in_, self.n_initial_ = len(form.channels), len(model.stack) * model.order

    def _prepared(
        self, sequences: Any, styles: Any, least: int
    ) -> tuple[list[Piece], Timeline, np.ndarray]:
        check_is_fitted(self)
        column = style_column(sequences, styles)
        pieces = self._form.pieces(sequences, column)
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

    def _paths(
        self,
        tether: bool | None,
        initial: Any,
        n_frames: int,
        n_paths: int,
        style: Any,
        random_state: Any,
        n_steps: int = N_SWEEPS,
    ) -> Any:
        model = self._model
        check_count(n_frames, "n_frames", 1)
        if max(n_frames, n_paths * model.order) * self.n_features_in_ > _MOST_CELLS:
            raise ValueError(f"At most {_MOST_CELLS:,} numbers can be made at once.")
        seed = self._seed(random_state)
        styles = None if style is None else self._schedule(style, n_frames, "frames")
        if initial is None:
            first = np.random.default_rng(seed).choice(np.eye(len(self._styles)))
            first = first if styles is None else styles[0]
            frames = model.opening((*seed, 0), first)
        else:
            given = None if styles is None else dict(zip(self._styles, styles[0], strict=True))
            pieces, timeline, (first, *_) = self._prepared(initial, given, self.n_initial_)
            if len(pieces) > 1:
                raise ValueError(f"initial must be one sequence, and not {len(pieces)}.")
            if np.isnan(frames := timeline.values[-self.n_initial_ :]).any():
                frames = self._model.filled(timeline, first[None]).values[-self.n_initial_ :]
        styles = np.tile(first, (n_frames, 1)) if styles is None else styles
        if tether is None and not self.tethered_:
            centred = frames[-model.order :].ravel() - model.stack[0].past.centre
            model = replace(model, tether=loosened(model.tether, centred, first))
        elif tether is not None and not tether:
            model = replace(model, tether=None)
        return model.paths((*seed, 1), Timeline.of([frames], model.order), styles, n_paths, n_steps)

    def _by_sequence(self, sequences: Any, pieces: list[Piece], results: list[np.ndarray]) -> Any:
        return results if items_of(sequences)[1] or len(pieces) > 1 else results[0]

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
        }, arrays

    def _import(self, state: Description, arrays: Arrays) -> None:
        channels = Channels(**under(arrays, "channels/"), binary=state["binary"])
        form, model = SeriesForm.imported(state["form"]), SeriesModel.of(arrays, *state["shape"])
        self._adopt(form, channels, model, state["styles"], under(arrays, "history/"))
        self._own_seed, self._n_draws = state["seed"], state["n_draws"]
        self.tethered_ = state["tethered"]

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


def mean_score(scores: Any) -> float:
    flat = np.hstack(scores) if isinstance(scores, list) else scores
    if np.isnan(flat).all():
        raise ValueError("Every frame has a gap in it or in its history; impute them first.")
    return float(np.nanmean(flat))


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
