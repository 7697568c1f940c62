"""The restricted Boltzmann machine."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
import optax
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags, check_scalar
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from reverie.estimators import rbm_compiled as compiled
from reverie.estimators.base import Estimator, draw_seed
from reverie.estimators.encoding import UNITS, Encoding, Kind
from reverie.estimators.rbm_fit import fit
from reverie.estimators.rbm_learned import Learned
from reverie.estimators.rbm_parameters import Parameters
from reverie.estimators.rbm_stream import partial_fit
from reverie.estimators.rows import Rows, checked_weights
from reverie.io.model_file import Arrays, Description
from reverie.keys import Seed
from reverie.likelihood.bounds import LogPartition
from reverie.sampling.atlas import mixer
from reverie.sampling.equilibrium import N_CHAINS, Mixing

_AUTO = StrOptions({"auto"})
_COUNT = Interval(Integral, 1, 1 << 31, closed="left")
_POSITIVE = Interval(Real, 0, None, closed="neither")
_MAX_CELLS = 1 << 31


class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Restricted Boltzmann machine: features, samples and a normalised likelihood.

    Parameters
    ----------
    n_components : int or "auto"
        Number of hidden units. By default 32 to 500, by the numbers of rows and columns.
    visible : {"auto", "bernoulli", "spin", "categorical", "gaussian"}
        Kind of the visible units. By default values in [0, 1] and images of bytes are Bernoulli,
        -1/+1 is spin, and other numbers are Gaussian. Categorical data are integer codes.
    hidden : {"bernoulli", "spin"}
        Kind of the hidden units.
    method : {"auto", "cd", "pcd", "jumps", "pt"}
        Where the model's samples come from: chains started at the data (cd), persistent chains
        (pcd), or those with mode jumps or parallel tempering. The default has jumps, and also
        tempering for small models when n_iter is "auto".
    gibbs_steps : int or "auto"
        Gibbs sweeps for each update. By default 1, or 3 where the default method tempers.
    optimizer : {"auto", "rmsprop", "adam", "sgd"} or optax.GradientTransformation
        By default RMSProp, or SGD if learning_rate is a number.
    learning_rate : float or "auto"
        The rate at the start. It multiplies the updates of an Optax optimizer.
    schedule : {"auto", "linear", "constant"}
        Whether the rate falls linearly to zero. By default it does so over the whole run, but with
        SGD over the last quarter, and with an Optax optimizer not at all.
    batch_size : int or "auto"
        Rows in an update, and number of chains. By default 100, but 10 with SGD, and fewer in a
        run too short for 1,000 updates.
    n_iter : int or "auto"
        Exact number of epochs. By default the length follows from the data's shape, and held-out
        rows guard against overfitting and collapse.
    weight_decay : float or "auto"
        Coefficient of an L2 penalty on the weights. By default a heavy-tailed prior whose strength
        follows from the data, or no penalty with SGD.
    sparsity_target : float, optional
        Share of the rows for which each hidden unit should be on.
    sparsity_cost : float
        How hard the hidden units are pushed towards sparsity_target.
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
        The weights; (n_components, n_features, n_letters) for categorical units.
    intercept_visible_ : ndarray of shape (n_features,) or (n_features, n_letters)
    intercept_hidden_ : ndarray of shape (n_components,)
    variance_ : ndarray of shape (n_features,) or None
        Variance of Gaussian visible units given the hidden ones.
    visible_ : str
        The kind of visible unit in use.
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
        "n_components": [_COUNT, _AUTO],
        "visible": [StrOptions({"auto", *UNITS})],
        "hidden": [StrOptions({"bernoulli", "spin"})],
        "method": [StrOptions({"auto", "cd", "pcd", "jumps", "pt"})],
        "gibbs_steps": [_COUNT, _AUTO],
        "optimizer": [StrOptions({"auto", "rmsprop", "adam", "sgd"}), optax.GradientTransformation],
        "learning_rate": [_POSITIVE, _AUTO],
        "schedule": [StrOptions({"auto", "linear", "constant"})],
        "batch_size": [_COUNT, _AUTO],
        "n_iter": [Interval(Integral, 0, None, closed="left"), _AUTO],
        "weight_decay": [Interval(Real, 0, None, closed="left"), _AUTO],
        "sparsity_target": [Interval(Real, 0, 1, closed="neither"), None],
        "sparsity_cost": [_POSITIVE],
        "max_time": [_POSITIVE, None],
        "precision": [StrOptions({"float32", "bfloat16"})],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        visible: Literal["auto", Kind] = "auto",
        hidden: Literal["bernoulli", "spin"] = "bernoulli",
        method: Literal["auto", "cd", "pcd", "jumps", "pt"] = "auto",
        gibbs_steps: int | Literal["auto"] = "auto",
        optimizer: Literal["auto", "rmsprop", "adam", "sgd"]
        | optax.GradientTransformation = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        schedule: Literal["auto", "linear", "constant"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        n_iter: int | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        sparsity_target: float | None = None,
        sparsity_cost: float = 5.0,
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
        self.sparsity_target = sparsity_target
        self.sparsity_cost = sparsity_cost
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
        **settings: Any,
    ) -> Self:
        """A model with the given parameters, shaped as the attributes of those names.

        ``variance`` is for Gaussian units. Other ``settings`` go to the constructor.
        """
        if visible not in UNITS:
            raise ValueError(f"visible must be one of {', '.join(UNITS)}, not {visible!r}.")
        given = (
            np.array(part, float) for part in (components, intercept_visible, intercept_hidden)
        )
        parameters = Parameters(*given)
        if visible == "gaussian":
            shape = np.shape(variance) or parameters.intercept_visible.shape
            parameters = parameters._replace(variance=np.full(shape, variance, float))
        parameters.check(visible)
        rbm = cls(len(parameters.components), visible=visible, **settings)
        rbm._validate_params()
        seed = draw_seed(rbm.random_state)
        rbm._adopt(parameters, Learned.given(parameters, visible, rbm.hidden, seed))
        rbm.n_features_in_ = parameters.components.shape[1]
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
        """Learn from the rows of ``X``: an array, a sparse matrix or a frame of numbers.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features) or (n_rows, height, width)
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional
            Rows are visited in proportion to their weights.
        validation : like X, optional
            Rows to watch in place of a held-out part of ``X``. They are never trained on.
        groups : array-like of shape (n_rows,), optional
            Rows with the same label are held out together or not at all.
        """
        self._validate_params()
        rows, draft = Rows.of(X), clone(self)  # a refused fit leaves the old model whole
        draft._match_columns(X, rows, reset=True)
        weights = checked_weights(sample_weight, len(rows))
        watched = None if validation is None else draft._match_columns(validation)
        self._adopt(*fit(self, rows, weights, watched, groups))
        self._match_columns(X, rows, reset=True)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Make one pass over a chunk of any size, going on from the present model if there is one.

        The first 100 rows or more decide the kind of units and their scale.
        """
        self._validate_params()
        fitted, rows = self.__sklearn_is_fitted__(), Rows.of(X)
        self._match_columns(X, rows, reset=not fitted)
        self._adopt(*partial_fit(self, rows, (self._model(), self._learned) if fitted else None))
        return self

    def transform(self, X: Any) -> NDArray[np.floating]:
        """The mean of each hidden unit given each row."""
        rows = self._rows(X)
        return self._apply(compiled.hidden_means, rows, dtype=rows.float_type)

    def inverse_transform(self, H: Any) -> Any:
        """The mean of each visible unit, or its likeliest letter, given hidden values."""
        model, rows = self._model(), Rows.of(H)
        if rows.n_columns != self._n_features_out:
            raise ValueError(
                f"H has {rows.n_columns} columns, for {self._n_features_out} hidden units."
            )
        Encoding.identity("gaussian", rows.n_columns).check(rows)
        encoding, layout = self._learned.encoding, self._learned.layout
        means = encoding.decode(compiled.apply(compiled.visible_means, model, rows))
        return (layout if encoding.n_letters else layout.as_floats()).restore(means, rows.index)

    def free_energy(self, X: Any) -> NDArray[np.float64]:
        """Each row's ``-log p(row) - log Z``."""
        return self._apply(compiled.free_energies, self._rows(X))

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Each row's normalised log-likelihood in nats; a log-density for Gaussian units.

        For grey values it is a lower bound on the expected log-likelihood of a binary row drawn
        with those probabilities.
        """
        return -self.free_energy(X) - self.log_partition().value

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean of `score_samples`."""
        energies = self.free_energy(X)
        mean = np.average(energies, weights=checked_weights(sample_weight, len(energies)))
        return float(-mean - self.log_partition().value)

    def log_partition(
        self,
        method: Literal["auto", "exact", "ais"] = "auto",
        *,
        n_chains: int | None = None,
        n_temperatures: int | None = None,
    ) -> LogPartition:
        """Log Z with a 95% interval. The default result is kept, for `score` and `save`,
        until a later call finds a narrower one.

        Parameters
        ----------
        method : {"auto", "exact", "ais"}
            By default exact if a layer has at most about 24 binary units.
        n_chains : int, optional
            Chains in each direction of AIS; 128 by default.
        n_temperatures : int, optional
            Steps in each direction. By default they grow until the interval is narrow.
        """
        if method not in ("auto", "exact", "ais"):
            raise ValueError(f"method must be 'auto', 'exact' or 'ais', not {method!r}.")
        _check_count(n_chains, "n_chains", 2)
        _check_count(n_temperatures, "n_temperatures", 1)
        model = self._model()
        return self._learned.log_partition(model, method, n_chains, n_temperatures)

    def gibbs(self, X: Any, n_steps: int = 1) -> Any:
        """The rows after some Gibbs sweeps. Each call draws afresh."""
        if getattr(X, "ndim", None) == 1:
            return self.gibbs(np.asarray(X)[None], n_steps)[0]
        _check_count(n_steps, "n_steps", 1)
        rows, seed, count = self._rows(X), self._next_seed(), np.array(n_steps, np.int32)
        values = self._apply(compiled.swept, rows, count, dtype=np.float32, seed=seed)
        return rows.layout.restore(self._learned.encoding.decode(values), rows.index)

    def sample(
        self,
        n_samples: int = 1,
        *,
        given: Mapping[Any, float] | None = None,
        n_steps: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> Any:
        """New rows from the model, of the same type, columns and dtypes as the training data.

        Parameters
        ----------
        n_samples : int
        given : dict, optional
            Values to condition on, by column name or position.
        n_steps : int, optional
            Steps between draws from a chain. By default as many as the chains need to mix.
        random_state : int or RandomState, optional
            By default each call draws afresh, from the estimator's own seed.
        """
        model = self._model()
        encoding, layout = self._learned.encoding, self._learned.layout
        check_scalar(
            n_samples, "n_samples", Integral, min_val=1, max_val=_MAX_CELLS // encoding.n_columns
        )
        _check_count(n_steps, "n_steps", 1)
        given = {} if given is None else dict(given)
        known = layout.partial_row(given)
        encoding.check(known, gaps=True)
        target = compiled.clamped(model, encoding.encode(known.matrix[0])) if given else model
        seed = self._next_seed() if random_state is None else (draw_seed(random_state),)
        draws = self._learned.sampler(seed, model, target).draws(n_steps)
        values = np.empty((n_samples, encoding.n_columns), np.float32)
        for start, states in zip(range(0, n_samples, N_CHAINS), draws, strict=False):
            values[start : start + N_CHAINS] = model.visible.values(states)[: n_samples - start]
        values = encoding.decode(values)
        return layout.restore(known.filled(values) if given else values)

    def impute(self, X: Any) -> Any:
        """``X`` with each NaN replaced by its best guess given the rest of its row."""
        rows, model = self._rows(X, gaps=True), self._model()
        encoding, seed = self._learned.encoding, (self._learned.seed, 7)
        kernel = mixer(self._learned.located(model)[1].landmarks(seed, model), 0.25)
        guesses = self._apply(compiled.completed, rows, kernel, seed=seed)
        return rows.layout.restore(rows.filled(encoding.decode_guess(guesses)), rows.index)

    def mixing(self) -> Mixing:
        """How fast the chains behind `sample` forget their place: ``lags`` and ``memories``."""
        model = self._model()
        return self._learned.sampler((self._learned.seed, 8), model, model).settle()

    def _adopt(self, parameters: Parameters, learned: Learned) -> None:
        self.components_, self.intercept_visible_, self.intercept_hidden_, self.variance_ = (
            parameters
        )
        self.visible_, self.h_samples_ = learned.encoding.kind, learned.atlas.chains
        self.row_shape_ = tuple(learned.layout.shape)
        self.history_, self.n_iter_ = learned.history, learned.n_iter
        self._learned, self._n_features_out = learned, len(self.components_)

    def _parameters(self) -> Parameters:
        check_is_fitted(self)
        return Parameters(
            self.components_, self.intercept_visible_, self.intercept_hidden_, self.variance_
        )

    def _model(self) -> compiled.Model:
        """The energy, built from the public attributes so that changes to them count."""
        return self._parameters().energy(self._learned.encoding, self._learned.hidden)

    def _match_columns(self, X: Any, rows: Rows | None = None, *, reset: bool = False) -> Rows:
        rows = rows or Rows.of(X)
        named = rows.layout.columns is not None
        validate_data(self, X if named else rows.matrix, reset=reset, skip_check_array=True)
        known = None if reset or not self.__sklearn_is_fitted__() else self._learned.layout.columns
        if named and known not in (None, rows.layout.columns):  # scikit-learn checks only strings
            raise ValueError("X must have the training data's column names, in the same order.")
        return rows

    def _rows(self, X: Any, *, gaps: bool = False) -> Rows:
        check_is_fitted(self)
        rows = self._match_columns(X)
        self._learned.encoding.check(rows, gaps=gaps)
        return rows

    def _apply(self, function: Any, rows: Rows, *arguments: Any, **options: Any) -> Any:
        model, encode = self._model(), self._learned.encoding.encode
        return compiled.apply(function, model, rows, *arguments, encode=encode, **options)

    def _next_seed(self) -> Seed:
        self._learned.n_draws += 1
        return (self._learned.seed, 6, self._learned.n_draws)

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = self._learned.export(self._model())
        state["feature_names"] = list(getattr(self, "feature_names_in_", []))
        named = self._parameters()._asdict()
        return state, arrays | {name: part for name, part in named.items() if part is not None}

    def _import(self, state: Description, arrays: Arrays) -> None:
        parameters = Parameters(
            **{name: arrays[name] for name in Parameters._fields if name in arrays}
        )
        self._adopt(parameters, Learned.imported(state, arrays))
        self.n_features_in_ = self.components_.shape[1]
        if state["feature_names"]:
            self.feature_names_in_ = np.array(state["feature_names"], object)

    def _summary(self) -> dict[str, Any]:
        return self._learned.summary(self._model())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_learned")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


BernoulliRBM = RBM
"""The name under which scripts for scikit-learn import it."""


def _check_count(value: int | None, name: str, least: int) -> None:
    if value is not None:
        check_scalar(value, name, Integral, min_val=least, max_val=(1 << 31) - 1)
