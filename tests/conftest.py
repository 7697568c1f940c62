import itertools
import os

import jax
import matplotlib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from reverie import RBM
from tests.oracles import clusters

# The tests mostly compile, and each worker has a core to itself.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
threadpool_limits(1)
matplotlib.use("agg")
jax.config.update("jax_numpy_dtype_promotion", "strict")
_COUNTER = itertools.count(1)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Compiled code goes to a folder of this run, in subprocesses too, and not to the user's."""
    shared = tmp_path_factory.getbasetemp().parent / "compiled"
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR", str(shared))
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", folder)
        yield


@pytest.fixture(autouse=True)
def _bounded_code():
    """Compiled code takes memory maps, and Linux gives a process only some 65,000 of them."""
    yield
    if not next(_COUNTER) % 200:
        jax.clear_caches()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def bits():
    """Two noisy patterns in 12 columns, in the proportion 80:20."""
    return clusters(np.random.default_rng(1), 600, 12)


@pytest.fixture(scope="session")
def fitted(bits):
    return RBM(4, n_iter=100, batch_size=20, random_state=0).fit(bits)
