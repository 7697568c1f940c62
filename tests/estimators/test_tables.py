"""Mixed tables with gaps, through the public interface."""

import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from scipy.special import logsumexp

import reverie
from reverie import RBM
from reverie.forms.table import Table
from tests.oracles import clusters, patients

QUICK = {"n_components": 16, "n_iter": 150, "batch_size": 100, "random_state": 0}
MODELLED = ["sex", "height", "ward", "grade", "visits", "cost", "smokes"]


@pytest.fixture(scope="module")
def whole():
    return patients(np.random.default_rng(0), 800)


@pytest.fixture(scope="module")
def gappy(whole):
    gone = np.random.default_rng(1).random(whole.shape) < 0.15
    return whole.mask(gone & (whole.columns != "id"))


@pytest.fixture(scope="module")
def rbm(gappy):
    return RBM(**QUICK).fit(gappy)


def test_each_column_gets_its_type_and_private_ones_stay_out_of_the_file(rbm, whole, tmp_path):
    assert list(rbm.visible_.values()) == [
        *("identifier", "binary", "real", "categorical", "ordinal", "count", "count", "binary"),
        *("date", "text"),
    ]
    rbm.save(tmp_path / "model.rvr")
    contents = (tmp_path / "model.rvr").read_bytes()
    assert not any(cell.encode() in contents for cell in [*whole["id"], *whole["note"]])
    loaded = reverie.load(tmp_path / "model.rvr")
    pd.testing.assert_frame_equal(*(each.sample(5, random_state=0) for each in (loaded, rbm)))


def test_impute_beats_the_column_s_own_guess_and_changes_nothing_else(rbm, whole, gappy):
    filled = rbm.impute(gappy)
    pd.testing.assert_frame_equal(filled.mask(gappy.isna()), gappy)
    assert filled[MODELLED].notna().all(axis=None)
    assert filled["day"].isna().equals(gappy["day"].isna())
    assert (filled["sex"] == whole["sex"])[gappy["sex"].isna()].mean() > 0.8
    errors = (filled["height"] - whole["height"])[gappy["height"].isna()]
    assert errors.std() < 0.7 * whole["height"].std()
    assert (filled["visits"] % 1 == 0).all()


@pytest.mark.slow
def test_multiple_imputation_covers_the_truth(rbm, whole, gappy):
    gone = gappy["height"].isna()
    draws = np.sort(
        [copy["height"][gone] for copy in rbm.impute(gappy, 19, random_state=0)], axis=0
    )
    assert whole["height"][gone].between(draws[0], draws[-1]).mean() == pytest.approx(0.9, abs=0.07)


def test_samples_keep_types_ranges_and_spikes(rbm, gappy):
    samples = rbm.sample(2000)
    assert samples.dtypes.equals(gappy.dtypes)
    assert samples[["id", "day", "note"]].isna().all(axis=None)
    for name in ("height", "visits", "cost"):
        assert samples[name].between(gappy[name].min(), gappy[name].max()).all()
    assert (samples["cost"] == 0).mean() == pytest.approx(
        (gappy["cost"].dropna() == 0).mean(), abs=0.05
    )


def test_samples_given_a_rare_value_or_a_number(rbm):
    rare = rbm.sample(500, given={"ward": "burns"})
    assert set(rare["ward"]) == {"burns"}
    assert rare["visits"].mean() > 3
    tall = rbm.sample(500, given={"height": 185.5})
    assert set(tall["height"]) == {185.5}
    assert (tall["sex"] == "M").mean() > 0.9


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sex": "X"}, "'sex'.*one of F, M"),
        ({"height": 900}, "'height'.*a number from"),
        ({"height": "tall"}, "'height'.*a number"),
        ({"visits": 1.5}, "'visits'"),
        ({"id": "P0001"}, "'id' is left out"),
        ({"age": 3}, "no column 'age'"),
    ],
)
def test_impossible_conditions(given, message, rbm):
    with pytest.raises(ValueError, match=message):
        rbm.sample(given=given)


def test_a_gap_is_summed_out_and_column_proba_is_the_ratio(rbm, whole):
    rows, wards = whole[:20], ["burns", "east", "west"]
    each = np.column_stack([rbm.score_samples(rows.assign(ward=ward)) for ward in wards])
    np.testing.assert_allclose(
        rbm.score_samples(rows.assign(ward=None)), logsumexp(each, 1), atol=1e-3
    )
    shares = rbm.column_proba(rows.drop(columns="ward"), "ward")
    assert (list(shares), list(shares.index)) == (wards, list(rows.index))
    np.testing.assert_allclose(shares, np.exp(each - logsumexp(each, 1, keepdims=True)), atol=1e-3)
    features = sum(
        shares[[ward]].to_numpy() * rbm.transform(rows.assign(ward=ward)) for ward in wards
    )
    np.testing.assert_allclose(rbm.transform(rows.assign(ward=None)), features, atol=1e-3)
    with pytest.raises(ValueError, match="'height' is not discrete"):
        rbm.column_proba(rows, "height")


def test_the_likelihood_of_a_table_is_normalised_in_its_own_units(whole):
    table = whole[["sex", "height"]].assign(height=whole["height"] / 7)
    step, (low, high) = 0.002, table["height"].agg(["min", "max"])
    grid = pd.DataFrame(itertools.product("FM", np.arange(low, high, step)), columns=table.columns)
    scores = RBM(**QUICK | {"n_iter": 20}).fit(table).score_samples(grid)
    assert logsumexp(scores) + np.log(step) == pytest.approx(0, abs=0.01)


def test_columns_are_matched_by_name_and_labels_in_any_case(rbm, gappy):
    rows = gappy[:30]
    other = (
        rows[rows.columns[::-1]].drop(columns="note").assign(extra=1, ward=rows["ward"].str.upper())
    )
    np.testing.assert_array_equal(
        rbm.transform(other.rename(columns=str.title)), rbm.transform(rows)
    )
    assert set(rbm.impute(other)["ward"]) <= {"EAST", "WEST", "BURNS"}
    with pytest.raises(ValueError, match="lack the column 'cost'"):
        rbm.transform(rows.drop(columns="cost"))


def test_an_unseen_category_an_empty_row_and_a_wild_number(rbm, whole):
    row = whole[:1]
    rows = pd.concat([row, row.assign(ward="new"), row.assign(height=1e4), row.mask(row.notna())])
    usual, unseen, wild, empty = rbm.score_samples(rows)
    assert (unseen < usual - 4, wild < usual - 10, empty) == (True, True, 0)
    filled = rbm.impute(rows)
    assert filled["ward"].iloc[1] == "new"
    assert filled[MODELLED].notna().all(axis=None)
    with pytest.raises(ValueError, match="'tall' at row index 0, column 'height'"):
        rbm.score(row.assign(height="tall"))


def test_the_anomaly_threshold_keeps_its_rate_and_finds_odd_rows(rbm, rng):
    calibration, fresh = patients(rng, 1000), patients(rng, 1000)
    threshold = rbm.anomaly_threshold(calibration, 0.05)
    assert (rbm.anomaly_scores(fresh) > threshold).mean() == pytest.approx(0.05, abs=0.025)
    assert (rbm.anomaly_scores(fresh.assign(height=230)) > threshold).mean() > 0.9
    with pytest.raises(ValueError, match="at least 99 ordinary rows"):
        rbm.anomaly_threshold(calibration[:50])


def test_polars_frames_give_the_same_and_come_back(rbm, gappy):
    frame = pl.from_pandas(gappy).with_columns(
        pl.col("visits").cast(pl.Int32),
        pl.col("ward").cast(pl.Enum(["west", "east", "burns", "none"])),
    )
    filled = rbm.impute(frame)
    assert filled.schema == frame.schema
    assert filled["height"].to_list() == rbm.impute(gappy)["height"].to_list()
    assert filled["ward"].null_count() == 0
    samples = RBM(**QUICK | {"n_iter": 0}).fit(frame).sample(5)
    assert samples.schema == frame.schema


def test_overrides_are_followed_and_saved(whole, tmp_path):
    visible = {"visits": "categorical", "cost": "ignore", "ward": ["west", "east", "burns"]}
    RBM(**QUICK | {"n_iter": 0}, visible=visible).fit(whole).save(tmp_path / "model.rvr")
    loaded = reverie.load(tmp_path / "model.rvr")
    assert loaded.visible == visible
    assert [loaded.visible_[name] for name in visible] == ["categorical", "ignore", "ordinal"]


def test_partial_fit_goes_on_with_a_table(rbm, gappy, whole, tmp_path):
    rbm.save(tmp_path / "model.rvr")
    loaded = reverie.load(tmp_path / "model.rvr").partial_fit(gappy[:5])
    assert 0 < abs(loaded.transform(whole) - rbm.transform(whole)).mean() < 0.1
    with pytest.raises(ValueError, match="row index 0, column 'ward': it is a new category"):
        loaded.partial_fit(whole[:5].assign(ward="new"))


@pytest.mark.parametrize("visible", ["bernoulli", "gaussian"])
def test_gaps_in_an_array_are_not_taken_for_zeros(visible, rng):
    X = clusters(rng, 600, 12, share=0.7) + (visible == "gaussian") * rng.normal(size=(600, 12)) / 5
    gappy = np.where(rng.random(X.shape) < 0.5, np.nan, X)
    rbm = RBM(4, n_iter=100, batch_size=20, random_state=0).fit(gappy)
    assert rbm.visible_ == visible
    assert rbm.sample(2000).mean() == pytest.approx(X.mean(), abs=0.05)
    assert rbm.score(X) > RBM(4, n_iter=100, batch_size=20, random_state=0).fit(X).score(X) - 0.4


@pytest.mark.slow
def test_a_default_fit_of_a_small_table_with_gaps(whole, gappy):
    rbm = RBM(random_state=0).fit(gappy[:150])
    assert rbm.score(whole[150:]) > RBM(n_iter=0).fit(gappy[:150]).score(whole[150:]) + 0.2


@pytest.mark.slow
def test_decimals_and_numbers_held_as_text_keep_their_type(rng):
    cents = [Decimal(f"{value:.2f}") for value in rng.gamma(2, 20, 100)]
    frame = pd.DataFrame({"fee": cents, "paid": [Decimal("0.00"), Decimal("1.00")] * 50})
    frame = frame.assign(
        age=rng.integers(18, 90, 100).astype(str), dose=np.float32([0.1, 0.2, 0.3, 0.3] * 25)
    )
    rbm = RBM(**QUICK | {"n_iter": 0}).fit(frame)
    assert not len(rbm._encoding.incomplete(rbm._rows(frame)))
    filled = rbm.impute(frame.mask(np.eye(100, 4, dtype=bool)))
    assert filled.map(type).equals(frame.map(type))
    assert filled["age"].str.isdecimal().all()
    assert set(rbm.sample(3, given={"DOSE": 0.1}, n_steps=1)["dose"]) == {np.float32(0.1)}


def test_many_columns_of_proportions_are_no_image(rng):
    frame = pd.DataFrame(rng.beta(5, 5, (50, 64))).add_prefix("site")
    assert Table.of(frame, "auto").uniform is None
    assert Table.of((frame - 0.5).clip(0), "auto").uniform


def test_the_gaps_of_a_sparse_matrix_are_filled_in_place(bits, fitted):
    gappy = np.where(np.eye(*bits.shape)[::-1], np.nan, bits)
    filled = fitted.impute(scipy.sparse.csr_array(gappy))
    np.testing.assert_array_equal(filled.toarray(), fitted.impute(gappy))
