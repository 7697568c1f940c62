"""The restricted Boltzmann machine."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
import optax
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions

from reverie.encoding.kinds import Kind
from reverie.estimators.base import AUTO, COUNT, PENALTY, POSITIVE, draw_seed
from reverie.estimators.learned import Learned
from reverie.estimators.rbm_fit import fit
from reverie.estimators.rbm_methods import FittedRBM
from reverie.estimators.rbm_parameters import HIDDEN, Hidden, Parameters
from reverie.estimators.rbm_stream import partial_fit

_KINDS = get_args(Kind)


class RBM(FittedRBM):
    """Restricted Boltzmann machine: features, samples and a normalised likelihood.

    Parameters
    ----------
    n_components : int or "auto"
        Number of hidden units. By default 32 to 500, by the numbers of rows and columns.
    visible : {"auto", "bernoulli", "spin", "categorical", "gaussian", "counts"} or dict
        Kind of the visible units. By default each column of a frame gets its own type. In an
        array, values in [0, 1] and images of bytes are Bernoulli, -1/+1 is spin, sparse whole
        numbers are word counts, and other numbers are Gaussian. A dict sets the types of some
        columns: binary, categorical, ordinal, count, real, ignore, or a list of labels in order.
    hidden : {"auto", "bernoulli", "spin", "gaussian", "mixed", "drelu", "noisy_relu"}
        Kind of the hidden units. By default Bernoulli, but for a table an eighth are Gaussian
        ("mixed").
    method : {"auto", "cd", "pcd", "jumps", "pt"}
        Where the model's samples come from: chains started at the data (cd), persistent chains
        (pcd), or those with mode jumps or parallel tempering. The default has jumps, and also
        tempering for small models when n_iter is "auto".
    gibbs_steps : int or "auto"
        Gibbs sweeps for each update. By default 1, but 2 where the default method tempers, and
        4 for a short alignment.
    optimizer : {"auto", "rmsprop", "adam", "sgd"} or optax.GradientTransformation
        By default RMSProp, or SGD if learning_rate is a number.
    learning_rate : float or "auto"
        The rate at the start. It multiplies the updates of an Optax optimizer.
    schedule : {"auto", "linear", "constant"}
        Whether the rate falls linearly to zero. By default it does so over the whole run, but with
        SGD over the last quarter, and with an Optax optimizer not at all.
    batch_size : int or "auto"
        Rows in an update, and number of chains. By default 100, but 200 where the default method
        tempers, 10 with SGD, and fewer in a run too short for 1,000 updates.
    n_iter : int or "auto"
        Exact number of epochs. By default the length follows from the data's shape, and held-out
        rows guard against overfitting and collapse.
    weight_decay : float or "auto"
        Coefficient of an L2 penalty on the weights. By default a heavy-tailed prior whose strength
        follows from the data, or no penalty with SGD.
    l1_squared : float or "auto"
        Coefficient of a penalty on the square of each hidden unit's L1 norm, which makes the
        weights sparse. By default 0.1 for dReLU units on an alignment, and else none.
    max_identity : float, "auto" or None
        Sequences that agree at more than this share of an alignment's sites split one weight,
        unless sample_weight is given. By default 0.8, but 0.9 below 100 sites.
    sparsity_target : float, optional
        Share of the rows for which each hidden unit should be on.
    sparsity_cost : float
        How hard the hidden units are pushed towards sparsity_target.
    binarize : bool
        Whether grey values are drawn afresh as 0 or 1 each time that training visits them, so that
        the model is one of black and white rows.
    max_time : float, optional
        Seconds after which training ends. The rate then decays in time for it.
    precision : {"float32", "bfloat16"}
        Precision of the matrix products in training. Everything else is always in float32.
    random_state : int, RandomState or None
        Seed of training, sampling and AIS.
    verbose : bool or int
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights; (n_components, n_features, n_letters) for categorical units, and for a table
        (n_components, n_levels), with each column's levels in turn.
    intercept_visible_ : ndarray of shape (n_features,) or (n_features, n_letters)
    intercept_hidden_ : ndarray of shape (n_components,)
    variance_ : ndarray of shape (n_features,) or None
        Variance of Gaussian visible units given the hidden ones.
    potential_ : ndarray of shape (n_components, 3) or None
        The curvatures above and below zero, and the gap, of dReLU hidden units.
    visible_ : str or dict
        The kind of visible unit in use, or the type of each column of a mixed table.
    hidden_ : str
        The kind of hidden unit in use.
    row_shape_ : tuple of int
        The shape of one row of the data, such as (28, 28).
    h_samples_ : ndarray of shape (n_chains, n_components)
        Hidden states of the model's own chains, from which sampling starts.
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value, for "seconds", "learning_rate" and "reconstruction". A watched
        fit adds the log-likelihoods "training" and "validation".
    n_iter_ : int
        Epochs begun.

    Examples
    --------
    >>> import numpy as np
    >>> from reverie import RBM
    >>> X = np.repeat([[0, 0, 1, 1], [1, 1, 0, 0]], 500, axis=0)
    >>> rbm = RBM(n_components=4, random_state=0).fit(X)
    >>> round(rbm.score(X), 1)  # two equally likely rows: log(1/2)
    -0.7
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [COUNT, AUTO],
        "visible": [StrOptions({"auto", *_KINDS}), Mapping],
        "hidden": [StrOptions({"auto", *HIDDEN})],
        "method": [StrOptions({"auto", "cd", "pcd", "jumps", "pt"})],
        "gibbs_steps": [COUNT, AUTO],
        "optimizer": [StrOptions({"auto", "rmsprop", "adam", "sgd"}), optax.GradientTransformation],
        "learning_rate": [POSITIVE, AUTO],
        "schedule": [StrOptions({"auto", "linear", "constant"})],
        "batch_size": [COUNT, AUTO],
        "n_iter": [Interval(Integral, 0, None, closed="left"), AUTO],
        "weight_decay": [PENALTY, AUTO],
        "l1_squared": [PENALTY, AUTO],
        "max_identity": [Interval(Real, 0, 1, closed="right"), AUTO, None],
        "sparsity_target": [Interval(Real, 0, 1, closed="neither"), None],
        "sparsity_cost": [POSITIVE],
        "binarize": ["boolean"],
        "max_time": [POSITIVE, None],
        "precision": [StrOptions({"float32", "bfloat16"})],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        visible: Literal["auto", Kind] | Mapping[Any, Any] = "auto",
        hidden: Literal["auto", Hidden] = "auto",
        method: Literal["auto", "cd", "pcd", "jumps", "pt"] = "auto",
        gibbs_steps: int | Literal["auto"] = "auto",
        optimizer: Literal["auto", "rmsprop", "adam", "sgd"]
        | optax.GradientTransformation = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        schedule: Literal["auto", "linear", "constant"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        n_iter: int | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        l1_squared: float | Literal["auto"] = "auto",
        max_identity: float | Literal["auto"] | None = "auto",
        sparsity_target: float | None = None,
        sparsity_cost: float = 5.0,
        binarize: bool = False,
        max_time: float | None = None,
        precision: Literal["float32", "bfloat16"] = "float32",
        random_state: int | np.random.RandomState | None = None,
        verbose: bool | int = 0,
    ) -> None:
        self.n_components = n_components
        self.visible = visible
        self.hidden = hidden
        self.method = method
        self.gibbs_steps = gibbs_steps
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.weight_decay = weight_decay
        self.l1_squared = l1_squared
        self.max_identity = max_identity
        self.sparsity_target = sparsity_target
        self.sparsity_cost = sparsity_cost
        self.binarize = binarize
        self.max_time = max_time
        self.precision = precision
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_parameters(
        cls,
        components: ArrayLike,
        intercept_visible: ArrayLike,
        intercept_hidden: ArrayLike,
        visible: Kind = "bernoulli",
        *,
        variance: ArrayLike = 1.0,
        potential: ArrayLike = (1.0, 1.0, 0.0),
        **settings: Any,
    ) -> Self:
        """A model with the given parameters, shaped as the attributes of those names.

        ``variance`` is for Gaussian visible units, and ``potential`` for dReLU hidden ones. Other
        ``settings`` go to the constructor.
        """
        if visible not in _KINDS:
            raise ValueError(f"visible must be one of {', '.join(_KINDS)}, not {visible!r}.")
        given = (
            np.array(part, float) for part in (components, intercept_visible, intercept_hidden)
        )
        parameters = Parameters(*given)
        if visible == "gaussian":
            shape = np.shape(variance) or parameters.intercept_visible.shape
            parameters = parameters._replace(variance=np.full(shape, variance, float))
        hidden = settings.get("hidden", "auto").replace("auto", "bernoulli")
        if hidden == "drelu":
            shape = (len(parameters.components), *np.shape(potential)[-1:])
            parameters = parameters._replace(potential=np.full(shape, potential, float))
        parameters.check(visible)
        rbm = cls(len(parameters.components), visible=visible, **settings)
        rbm._validate_params()
        seed = draw_seed(rbm.random_state)
        rbm._adopt(parameters, Learned.given(parameters, visible, hidden, seed))
        return rbm

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        validation: Any = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from the rows of ``X``, in which any cell may be missing.

        Parameters
        ----------
        X : array, sparse matrix, frame, Alignment or list of texts
            An array may have the shape (n_rows, height, width).
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional
            Rows are visited in proportion to their weights.
        validation : like X, optional
            Rows to watch in place of a held-out part of ``X``. They are never trained on.
        groups : array-like of shape (n_rows,), optional
            Rows with the same label are held out together or not at all.
        """
        self._validate_params()
        self._adopt(*fit(self, X, sample_weight, validation, groups))
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Make one pass over a chunk of any size, going on from the present model if there is one.

        The first 100 rows or more decide the kind of units and their scale.
        """
        self._validate_params()
        fitted = (self._model(), self._learned) if self.__sklearn_is_fitted__() else None
        n_draws = self._n_draws if fitted else 0
        self._adopt(*partial_fit(self, X, fitted))
        self._n_draws = n_draws
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


BernoulliRBM = RBM
"""The name under which scripts for scikit-learn import it."""
