import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import subphenotype as sub


@pytest.mark.parametrize("k", [1, 2, 3, 5, 8])
def test_the_sum_of_squares_matches_scikit_learns(k):
    values = sub.datasets.with_subgroups(n=400, k=5, separation=3).frame.to_numpy()
    values = values / values.std(axis=0)
    model = sub.KMeans(k).fit(sub.Table.from_values(values))
    assert model.metrics["wss"] <= KMeans(k, n_init=10, random_state=0).fit(values).inertia_ * 1.005
    means = np.array([values[model.labels == c + 1].mean(axis=0) for c in range(k)])
    assert model.labels.tolist() == (cdist(values, means).argmin(axis=1) + 1).tolist()


def test_a_large_offset_or_a_tiny_scale_changes_nothing():
    cohort = sub.datasets.with_subgroups(n=200, separation=10)
    values = cohort.frame.to_numpy() / cohort.frame.std().to_numpy()
    for moved in (values + 1e9, values * 1e-12, values * 1e12):
        labels = sub.KMeans(3).fit(sub.Table.from_values(moved)).labels
        assert adjusted_rand_score(cohort.labels, labels) == 1


def test_manhattan_centres_are_medians():
    values = np.array([[0, 0], [1, 5], [8, 1], [100, 100], [101, 103.0]])
    model = sub.KMeans(2, distance="manhattan").fit(sub.Table.from_values(values))
    assert sorted(model.rule.last.centres.tolist()) == [[1, 1], [100.5, 101.5]]
    assert model.assign(np.array([[4.0, 5.0]])).table["distance"][0] == 3 + 4


@pytest.mark.parametrize(("distance", "shift"), [("cosine", 0), ("correlation", 50)])
def test_angular_distances_group_by_shape_whatever_the_size(distance, shift):
    rng = np.random.default_rng(0)
    groups = np.arange(60) % 2
    shapes = np.array([[1.0, 2, 3, 4], [4, 3, 2, 1]])[groups] + rng.normal(0, 0.1, (60, 4))
    values = shapes * rng.lognormal(0, 2, (60, 1)) + rng.normal(0, shift, (60, 1))
    table = sub.Table.from_values(values)
    assert adjusted_rand_score(groups, sub.KMeans(2, distance=distance).fit(table).labels) == 1
    assert adjusted_rand_score(groups, sub.KMeans(2).fit(table).labels) < 0.2


def test_a_weight_counts_as_copies_of_the_column():
    frame = sub.datasets.with_subgroups(n=200, p=3, separation=6).frame
    weighted = sub.method("kmeans", k=3).fit(sub.Table(frame, weights={"x1": 2}))
    copied = sub.method("kmeans", k=3).fit(frame.assign(copy=frame["x1"]))
    assert weighted.metrics["wss"] == pytest.approx(copied.metrics["wss"])


def test_a_range_of_k_is_sent_to_explore():
    with pytest.raises(sub.InputError, match="explore"):
        sub.method("kmeans", k=range(2, 7))


@pytest.mark.parametrize("seed", range(3))
def test_starts_that_compete_on_a_sample_end_at_a_fixed_point_and_miss_no_rare_cluster(seed):
    truth = np.r_[2, np.arange(60_000) % 2]
    points = np.random.default_rng(0).normal(size=(len(truth), 2))
    points[:, 0] += np.array([0, 20, 1e5])[truth]
    model = sub.KMeans(3).fit(sub.Table.from_values(points), seed)
    assert list(model.sizes) == [30_000, 30_000, 1]
    rule = sub.KMeans(2).partition(sub.Table.from_values(points[1:]), seed)
    means = [points[truth == group, 0].mean() for group in (0, 1)]
    assert sorted(rule.centres[:, 0]) == pytest.approx(means)
