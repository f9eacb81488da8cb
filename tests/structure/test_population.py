"""The null population keeps what is no evidence of subgroups, and loses what is."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression

import subphenotype as sub
from subphenotype._kernels.ranks import falling_fit
from subphenotype.structure.copula_null import (
    CopulaNull,
    Skew,
    nearest_unimodal,
    pairwise_correlation,
)
from subphenotype.structure.sample import prepare_sample


def population(family, n=1000):
    rng = np.random.default_rng(0)
    table = sub.Table(sub.datasets.without_subgroups(family, n, 8, seed=1).frame)
    return CopulaNull(prepare_sample(table, rng)[0], rng), rng


@given(st.lists(st.floats(0, 10), min_size=1, max_size=30))
@settings(deadline=None, derandomize=True)
def test_the_falling_fit_is_scipys_isotonic_regression(values):
    values = np.array(values)
    fit, errors = np.empty((2, len(values)))
    falling_fit(values, fit, errors)
    expected = isotonic_regression(values, increasing=False).x
    np.testing.assert_allclose(fit, expected, atol=1e-9)
    assert errors[-1] == pytest.approx(((values - expected) ** 2).sum(), abs=1e-8)


def test_a_second_mode_is_filled_in_and_a_normal_column_is_left_alone():
    noise = np.random.default_rng(0).normal(size=2000)
    bimodal = np.sort(noise + np.repeat([-3, 3], 1000))
    counts = np.histogram(nearest_unimodal(bimodal), [-3.5, -2.5, -0.5, 0.5, 2.5, 3.5])[0]
    assert np.mean(np.abs(bimodal) < 0.5) < 0.01
    assert counts[2] >= 0.9 * min(counts[0], counts[4])
    assert np.abs(nearest_unimodal(np.sort(noise)) - np.sort(noise)).mean() < 0.02


def test_rounding_and_a_mass_at_the_floor_survive():
    values = np.sort(np.maximum(np.round(np.random.default_rng(0).normal(5, 6, 2000)), 0))
    smooth = nearest_unimodal(values)
    assert np.sum(smooth == 0) == np.sum(values == 0)
    assert np.mean(smooth == np.round(smooth)) > 0.99


def test_pairwise_correlations_are_those_of_pandas():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 4))
    values[rng.random(values.shape) < 0.2] = np.nan
    np.testing.assert_allclose(pairwise_correlation(values), pd.DataFrame(values).corr())


@pytest.mark.parametrize("family", ["binary", "likert", "mixed", "nominal", "missing-by-severity"])
def test_draws_have_the_cohorts_correlations_and_means(family):
    null, rng = population(family)
    own = null.points(null.table.values)
    drawn = np.vstack([null.points(null.draw(rng)) for _ in range(20)])
    assert np.abs(np.corrcoef(own.T) - np.corrcoef(drawn.T)).mean() < 0.015
    np.testing.assert_allclose(drawn.mean(axis=0), own.mean(axis=0), atol=0.08)


def test_gaps_keep_their_counts_and_still_follow_severity():
    null, rng = population("missing-by-severity")

    def link(values):
        return pd.Series(np.isnan(values).sum(axis=1)).corr(pd.Series(values[:, 0]))

    drawn = null.draw(rng)
    assert np.array_equal(np.isnan(drawn).sum(axis=0), np.isnan(null.table.values).sum(axis=0))
    assert abs(link(null.table.values)) > 0.2
    assert link(drawn) == pytest.approx(link(null.table.values), abs=0.1)


def test_a_skewed_trait_is_found_and_reproduced_but_none_in_normal_data():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(5000, 5))
    assert not Skew.of(normal)
    skew = Skew.of(np.column_stack([rng.gamma(4, size=5000), normal[:, 1:]]))
    assert skew.skewness == pytest.approx([1], abs=0.15)  # a gamma's is 2 / sqrt(shape)
    assert pd.Series(skew.apply(normal)[:, 0]).skew() == pytest.approx(1, abs=0.2)
