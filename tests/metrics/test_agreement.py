from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn import metrics

from subphenotype import InputError
from subphenotype.metrics.agreement import Contingency, adjusted_rand, match_labels


def measuring(name):
    return lambda a, b: getattr(Contingency.of(a, b), name)


OTHERS = ("fowlkes_mallows", "normalized_mutual_information", "variation_of_information")
MEASURES = (adjusted_rand, *map(measuring, OTHERS))
matched_jaccard = measuring("jaccard")
label_pairs = st.lists(st.tuples(st.integers(0, 3), st.integers(1, 3)), min_size=6, max_size=40)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(label_pairs)
def test_measures_equal_scikit_learns_with_noise_as_a_group(pairs):
    a, b = np.array(pairs).T
    shared = metrics.mutual_info_score(a, b)
    assert [measure(a, b) for measure in MEASURES] == pytest.approx(
        [
            metrics.adjusted_rand_score(a, b),
            metrics.fowlkes_mallows_score(a, b),
            metrics.normalized_mutual_info_score(a, b),
            entropy(np.bincount(a)) + entropy(np.bincount(b)) - 2 * shared,
        ],
        abs=1e-9,
    )


@settings(max_examples=60, deadline=None, derandomize=True)
@given(label_pairs)
def test_matching_agrees_on_as_many_patients_as_any_renumbering(pairs):
    a, b = np.array(pairs).T
    best = max(np.sum(np.array([0, *order])[b] == a) for order in permutations([1, 2, 3]))
    assert np.sum(match_labels(a, b) == a) == best
    assert adjusted_rand(match_labels(a, b), b) == 1


@pytest.mark.parametrize("measure", MEASURES)
def test_unassigned_patients_are_left_out(measure):
    assert measure([1, 1, 2, 2, -1, 1], [1, 2, 2, 2, 1, -1]) == measure([1, 1, 2, 2], [1, 2, 2, 2])


@pytest.mark.parametrize("measure", MEASURES)
def test_agreement_without_any_cluster_is_undefined(measure):
    assert np.isnan(measure([0, 0, 0], [0, 0, 0]))
    assert np.isnan(measure([1, 2, 2], [-1, -1, -1]))


def test_clusters_that_dissolve_into_noise_score_zero():
    assert adjusted_rand([1, 1, 2, 2], [0, 0, 0, 0]) == 0
    assert matched_jaccard([1, 1, 2, 2], [0, 0, 0, 0]).tolist() == [0, 0]


def test_jaccard_pairs_clusters_one_to_one():
    # The second partition merges clusters 1 and 2, and calls one patient of cluster 3 noise.
    reference, other = [1, 1, 1, 2, 2, 3, 3, 3, 3], [2, 2, 2, 2, 2, 1, 1, 1, 0]
    assert matched_jaccard(reference, other) == pytest.approx([3 / 5, 0, 3 / 4])


def test_a_cluster_with_no_partner_gets_a_new_number():
    assert match_labels([1, 1, 1, 2, 2, 1], [3, 3, 1, 2, 0, -1]).tolist() == [1, 1, 3, 2, 0, -1]


def test_a_million_patients_in_small_integers_do_not_overflow():
    a = (np.arange(1_000_000) % 20 + 1).astype(np.int8)
    b = (a + 1) // 2
    assert adjusted_rand(a, b) == pytest.approx(metrics.adjusted_rand_score(a, b))


@pytest.mark.parametrize("other", [[1, 2], [1.0, 2.0, np.nan], [1, 2, -2]])
def test_labels_of_the_wrong_length_or_kind_are_refused(other):
    with pytest.raises(InputError):
        adjusted_rand([1, 2, 2], other)
