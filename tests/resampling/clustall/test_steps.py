"""Each step of ClustALL against an independent computation."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA
from sklearn.metrics import calinski_harabasz_score

import subphenotype as sub
from subphenotype.metrics.agreement import best_jaccards, pair_jaccards
from subphenotype.resampling.clustall.embedding import VariableTree
from subphenotype.resampling.clustall.ensemble import Ensemble, EnsembleSearch, pooled
from subphenotype.resampling.clustall.protocol import Thresholds
from subphenotype.resampling.clustall.selection import Stratifications
from subphenotype.resampling.clustall.spaces import indices, spaces, vote


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return sub.Table.from_values(
        rng.normal(size=(60, 3)) @ rng.normal(size=(3, 9)) + rng.normal(size=(60, 9))
    )


def test_variables_are_grouped_by_complete_linkage_on_absolute_spearman(table):
    expected = linkage(squareform(1 - table.frame.corr("spearman").abs(), checks=False), "complete")
    found = VariableTree.of(table, 100)
    assert found.tree.heights[::-1] == pytest.approx(expected[:, 2], abs=1e-6)
    assert found.depths == (8, 7, 6, 5, 4, 3, 2)
    assert VariableTree.of(table, 3).depths == (8, 5, 2)


def test_a_pair_of_variables_is_correlated_over_the_patients_who_have_both(table):
    frame = table.frame.mask(np.random.default_rng(1).random((60, 9)) < 0.2)
    expected = linkage(squareform(1 - frame.rank().corr().abs(), checks=False), "complete")
    heights = VariableTree.of(sub.Table.from_values(frame.to_numpy()), 100).tree.heights
    assert heights[::-1] == pytest.approx(expected[:, 2], abs=1e-6)


def test_a_group_gives_its_first_three_principal_components(table):
    tree = VariableTree.of(table, 100)
    scores = (table.values - table.values.mean(axis=0)) / table.values.std(axis=0, ddof=1)
    blocks = next(tree.embeddings(tree.standardised(table), [2]))
    for group, block in zip(tree.groups(2), blocks, strict=True):
        expected = PCA(min(len(group), 3)).fit_transform(scores[:, group])
        assert np.abs(block.scores.T) == pytest.approx(np.abs(expected), abs=1e-8)


def test_updated_distances_equal_those_computed_anew_at_every_depth(table):
    tree = VariableTree.of(table, 100)
    embeddings = list(tree.embeddings(tree.standardised(table), tree.depths))
    for blocks, found in zip(embeddings, spaces(embeddings), strict=True):
        points = np.vstack([block.scores for block in blocks]).T
        gower = squareform(pdist(points / np.ptp(points, axis=0), "cityblock"))
        assert found["gower"].square == pytest.approx(gower, abs=1e-4)
        correlation = squareform(pdist(points, "correlation"))
        assert found["correlation"].square == pytest.approx(correlation, abs=1e-5)


def test_dunn_and_silhouette_are_those_of_fpc():
    # cluster.stats(dist(c(0, 1, 3, 7, 8, 15, 17, 22)), labels)[c("dunn", "avg.silwidth")]
    square = squareform(pdist(np.c_[[0, 1, 3, 7, 8, 15, 17, 22]])).astype(np.float32)
    found = indices(square, np.array([[1, 1, 1, 2, 2, 2, 2, 2], [1, 1, 1, 2, 2, 3, 3, 4]]))
    assert found[:, 1:].ravel() == pytest.approx([0.2666667, 0.4604249, 1.333333, 0.616853])


def test_the_within_between_index_is_k_times_the_ratio_of_sums_of_squares(table):
    labels = np.random.default_rng(0).integers(1, 4, 60)
    square = squareform(pdist(table.values, "sqeuclidean")).astype(np.float32)
    within_over_between = (57 / 2) / calinski_harabasz_score(table.values, labels)
    assert indices(square, [labels])[0, 0] == pytest.approx(3 * within_over_between, rel=1e-3)


@pytest.mark.parametrize(("choices", "winner"), [((4, 0, 0), 0), ((3, 3, 1), 3), ((4, 0, 2), 2)])
def test_two_indices_win_the_vote_and_the_median_breaks_a_split(choices, winner):
    found = np.zeros((5, 3))
    found[choices, [0, 1, 2]] = -1, 1, 1
    assert vote(found) == winner


def test_each_cluster_takes_its_best_match_among_the_patients_drawn():
    labels, refit = np.array([1, 1, 1, 2, 2, 2, 3]), np.array([[2, 2, -1, 2, 1, 1, -1]])
    assert best_jaccards(labels, refit)[0] == pytest.approx([2 / 3, 2 / 3, np.nan], nan_ok=True)


def test_similarity_counts_pairs_of_patients():
    labels = np.array([np.random.default_rng(k).permutation(20) % k + 1 for k in (2, 3, 5)])
    pairs = [{p for p in combinations(range(20), 2) if own[p[0]] == own[p[1]]} for own in labels]
    expected = np.array([[len(a & b) / len(a | b) for b in pairs] for a in pairs])
    assert pair_jaccards(labels) == pytest.approx(expected)


def test_imputations_are_pooled_at_their_modal_k_however_they_number_clusters():
    usual, finer = np.repeat([1, 2], [6, 4]), np.repeat([3, 1, 2], [3, 3, 4])
    strayed = np.r_[2, usual[1:]]
    labels, share = pooled(np.array([3 - usual, usual, strayed, finer], dtype=np.int8))
    assert (labels.tolist(), share) == (usual.tolist(), 0.75)


def test_a_group_of_stable_balanced_stratifications_is_represented_by_its_medoid(table):
    cuts = [18, 19, 20, 21, 22, 20, 1]
    labels = np.array([*(1 + (np.arange(60) < cut) for cut in cuts), 1 + np.arange(60) % 2])
    recipes = pd.DataFrame({"depth": range(2, 10), "distance": "gower", "clusterer": "pam"})
    recipes["family"] = 0
    stability = np.array([0.99, 0.9, 0.85, 0.9, 0.9, 0.84, 1, 1])
    tree, restating = VariableTree.of(table, 9), np.zeros(8, dtype=bool)
    ensemble = Ensemble(tree, recipes, labels, np.ones(8), [], stability, restating)
    assert Stratifications(ensemble, Thresholds()).table["status"].tolist() == [
        *("represented", "represented", "representative", "represented", "represented"),
        *("unstable", "small cluster", "few alike"),
    ]
    assert not Stratifications(ensemble, Thresholds(least_group=6)).representatives


def test_bootstraps_draw_whole_subjects_and_do_not_depend_on_the_workers(table):
    nested = sub.Table(table.frame.assign(family=np.arange(60) // 3), group="family")
    search = EnsembleSearch([nested], VariableTree.of(nested, 3), (2, 3), "average")
    one, two = (Ensemble.of(search, 25, seed=0, jobs=jobs) for jobs in (1, 2))
    assert np.array_equal(one.refits, two.refits)
    drawn = (np.array(one.refits)[:, 0] > 0).reshape(25, 20, 3)
    assert (drawn.all(axis=2) == drawn.any(axis=2)).all()
    assert drawn.mean() == pytest.approx(1 - 0.95**20, abs=0.05)
