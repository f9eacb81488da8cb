import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist

import subphenotype as sub
from subphenotype.data.pairwise import condensed_index

POINTS = np.random.default_rng(0).normal(size=(1100, 3))
SQUARE = cdist(POINTS, POINTS)


@pytest.fixture(params=["square", "condensed", "points", "points already compared"])
def pairs(request):
    if "points" not in request.param:
        return sub.Pairwise(SQUARE if request.param == "square" else pdist(POINTS))
    lazy = sub.pairwise(sub.Table.from_values(POINTS), "euclidean")
    if request.param != "points":
        assert lazy.square is lazy.square
    return lazy


def test_condensed_distances_are_in_scipys_order(pairs):
    np.testing.assert_allclose(pairs.condensed, pdist(POINTS))


def test_subsets_keep_order_repeats_and_ids(pairs):
    subset = pairs.take(np.array([9, 4, 4, 700])).take(np.array([3, 1, 2]))
    np.testing.assert_allclose(subset.square, cdist(POINTS[[700, 4, 4]], POINTS[[700, 4, 4]]))
    assert subset.ids.tolist() == [701, 5, 5]
    assert pairs.take(np.arange(0)).condensed.shape == (0,)


def test_positions_beyond_the_cohort_are_refused(pairs):
    with pytest.raises(sub.InputError, match="1,100 patients"):
        pairs.to(np.array([1100]))


def test_pair_indices_pass_32_bits():
    n = np.int32(100_000)
    assert condensed_index(n, n - 2, n - 1) == 4_999_950_000 - 1


def test_a_matrix_too_large_for_memory_is_refused():
    pairs = sub.pairwise(sub.Table.from_values(np.zeros((6_000_000, 1))), "euclidean")
    with pytest.raises(sub.InputError, match="GB of memory"):
        _ = pairs.square


def test_the_given_matrix_stays_writable_and_its_index_gives_ids():
    matrix = SQUARE[:2, :2].copy()
    sub.Pairwise(matrix)
    assert matrix.flags.writeable
    assert sub.Pairwise(pd.DataFrame(matrix, index=["007", "7"])).ids.tolist() == ["007", "7"]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0, 1, 2], [1, 0, 3]], "square"),
        ([[0, 1], [2, 0]], "Row 1, column 2 .* symmetric"),
        ([[0, 1], [np.nan, 0]], "row 2, column 1 is nan"),
        ([[0, -1], [-1, 0]], "row 1, column 2 is -1"),
        ([[1, 0.2], [0.2, 1]], "similarities"),
        ([1, 2], "every pair"),
        ([["a"]], "numbers"),
    ],
)
def test_a_bad_matrix_is_refused_with_its_cell(matrix, message):
    with pytest.raises(sub.InputError, match=message):
        sub.Pairwise(matrix)
