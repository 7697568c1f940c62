"""The conditional RBM, for series."""

from typing import Any, ClassVar, Literal, Self

import numpy as np

from reverie.estimators.base import COUNT, RandomState
from reverie.estimators.rbm_recipe import unless_auto
from reverie.estimators.series import SeriesEstimator
from reverie.estimators.series_base import SERIES_CONSTRAINTS
from reverie.estimators.stacking import Clock
from reverie.forms.series import SeriesForm


class ConditionalRBM(SeriesEstimator):
    """An RBM for each frame of a series, whose biases the last few frames set.

    Parameters
    ----------
    n_components : int or "auto"
        Hidden units in each layer. By default from 16 to 200, by the number of frames.
    order : int
        Past frames that each frame depends on.
    n_layers : int
        Each further layer models the series of the hidden units below it.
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
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SERIES_CONSTRAINTS,
        "n_layers": [COUNT],
    }

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        order: int = 6,
        n_layers: int = 1,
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
        self.n_layers = n_layers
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

    def fit(self, sequences: Any, y: Any = None) -> Self:
        """Learn from a list of sequences, or from one. NaN marks a missing cell."""
        self._validate_params()
        clock, form = Clock(self.max_time), SeriesForm.of(sequences, self.frame_rate)
        pieces = form.pieces(sequences)
        return self._fit(form, pieces, [None], np.ones((len(pieces), 1)), clock)

    def _sizes(self, n_windows: int) -> tuple[int, None, int]:
        n_hidden = int(np.clip(1.5 * n_windows**0.5, 16, 200))
        return unless_auto(self.n_components, n_hidden), None, self.n_layers
