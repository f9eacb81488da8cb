import numpy as np
import pytest
from scipy import stats

from subphenotype.stats.rubin import pool, pool_chi_squares, pool_wald

ESTIMATES, VARIANCES = np.array([1.1, 1.4, 0.9, 1.3]), np.array([0.09, 0.11, 0.1, 0.08])


def test_pooling_agrees_with_mice():
    # mice::pool.scalar(c(1.1, 1.4, .9, 1.3), c(.09, .11, .1, .08), n = 50, k = 3)
    pooled = pool(ESTIMATES, VARIANCES, complete_df=47)
    expected = [1.175, 0.1564583333, 11.372135975]
    assert [pooled.estimate, pooled.variance, pooled.df] == pytest.approx(expected)
    assert pooled.interval() == pytest.approx(
        stats.t.interval(0.95, expected[2], expected[0], expected[1] ** 0.5)
    )


def test_identical_analyses_pool_to_the_analysis_itself():
    assert pool(np.full(5, 1.96), np.ones(5)).p_value == pytest.approx(0.05, abs=1e-4)
    assert pool_chi_squares(np.full(5, 5.991), 2).p_value == pytest.approx(0.05, abs=1e-4)
    test = pool_wald(np.tile([1.0, 2.0], (5, 1)), np.tile(np.eye(2), (5, 1, 1)))
    assert test.p_value == pytest.approx(np.exp(-5 / 2))


def test_the_wald_test_of_one_coefficient_is_the_pooled_t_test():
    test = pool_wald(ESTIMATES[:, None], VARIANCES[:, None, None])
    assert test.p_value == pytest.approx(pool(ESTIMATES, VARIANCES).p_value)


def test_pooled_tests_keep_their_level_with_a_third_of_the_information_missing():
    rng, m, k = np.random.default_rng(0), 10, 3
    observed = rng.normal(0, 1.5**0.5, (2000, 1, k))
    estimates = observed + rng.normal(0, 0.5**0.5, (2000, m, k))
    wald = [pool_wald(each, np.tile(np.eye(k), (m, 1, 1))).p_value for each in estimates]
    squares = [pool_chi_squares((each**2).sum(axis=1), k).p_value for each in estimates]
    assert 0.035 < np.mean(np.array(wald) < 0.05) < 0.065
    assert 0.03 < np.mean(np.array(squares) < 0.05) < 0.08
