"""What a fitted estimator of series can do."""

from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from reverie.estimators.base import (
    RandomState,
    check_count,
)
from reverie.estimators.series_base import SeriesBase
from reverie.estimators.series_model import N_SWEEPS
from reverie.estimators.tethering import loosened
from reverie.estimators.timeline import Timeline
from reverie.forms.series import Piece, items_of

_MOST_CELLS = 1 << 30


class Forecast(NamedTuple):
    """The mean of each coming frame, and the ends of its interval."""

    mean: Any
    lower: Any
    upper: Any


class SeriesEstimator(SeriesBase):
    """Sequences are arrays of shape (n_frames, n_channels), tables or clips: one, or a list."""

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
        pieces, timeline, weights = self._prepared(
            sequences, styles, self.n_initial_ + 1, literal=True
        )
        scores = self._model.scores((self._own_seed, 42), timeline, weights, n_temperatures)
        if (whitener := self._model.stack[0].past.whitener) is not None:
            scores += np.linalg.slogdet(whitener / self._channels.scale)[1]
        return self._by_sequence(sequences, pieces, timeline.apart(scores, self.n_initial_))

    def score(self, sequences: Any, styles: Any = None) -> float:
        """The mean of `score_samples`."""
        return mean_score(self.score_samples(sequences, styles))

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


def mean_score(scores: Any) -> float:
    flat = np.hstack(scores) if isinstance(scores, list) else scores
    if np.isnan(flat).all():
        raise ValueError("Every frame has a gap in it or in its history; impute them first.")
    return float(np.nanmean(flat))
