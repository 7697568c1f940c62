"""The stacked denoising autoencoder."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from sklearn.utils._param_validation import StrOptions

from reverie.encoding.kinds import Kind
from reverie.estimators.base import AUTO, PENALTY, RandomState
from reverie.estimators.coder import CODER_CONSTRAINTS, StackedCoder
from reverie.estimators.coder_fit import Job
from reverie.estimators.layerwise import sigmoid_stack
from reverie.estimators.rbm_parameters import single
from reverie.estimators.rbm_recipe import default_n_hidden, unless_auto
from reverie.models.autoencoder import Autoencoder, Reconstruction


class DenoisingAutoencoder(StackedCoder):
    """Stacked denoising autoencoder: each layer learns to restore its input from a corrupted copy.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int or "auto"
        Units in each layer from the data up, the last being the code. By default two layers that
        follow from the numbers of rows and columns.
    visible : {"auto", "bernoulli", "spin", "categorical", "gaussian", "counts"} or dict
        Kind of the data, as for RBM.
    noise : {"auto", "masking", "gaussian"}
        How rows are corrupted. By default real numbers get Gaussian noise, and others are masked.
    noise_level : float or "auto"
        The share that is masked, by default 0.25; or the deviation of the noise, by default 0.5,
        where grey levels run from 0 to 1 and real columns are standardised.
    pretrain_iter : int or "auto"
        Epochs for each layer alone. By default 1,000 to 10,000 updates.
    n_iter : int or "auto"
        Exact number of epochs for the whole stack. By default the length follows from the data's
        shape, and held-out rows stop it early if it overfits.
    learning_rate : float or "auto"
        Adam's rate at the start, from which it falls to zero.
    batch_size : int or "auto"
        Rows in an update.
    max_time : float, optional
        Seconds after which training ends.
    random_state : int, RandomState or None
        Seed of training.
    verbose : bool or int
        Whether to show progress bars on standard error.

    Attributes
    ----------
    components_ : ndarray
        The first layer's filters, a row for each unit.
    hidden_layer_sizes_ : tuple of int
    history_ : dict of str to ndarray of shape (n_records, 2)
        Pairs of epoch and value for the last run, among them "training_loss".
    n_iter_ : int
        Epochs begun in that run.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CODER_CONSTRAINTS,
        "noise": [StrOptions({"auto", "masking", "gaussian"})],
        "noise_level": [PENALTY, AUTO],
    }

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] | Literal["auto"] = "auto",
        *,
        visible: Literal["auto", Kind] | Mapping[Any, Any] = "auto",
        noise: Literal["auto", "masking", "gaussian"] = "auto",
        noise_level: float | Literal["auto"] = "auto",
        pretrain_iter: int | Literal["auto"] = "auto",
        n_iter: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: RandomState = None,
        verbose: bool | int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.visible = visible
        self.noise = noise
        self.noise_level = noise_level
        self.pretrain_iter = pretrain_iter
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def _learn(self, job: Job) -> Autoencoder:
        real = job.data.outline.encoding.kind == "gaussian"
        masked = unless_auto(self.noise, "gaussian" if real else "masking") == "masking"
        level = unless_auto(self.noise_level, 0.25 if masked else 0.5)
        if masked and level >= 1:
            raise ValueError(f"With masking, noise_level is a share below 1, and not {level}.")
        loss = Reconstruction(masking=level) if masked else Reconstruction(noise=level)
        upper = loss if masked else Reconstruction(masking=single(0.25))
        sizes = self._learn_sizes(job, (default_n_hidden(job.data.outline, True),) * 2)
        losses = [loss, *[upper] * (len(sizes) - 1)]
        model = sigmoid_stack(job, sizes, losses, self.pretrain_iter, 0.6 if self.n_iter else 1)
        n_steps, rate = job.n_layer_steps, job.rate(model)
        return job.trained(
            model, loss, job.batches(), rate, self.n_iter, n_steps=n_steps, final=True
        )
