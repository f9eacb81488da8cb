import numpy as np
import pytest
from scipy.stats import fisher_exact

from subphenotype.stats.group_tests import fisher_test

# Expected values are R's fisher.test(table)$p.value.
FROM_R = [
    ([[3, 1], [1, 3]], 0.485714285714),
    ([[9, 4], [12, 0], [5, 1]], 0.137189469781),
    ([[8, 1, 2], [3, 7, 1], [1, 2, 6]], 0.00281014872565),
]


@pytest.mark.parametrize(("table", "expected"), FROM_R)
def test_small_tables_get_rs_exact_p_value_either_way_round(table, expected):
    for counts in (np.array(table), np.array(table).T):
        assert fisher_test(counts, effort=10**6, seed=0) == (pytest.approx(expected), True)


def test_two_by_two_tables_agree_with_scipy():
    for counts in np.random.default_rng(0).integers(1, 12, (50, 2, 2)):
        assert fisher_test(counts, 10**6, 0)[0] == pytest.approx(fisher_exact(counts).pvalue)


def test_a_table_too_large_to_list_is_simulated_close_to_rs_value():
    jobs = np.array([[1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11]])
    assert fisher_test(jobs, 10**6, seed=0) == (pytest.approx(0.782684938966, abs=0.01), False)
