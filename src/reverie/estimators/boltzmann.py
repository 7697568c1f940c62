"""The fully connected Boltzmann machine."""

from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from reverie.encoding.switches import Switches
from reverie.estimators.base import AUTO, COUNT, POSITIVE, draw_seed
from reverie.estimators.boltzmann_fit import check_size, fit
from reverie.estimators.boltzmann_learned import PairwiseLearned
from reverie.estimators.boltzmann_methods import FittedBoltzmannMachine
from reverie.forms.arrays import Plain
from reverie.models.boltzmann import to_spins
from reverie.sampling.atlas import Atlas


class BoltzmannMachine(FittedBoltzmannMachine):
    """Fully connected Boltzmann machine: readable couplings, samples and a likelihood.

    The energy is ``-biases_ @ s - s @ couplings_ @ s / 2``, where ``s`` holds the visible units and
    then the hidden ones. They are -1 or +1 if the data are, and otherwise 0 or 1.

    Parameters
    ----------
    n_hidden : int
        Number of hidden units. With none, this is the Ising or pairwise maximum-entropy model.
    weight_decay : float or "auto"
        Strength of a heavy-tailed prior on the couplings, for each row; 0 gives maximum likelihood.
        By default it follows from the data.
    learning_rate : float or "auto"
        The rate of RMSProp at the start, from which it falls to zero. By default 2 over the number
        of units, and at most 0.05.
    batch_size : int
        Rows in an update, and number of chains.
    gibbs_steps : int
        Sweeps over the units for each update.
    n_iter : int or "auto"
        Exact number of epochs. By default there are 5,000 updates, and held-out rows guard against
        overfitting and collapse.
    max_time : float, optional
        Seconds after which training ends. The rate then decays in time for it.
    random_state : int, RandomState or None
        Seed of training, sampling and AIS.
    verbose : bool or int
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    couplings_ : ndarray of shape (n_units, n_units)
        Symmetric, with a zero diagonal.
    biases_ : ndarray of shape (n_units,)
    unit_names_ : list of str
        The names of the modelled columns, or x0, x1, ..., and then hidden0, hidden1, ...
    visible_ : {"bernoulli", "spin"}
        Whether the units are 0/1 or -1/+1.
    row_shape_ : tuple of int
        The shape of one row of the data, such as (28, 28).
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value, as for an RBM. "reconstruction" is the log-pseudolikelihood.
    n_iter_ : int
        Epochs begun.

    Examples
    --------
    >>> from reverie import BoltzmannMachine
    >>> machine = BoltzmannMachine.from_parameters([[0, 1], [1, 0]], [0, 0], "spin")
    >>> round(machine.score([[1, 1]]), 3)  # log(e / (2 e + 2 / e))
    -0.82
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_hidden": [Interval(Integral, 0, None, closed="left")],
        "weight_decay": [Interval(Real, 0, None, closed="left"), AUTO],
        "learning_rate": [POSITIVE, AUTO],
        "batch_size": [Interval(Integral, 1, 1 << 14, closed="both")],
        "gibbs_steps": [COUNT],
        "n_iter": [Interval(Integral, 0, None, closed="left"), AUTO],
        "max_time": [POSITIVE, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        n_hidden: int = 0,
        *,
        weight_decay: float | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int = 100,
        gibbs_steps: int = 1,
        n_iter: int | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool | int = 0,
    ) -> None:
        self.n_hidden = n_hidden
        self.weight_decay = weight_decay
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.gibbs_steps = gibbs_steps
        self.n_iter = n_iter
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_parameters(
        cls,
        couplings: ArrayLike,
        biases: ArrayLike,
        visible: Literal["bernoulli", "spin"] = "bernoulli",
        **settings: Any,
    ) -> Self:
        """A model of 0/1 or -1/+1 units with the given parameters.

        Other ``settings`` go to the constructor; the last ``n_hidden`` units are hidden.
        """
        if visible not in ("bernoulli", "spin"):
            raise ValueError(f"visible must be 'bernoulli' or 'spin', not {visible!r}.")
        machine = cls(**settings)
        machine._validate_params()
        couplings, biases = np.array(couplings, float), np.array(biases, float)
        _check_parameters(couplings, biases, machine.n_hidden)
        n_visible, nothing = len(biases) - machine.n_hidden, np.empty((0, len(biases)), np.float32)
        learned = PairwiseLearned(
            encoding=Switches(n_visible, bottom=-1.0 if visible == "spin" else 0.0),
            form=Plain([n_visible], "float64"),
            hidden=visible,
            seed=draw_seed(machine.random_state),
            moments=None,
            activity=np.full(machine.n_hidden, 0.5, np.float32),
            atlas=Atlas(nothing, nothing),
        )
        machine._adopt((couplings + couplings.T) / 2, biases, learned)
        return machine

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the rows of ``X``, in which any cell may be missing.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Of 0/1, -1/+1 or booleans. Each column of a frame may have any two values.
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional
            Rows are visited in proportion to their weights.
        """
        self._validate_params()
        energy, learned = fit(self, X, sample_weight)
        couplings, biases = energy.couplings.astype(float), energy.units.bias.astype(float)
        if learned.hidden == "spin":
            couplings, biases = to_spins(couplings, biases)
        self._adopt(couplings, biases, learned)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _check_parameters(couplings: np.ndarray, biases: np.ndarray, n_hidden: int) -> None:
    if biases.ndim != 1 or couplings.shape != 2 * biases.shape:
        raise ValueError(
            "couplings must be square, with a row for each bias, but their shapes are "
            f"{couplings.shape} and {biases.shape}."
        )
    if len(biases) <= n_hidden:
        raise ValueError(f"With {n_hidden} of {len(biases)} units hidden, none is visible.")
    check_size(len(biases))
    if not (np.isfinite(couplings).all() and np.isfinite(biases).all()):
        raise ValueError("couplings and biases must be finite.")
    if couplings.diagonal().any() or not np.allclose(couplings, couplings.T, 1e-5, 1e-7):
        raise ValueError("couplings must be symmetric, with a zero diagonal.")
