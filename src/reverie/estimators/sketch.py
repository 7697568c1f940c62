"""The mixture that guides the jumps of a smooth energy's chains, and starts its AIS."""

import warnings

import numpy as np

from reverie.estimators.rbm_parameters import single
from reverie.sampling.smooth import Mixture

_N_PLACES = 32
_FEWEST_ROWS = 5  # the mean of fewer would give a training row away


def sketch(x: np.ndarray, seed: int) -> Mixture:
    """A few Gaussians on whitened rows, and a broad one that leads chains beyond them.

    The broad one fills all unused places, so that the shape, and the compiled code, never change.
    """
    from sklearn.mixture import GaussianMixture

    fit = GaussianMixture(int(np.clip(len(x) // 30, 1, _N_PLACES - 1)), covariance_type="diag")
    fit.set_params(reg_covar=2e-3, max_iter=20, init_params="k-means++", random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # a rough fit does no harm
        fit.fit(x)
    kept = fit.weights_ * len(x) >= _FEWEST_ROWS
    spare = np.ones((_N_PLACES - kept.sum(), x.shape[1]))
    weights = np.append(fit.weights_[kept], 0.1 * spare[:, 0] / len(spare))
    means = np.vstack([fit.means_[kept], 0 * spare])
    deviations = np.vstack([fit.covariances_[kept] ** 0.5, 1.5 * spare])
    return single(Mixture(np.log(weights / weights.sum()), means, deviations))
