"""Logs, bounds and encoding, on hand-made columns."""

import numpy as np
import pandas as pd
import pytest

import subphenotype as sub


def tamed(**columns):
    table = sub.Table(pd.DataFrame(columns), missing_codes="none")
    return sub.Tame().learn(table, 0).apply(table).frame


def test_a_skewed_column_is_logged_whatever_its_units():
    values = np.random.default_rng(0).lognormal(size=2000)
    result = tamed(grams=values, milligrams=1000 * values)
    assert abs(result["grams"].skew()) < 0.2
    np.testing.assert_allclose(result["milligrams"] - result["grams"], np.log(1000))


def test_one_typing_error_is_bounded_and_forces_no_log():
    values = np.r_[np.linspace(100, 200, 201), 15_000]
    low, high = np.quantile(values, [0.05, 0.95])
    np.testing.assert_allclose(tamed(x=values)["x"], [*values[:-1], 2 * high - low])


def test_a_nominal_column_weighs_as_much_as_a_measurement():
    rng = np.random.default_rng(0)
    table = sub.Table(pd.DataFrame({"x": rng.normal(size=500), "ward": rng.choice([*"abcd"], 500)}))
    variances = sub.Encode().learn(table, 0).apply(table).values.var(axis=0)
    assert [variances[0], variances[1:].sum()] == pytest.approx([1, 1], abs=0.01)
