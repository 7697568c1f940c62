import jax
import numpy as np
import pytest
from scipy import stats

from reverie.keys import key_from, scramble
from tests.oracles import LEAST_P

N = 1 << 20


def words(key, n=N):
    return np.asarray(jax.random.bits(key, (n,), "uint32"))


def independent(first, second, shift):
    """The p-value for six bits of each word being uniform and independent."""
    cells = ((first >> shift) & 63) * 64 + ((second >> shift) & 63)
    return stats.chisquare(np.bincount(cells, minlength=4096)).pvalue


@pytest.mark.parametrize("shift", [0, 9, 18, 26])
@pytest.mark.parametrize("lag", [1, 2, 500, 784, 1 << 16, 1 << 19])
def test_words_of_one_key_are_uniform_and_independent(lag, shift):
    stream = words(key_from((lag, shift)))
    pairs = stream[: N // (2 * lag) * 2 * lag].reshape(-1, 2, lag)
    assert LEAST_P < independent(pairs[:, 0].ravel(), pairs[:, 1].ravel(), shift) < 1 - LEAST_P


@pytest.mark.parametrize("shift", [0, 26])
def test_related_keys_give_unrelated_words(shift):
    key = key_from((0,))
    family = [key, *jax.random.split(key), jax.random.fold_in(key, 0), jax.random.fold_in(key, 1)]
    family += [key_from((0, 0)), key_from((1,))]
    streams = [words(each) for each in family]
    for index, first in enumerate(streams):
        for second in streams[:index]:
            assert independent(first, second, shift) > LEAST_P


def test_one_unit_sees_independent_words_from_step_to_step():
    def at_step(step):
        return jax.random.bits(jax.random.split(jax.random.fold_in(key_from((0,)), step))[0], (2,))

    series = np.asarray(jax.vmap(at_step)(np.arange(N, dtype=np.int32)))
    assert independent(series[::2, 0], series[1::2, 0], 26) > LEAST_P
    assert independent(series[:, 0], series[:, 1], 26) > LEAST_P


@pytest.mark.parametrize("argument", [0, 1])  # the last word of key enters late, already hashed
def test_each_input_bit_flips_each_output_bit_half_the_time(rng, argument):
    inputs = rng.integers(1 << 32, size=(3, 20_000), dtype=np.uint32)
    for bit in range(32):
        changed = inputs.copy()
        changed[argument] ^= np.uint32(1 << bit)
        flips = (scramble(*inputs) ^ scramble(*changed))[:, None] >> np.arange(32, dtype=np.uint32)
        assert abs((flips & 1).mean(0) - 0.5).max() < 0.02


def test_normals_are_normal():
    assert stats.kstest(jax.random.normal(key_from((0,)), (N,)), "norm").pvalue > LEAST_P
