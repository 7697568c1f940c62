"""The factored conditional RBM, for series in several styles."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from reverie.estimators.base import AUTO, COUNT, RandomState
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.series import SeriesEstimator
from reverie.estimators.series_base import SERIES_CONSTRAINTS, style_column
from reverie.estimators.stacking import Clock
from reverie.forms.series import SeriesForm, items_of, name_of
from reverie.forms.styles import distinct, schedule, styles_from

MAX_STYLES = 1000


class FactoredConditionalRBM(SeriesEstimator):
    """A conditional RBM in which a style gates every pathway. Styles can be blended and switched.

    Parameters
    ----------
    n_components : int or "auto"
        Hidden units. By default from 24 to 600, by the number of frames.
    order : int
        Past frames that each frame depends on.
    n_factors : int or "auto"
        Factors in each pathway. By default a third of the hidden units, and at least 32.
    visible : {"auto", "bernoulli", "gaussian"}
        By default binary if the data have only two values, and else real.
    frame_rate : float, optional
        For motion capture, the rate to resample to. By default from 30 to 60 frames a second.
    n_iter : int or "auto"
        Epochs. By default as many as help on held-out stretches.
    learning_rate : float or "auto"
        Adam's rate at the start, from which it falls to zero.
    batch_size : int or "auto"
        Frames in an update.
    gibbs_steps : int or "auto"
        Sweeps of contrastive divergence. By default 1 for real frames and 3 for binary ones.
    weight_decay : float or "auto"
        Weight of the squared weights. By default it falls with the number of frames.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training.
    verbose : bool or int
        Whether to show progress bars on standard error.

    Attributes
    ----------
    channels_ : list
        The names or numbers of the modelled channels.
    features_ : MotionFeatures or None
        For motion capture, what turns clips into channels and back.
    n_initial_ : int
        The frames that `generate` needs to start from.
    tethered_ : bool
        Whether trial runs strayed from the data, so that `generate` keeps a short tether.
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value for the first layer, among them "training_loss".
    styles_ : list
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SERIES_CONSTRAINTS,
        "n_factors": [COUNT, AUTO],
    }

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        order: int = 6,
        n_factors: int | Literal["auto"] = "auto",
        visible: Literal["auto", "bernoulli", "gaussian"] = "auto",
        frame_rate: float | None = None,
        n_iter: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        gibbs_steps: int | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.n_components = n_components
        self.order = order
        self.n_factors = n_factors
        self.visible = visible
        self.frame_rate = frame_rate
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.gibbs_steps = gibbs_steps
        self.weight_decay = weight_decay
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, sequences: Any, styles: Any = None) -> Self:
        """Learn from a list of sequences and a style for each. NaN marks a missing cell.

        ``styles`` may also name a column, or map the sequences' names or indices to styles. Clips
        that were read from a folder take theirs from its subfolders, or else from the words in
        which their names differ.
        """
        self._validate_params()
        clock, column = Clock(self.max_time), style_column(sequences, styles)
        form = SeriesForm.of(sequences, self.frame_rate, column)
        pieces, names = form.pieces(sequences, column), list(map(name_of, items_of(sequences)[0]))
        if column is not None:
            styles = [piece.style for piece in pieces]
        elif isinstance(styles, str):
            raise ValueError(f"There is no column {styles!r}; give a style for each sequence.")
        elif isinstance(styles, Mapping):
            keys = [name or at for at, name in enumerate(names)]
            if lacking := [key for key in keys if key not in styles]:
                raise ValueError(f"styles has no entry for sequence {lacking[0]!r}.")
            styles = [styles[key] for key in keys]
        elif styles is None and not all(names):
            return self._fit(form, pieces, [None], np.ones((len(pieces), 1)), clock)
        styles = styles_from(names) if styles is None else list(styles)
        styles = [styles[piece.item] for piece in pieces] if len(styles) == len(names) else styles
        if len(known := distinct(styles)) > MAX_STYLES:
            raise ValueError(f"There are {len(known):,} styles, and the limit is {MAX_STYLES:,}.")
        return self._fit(
            form, pieces, known, schedule(styles, known, len(pieces), "sequences"), clock
        )

    @property
    def styles_(self) -> list[Any]:
        check_is_fitted(self)
        return [] if self._styles == [None] else list(self._styles)

    def likeliest_styles(self, sequences: Any) -> list[Any]:
        """The style under which each sequence is most probable."""
        weights = self._prepared(sequences, None, self.order + 1)[2]
        return [self._styles[at] for at in weights.argmax(1)]

    def _sizes(self, n_windows: int) -> tuple[int, int, int]:
        n_hidden = unless_auto(self.n_components, int(np.clip(3 * n_windows**0.5, 24, 600)))
        return n_hidden, unless_auto(self.n_factors, max(n_hidden // 3, 32)), 1
