import zipfile

import numpy as np
import pytest
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_circles

import subphenotype as sub
from subphenotype.cluster.tree import Tree
from subphenotype.metrics.agreement import adjusted_rand

AGGLOMERATIVE = ("single", "complete", "average", "ward")
POINTS = np.random.default_rng(0).normal(size=(120, 30))


def square(points):
    return squareform(pdist(points)).astype(np.float32)


@pytest.mark.parametrize("name", AGGLOMERATIVE)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "correlation"])
def test_trees_and_cuts_equal_scipys(name, metric):
    expected = linkage(pdist(POINTS, metric.replace("manhattan", "cityblock")), name)
    model = sub.Hierarchical(6, name, metric).fit(sub.Table.from_values(POINTS))
    assert model.rule.last.tree.heights[::-1] == pytest.approx(expected[:, 2], rel=1e-5)
    assert adjusted_rand(model.labels, cut_tree(expected, 6).ravel() + 1) == 1


def test_divisive_equals_r():
    # d <- cluster::diana(dist(x)); sort(d$height, TRUE); cutree(as.hclust(d), 3)
    tree = Tree.divided(square(np.c_[[0, 1, 3, 7, 12, 20, 21.5, 30, 44]]), branches=9)
    assert tree.heights.tolist() == [44, 21.5, 14, 9.5, 7, 3, 1.5, 1]
    assert adjusted_rand(tree.cut(3), [1, 1, 1, 1, 2, 2, 2, 3, 3]) == 1


@pytest.mark.parametrize("name", [*AGGLOMERATIVE, "divisive"])
def test_tied_heights_still_give_k_nested_clusters(name):
    equidistant = sub.Pairwise(1 - np.eye(12))
    cuts = [sub.Hierarchical(k, name).fit(equidistant).labels for k in range(1, 13)]
    assert [len(set(labels)) for labels in cuts] == list(range(1, 13))
    assert len(set(zip(cuts[3], cuts[4], strict=True))) == 5


@pytest.mark.parametrize("name", AGGLOMERATIVE)
def test_a_row_with_a_count_stands_for_that_many_patients(name):
    counts = np.random.default_rng(1).integers(1, 5, 20)
    expected = linkage(POINTS[:20].repeat(counts, axis=0), name)[-19:, 2]
    heights = Tree.merged(square(POINTS[:20]), name, counts).heights
    assert heights[::-1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_wards_squares_survive_any_unit(unit):
    plain, scaled = (sub.Hierarchical(4).fit(sub.Pairwise(pdist(POINTS) * u)) for u in (1, unit))
    assert plain.labels.tolist() == scaled.labels.tolist()


@pytest.mark.parametrize("name", ["hierarchical", "spectral"])
def test_shared_work_gives_the_fits_that_each_k_would(name):
    table = sub.Table.from_values(POINTS)
    for candidate in sub.explore(sub.method(name), table, k=[2, 3, 9], repeats=0).candidates:
        alone = candidate.method.fit(table)
        assert candidate.model.labels.tolist() == alone.labels.tolist()
        assert candidate.model.metrics == alone.metrics


def test_gower_takes_categories_and_gaps_by_name():
    cohort = sub.datasets.with_subgroups(150, 12, k=2, separation=14, mixed=True, missing=0.05)
    model = sub.method("hierarchical", distance="gower").fit(cohort.frame)
    direct = sub.Hierarchical().fit(sub.Pairwise(sub.pairwise(cohort.frame).condensed))
    assert adjusted_rand(model.labels, direct.labels) == 1


@pytest.mark.parametrize("method", [sub.Hierarchical(linkage="single"), sub.Spectral()])
def test_rings_are_found_and_new_patients_join_their_ring(method):
    points, ring = make_circles(600, noise=0.03, factor=0.4, random_state=0)
    model = method.fit(points[:400])
    assert adjusted_rand(model.labels, ring[:400] + 1) == 1
    assert adjusted_rand(model.assign(points[400:]).labels, ring[400:] + 1) == 1


@pytest.mark.parametrize("method", [sub.Hierarchical(3), sub.Spectral(3), sub.Louvain()])
def test_a_large_cohort_is_fitted_on_a_sample_and_all_are_assigned(method):
    cohort = sub.datasets.with_subgroups(600, 20, k=3, separation=12)
    model = sub.Pipeline([sub.Standardize()], method.with_settings(most_patients=100)).fit(
        cohort.frame
    )
    assert model.metrics["fitted_on"] == 100
    assert adjusted_rand(model.labels, cohort.labels) == 1


@pytest.mark.parametrize("bare", [False, True])
def test_a_shared_model_holds_nothing_per_patient(bare, tmp_path):
    data = sub.Pairwise(pdist(POINTS)) if bare else sub.Table.from_values(POINTS)
    model = sub.Consensus(sub.Hierarchical(3), repeats=5).fit(data)
    assert model.rule.embeds_patients
    model.without_patients(data).save(tmp_path / "shared.zip")
    with zipfile.ZipFile(tmp_path / "shared.zip") as archive:
        arrays = [np.load(archive.open(n)) for n in archive.namelist() if n.endswith(".npy")]
    assert arrays
    assert all(len(POINTS) not in array.shape for array in arrays)


def test_clusters_of_equal_size_are_numbered_alike_in_any_order_of_the_rows():
    points = np.r_[POINTS[:10], POINTS[10:20] + 5]
    method = sub.Hierarchical(k=2)
    labels = method.fit(sub.Pairwise(pdist(points))).labels
    assert np.bincount(labels).tolist() == [0, 10, 10]
    for order in (np.arange(20)[::-1], np.roll(np.arange(20), 7)):
        assert (method.fit(sub.Pairwise(pdist(points[order]))).labels == labels[order]).all()
