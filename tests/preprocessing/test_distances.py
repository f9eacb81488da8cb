from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import subphenotype as sub
from subphenotype import Column, Kind

NOMINAL = Column("site", Kind.NOMINAL, ("a", "b", "c"))
METRICS = ["euclidean", "manhattan", "cosine", "correlation"]


def table(rows, *columns):
    return sub.Table.from_values(np.array(rows, float), sub.Schema(columns) if columns else None)


def test_gower_skips_a_missing_pair():
    cohort = table([[1, np.nan, 0], [3, 5, 0]], Column("x"), Column("y"), NOMINAL)
    assert sub.pairwise(cohort).condensed == pytest.approx([0.5])


def test_adjacent_levels_of_a_four_level_ordinal_are_a_third_apart():
    cohort = table([[1], [2]], Column("stage", Kind.ORDINAL, tuple("1234")))
    assert sub.pairwise(cohort).condensed == pytest.approx([1 / 3])


def test_patients_with_nothing_in_common_are_as_far_apart_as_can_be():
    cohort = table([[1, np.nan], [np.nan, 2], [np.nan, np.nan]])
    assert (sub.pairwise(cohort).square == 1 - np.eye(3)).all()


def test_new_patients_are_measured_on_training_ranges():
    training = table([[0, 7], [10, 7]])
    found = sub.Gower().learn(training, 0).between(table([[5, 7], [30, 7.001]]), training)
    np.testing.assert_allclose(found, [[0.25, 0.25], [(3 + 1) / 2, (2 + 1) / 2]])


def test_the_distance_to_level_shares_is_the_chance_of_a_mismatch():
    distance = sub.Gower().learn(table([[0, 0], [4, 1]], Column("x"), NOMINAL), 0)
    found = distance.to_means(np.array([[1.0, 0.0]]), np.array([[2, 0.7, 0.2, 0.1]]))
    assert found.item() == pytest.approx((1 / 4 + 0.3) / 2)


@pytest.mark.parametrize("metric", METRICS)
def test_numeric_distances_agree_with_scipy(metric):
    values = np.random.default_rng(0).normal(size=(20, 5))
    expected = pdist(values, metric.replace("manhattan", "cityblock"))
    np.testing.assert_allclose(sub.pairwise(table(values), metric).condensed, expected)


@pytest.mark.parametrize("metric", ["gower", *METRICS])
def test_a_weight_of_two_is_a_second_copy_of_the_column(metric):
    values = np.random.default_rng(1).normal(size=(20, 3))
    weighted = table(values, Column("a", weight=2), Column("b"), Column("c"))
    copied = table(values[:, [0, 0, 1, 2]])
    np.testing.assert_allclose(*(sub.pairwise(t, metric).condensed for t in (weighted, copied)))


def test_a_flat_row_is_uncorrelated_with_others():
    cohort = table([[0.1, 0.1, 0.1], [1, 2, 4], [3, 3, 3]])
    assert sub.pairwise(cohort, "correlation").condensed == pytest.approx([1, 0, 1])


def test_numeric_distances_send_gaps_and_categories_to_gower():
    with pytest.raises(sub.InputError, match=r'"y", "site".*gower'):
        sub.pairwise(table([[1, np.nan, 0]], Column("x"), Column("y"), NOMINAL), "euclidean")


def test_ranges_or_rows_of_the_wrong_width_are_refused():
    distance = sub.Gower().learn(table([[0, 1], [1, 2]]), 0)
    with pytest.raises(sub.InputError):
        replace(distance, ranges=np.ones(3))
    with pytest.raises(sub.InputError):
        distance.compare(np.ones((1, 1)), np.ones((1, 2)))
