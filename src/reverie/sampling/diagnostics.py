"""Whether chains have forgotten where they stood."""

import numpy as np

_N_DIRECTIONS = 6


def memory(before: np.ndarray, after: np.ndarray) -> float:
    """How much chains keep of their places along the directions in which they differ most.

    Clusters and other slow modes lie along those directions. The result is the largest correlation
    across chains between the two times: 1 if they are stuck, and near 0 once they have mixed.
    """
    before, after = (np.asarray(x, np.float64) - np.mean(x, axis=0) for x in (before, after))
    spreads, directions = np.linalg.svd(before, full_matrices=False)[1:]
    scale = max(float(spreads[0]), float(np.linalg.norm(after)) / 100, 1e-3)
    directions = directions[:_N_DIRECTIONS][spreads[:_N_DIRECTIONS] > 1e-2 * scale]
    first, second = before @ directions.T, after @ directions.T
    norms = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    return float(np.max((first * second).sum(0) / np.maximum(norms, 1e-30), initial=0.0))
