import datetime

import numpy as np
import pandas as pd
import pytest

from reverie.forms.column_types import described

N = 300
rng = np.random.default_rng(0)


def pick(*values):
    return rng.choice(np.array(values, object), N)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", pick("yes", "No", "YES ", "no", None, ""), "binary"),
        ("x", pick(True, False, None), "binary"),
        ("x", np.full(N, 2.5), "binary"),
        ("x", pick("AA", "Aa", "aa"), "categorical"),
        ("x", pick(0, 1, 2, "3+"), "categorical"),
        ("x", pd.Categorical(pick(10, 20, 30)), "categorical"),
        (
            "x",
            pick("I do not agree at all", "I agree with it in part", "I am not sure of it"),
            "categorical",
        ),
        ("x", pd.cut(rng.random(N), 4), "ordinal"),
        ("x", rng.integers(1, 6, N), "ordinal"),
        ("x", rng.poisson(2, N), "count"),
        ("x", rng.normal(size=N), "real"),
        ("x", rng.normal(size=N).astype(str), "real"),
        ("income", rng.integers(20_000, 90_000, N), "real"),
        ("x", rng.permutation(N) + 1000, "identifier"),
        ("PatientId", rng.integers(50, size=N), "identifier"),
        ("x", [f"P{n:04}" for n in rng.integers(60, size=N)], "identifier"),
        ("x", [f"{n:05}" for n in range(N)], "identifier"),
        ("x", [f"seen again by the doctor on day {n}" for n in range(N)], "text"),
        ("x", [[n] for n in range(N)], "identifier"),
        ("x", pd.date_range("2020", periods=N), "date"),
        ("x", pick("2020-01-31", "3/2/2021", "4 March 2022", "Mar 4, 2022"), "date"),
        ("x", pick(datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)), "date"),
        ("x", pick(20200131, 20210203, 20220304).astype(int), "date"),
        ("x", np.full(N, np.nan), "empty"),
        ("x", pick("AaBbCc", "AABBCC", "aabbcc"), "categorical"),
        ("x", pick("1:10", "1:20", "1:40"), "categorical"),
        ("treatment_id", pick(1, 2, 3).astype(int), "ordinal"),
        (
            "drug_name",
            pick(*(f"drug {letter}" for letter in "abcdefghijklmnopqrstuvwxyz")),
            "categorical",
        ),
        ("patient_name", pick("A B", "C D", "E F"), "identifier"),
        ("contact", pick("a@example.org", "b@example.org", "c@example.org"), "identifier"),
        ("Account No", rng.integers(10**7, 10**8, N), "identifier"),
        ("notes", ["ok"] * 15 + ["ring back"], "text"),
    ],
)
def test_what_a_column_is_taken_for(name, cells, kind):
    assert described(name, pd.Series(cells), "object").type == kind


def test_remarks_among_categories_are_not_kept():
    cells = pd.Series([*pick("none", "mild"), "rang the ward about the result", "rare"])
    assert described("pain", cells, "str").labels == ["mild", "none", "rare"]


@pytest.mark.parametrize(
    ("cells", "wanted", "message"),
    [
        (["a", "b", "c"], "binary", "3 distinct values"),
        ([f"v{n}" for n in range(100_000)], "categorical", "100,000 distinct values"),
        (["low", "high"], "ordinal", "list of them"),
        (["low", "high"], ["low", "medium"], "'high', which visible does not list"),
        ([1, -1], "count", "whole numbers from 0"),
        ([1, 2], "numerical", "'numerical'"),
    ],
)
def test_types_that_cannot_be(cells, wanted, message):
    with pytest.raises(ValueError, match=f"'size'.*{message}|{message}.*'size'"):
        described("size", pd.Series(cells), "object", wanted)
