import itertools

import numpy as np
import pytest
from scipy.special import softmax

import reverie
from reverie import RBM, Alignment, contact_scores, mutation_effects
from reverie.forms.identity import identity_weights
from tests.oracles import LEAST_P, family, p_value


@pytest.fixture(scope="module")
def alignment():
    return family(np.random.default_rng(0), 1000)


@pytest.fixture(scope="module")
def rbm(alignment):
    return RBM(8, hidden="drelu", l1_squared=0.02, n_iter=60, batch_size=100, random_state=0).fit(
        alignment
    )


@pytest.mark.parametrize("identity", [0.5, 0.9, 1.0])
def test_weights_count_near_sequences(identity, rng):
    codes = rng.integers(21, size=(30, 70))[rng.integers(30, size=1200)]
    codes = np.where(rng.random(codes.shape) < rng.random((1200, 1)) ** 3 / 2, 20, codes)
    distances = (codes[:, None] != codes).sum(-1)
    near = (distances < round((1 - identity) * 70)) | (distances == 0)
    np.testing.assert_allclose(identity_weights(codes, identity), 1 / near.sum(1))


def test_copies_of_one_sequence_change_no_average(alignment):
    swamped = alignment[np.append(np.arange(1000), np.zeros(3000, int))]
    first, second = (RBM(2, n_iter=0, random_state=0).fit(each) for each in (alignment, swamped))
    np.testing.assert_allclose(first.intercept_visible_, second.intercept_visible_, atol=1e-4)


def test_the_attributes_are_in_the_zero_sum_gauge(rbm):
    assert abs(rbm.components_.sum(-1)).max() < 1e-4 > abs(rbm.intercept_visible_.sum(-1)).max()


def test_planted_pairs_rank_first(rbm, alignment):
    best = contact_scores(rbm, alignment)[:2]
    assert sorted(zip(best["first"], best["second"], strict=True)) == [(11, 18), (13, 21)]


def test_contact_scores_are_those_of_double_substitutions_for_gaussian_units(alignment):
    rbm = RBM(3, hidden="gaussian", n_iter=3, batch_size=100, random_state=0).fit(alignment)
    norms = np.zeros((12, 12))
    for i, j in itertools.permutations(range(12), 2):
        codes = np.repeat(alignment.codes[:1], 16, axis=0)
        codes[:, [i, j]] = list(itertools.product(range(4), repeat=2))
        pair = rbm.free_energy(Alignment.from_codes(codes, alignment.letters)).reshape(4, 4)
        norms[i, j] = np.linalg.norm(pair - pair.mean(0) - pair.mean(1)[:, None] + pair.mean())
    expected = norms - np.outer(norms.sum(0), norms.sum(0)) / norms.sum()
    found = contact_scores(rbm, alignment, separation=1)
    np.testing.assert_allclose(
        found["score"], expected[found["first"] - 11, found["second"] - 11], atol=1e-4
    )


def test_mutation_effects(rbm, alignment):
    wild = alignment[0]
    new = "ACGT".replace(wild[0], "")[0]
    with pytest.warns(match="A99C"):
        effects = mutation_effects(rbm, alignment, [f"{wild[0]}11{new}".lower(), "A99C"])
    before, after = rbm.free_energy([wild, new + wild[1:]])
    np.testing.assert_allclose(effects, [before - after, np.nan], atol=1e-5)
    assert effects.iloc[0] < -1
    assert len(mutation_effects(rbm, wild)) == 12 * 3
    with pytest.raises(ValueError, match=f"has {wild[0]} at 11"):
        mutation_effects(rbm, wild, [f"{new}11{wild[0]}"])


@pytest.mark.slow
def test_samples_with_a_site_fixed_or_cooled(rbm, tmp_path):
    rbm.save(tmp_path / "model.rvr")
    samples = reverie.load(tmp_path / "model.rvr").sample(300, given={11: "g"})
    assert {sequence[0] for sequence in samples} == {"G"}
    assert np.mean([sequence[7] == "G" for sequence in samples]) > 0.7
    cool, usual = (rbm.sample(300, temperature=each, n_steps=50) for each in (0.5, 1))
    assert rbm.free_energy(cool).mean() < rbm.free_energy(usual).mean() - 0.5


def test_half_the_temperature_squares_the_probabilities_under_gaussian_units(rng):
    parameters = (rng.normal(size=shape) / 2 for shape in [(2, 3), 3, 2])
    rbm = RBM.from_parameters(*parameters, hidden="gaussian", random_state=0)
    states = np.array(list(itertools.product([0, 1], repeat=3)))
    expected = softmax(-2 * rbm.free_energy(states))
    assert p_value(rbm.sample(4000, temperature=0.5), states, expected) > LEAST_P


def test_an_ambiguous_letter_is_filled_from_its_partner(rbm, alignment):
    sequence = alignment[0]
    assert rbm.impute(["N" + sequence[1:]])[0] == sequence[7] + sequence[1:]
    with pytest.raises(ValueError, match="11 sites, not 12"):
        rbm.transform([sequence[1:]])
