from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets
from sklearn.metrics import adjusted_rand_score

import subphenotype as sub
from subphenotype._kernels.distances import nearest, spanning_tree
from subphenotype.cluster.hdbscan import DensityTree
from subphenotype.data.ordering import row_order

table = sub.Table.from_values


def moons(seed=0):
    points = datasets.make_moons(400, noise=0.05, random_state=seed)[0]
    return np.vstack([points, np.random.default_rng(seed).uniform(-3, 4, (40, 2))])


def line(*values):
    return table(np.array(values, float)[:, None])


@pytest.mark.parametrize("p", [1, 2, 5])
def test_neighbours_and_the_spanning_tree_agree_with_scipy(p):
    points = np.random.default_rng(p).normal(size=(600, p))
    square = cdist(points, points)
    distances, rows = nearest(points, points, 4)
    np.testing.assert_allclose(distances, np.sort(square)[:, :4])
    assert (rows == square.argsort()[:, :4]).all()
    core = distances[:, -1]
    reach = np.maximum(square, np.maximum.outer(core, core))
    edges, lengths = spanning_tree(points, core)
    np.testing.assert_allclose(lengths, reach[edges[:, 0], edges[:, 1]])
    assert lengths.sum() == pytest.approx(minimum_spanning_tree(reach).sum())


@pytest.mark.parametrize("seed", range(4))
def test_the_tree_follows_its_definition_on_tied_data(seed):
    points = np.random.default_rng(seed).integers(14, size=(90, 2)).astype(float)
    square = cdist(points, points)
    core = np.sort(square)[:, 3]
    reach = np.maximum(square, np.maximum.outer(core, core))
    tree = DensityTree.of(*spanning_tree(points, core), least=4)
    leaves = np.full(90, np.inf)
    for level in np.unique(reach)[::-1]:
        part = connected_components(reach <= level)[1]
        leaves[np.bincount(part)[part] >= 4] = level
    np.testing.assert_allclose(tree.leaves, np.maximum(leaves, 0.5))  # duplicates: half a step


@pytest.mark.parametrize("seed", range(4))
def test_clusters_agree_with_scikit_learn(seed):
    expected = cluster.HDBSCAN(10, min_samples=10, copy=True).fit_predict(moons(seed))
    assert adjusted_rand_score(expected, sub.HDBSCAN(10).fit(table(moons(seed))).labels) > 0.99


def test_a_hand_worked_case():
    # The pairs form at distances 1 and 2 and meet at 4; 12 joins the second pair at 5, too late.
    cohort = line(0, 1, 5, 7, 12)
    model = sub.HDBSCAN(2).fit(cohort)
    assert model.labels.tolist() == [1, 1, 2, 2, 0]
    assert model.rule.last.persistence == pytest.approx([2 * (1 - 1 / 4), 2 * (1 / 2 - 1 / 4)])
    outliers = model.assign(cohort).table["outlier_score"]
    assert outliers.tolist() == pytest.approx([0, 0, 0, 0, 1 - 1 / 5])
    assigned = model.assign(line(-0.9, -1.1, 8.9, 9.1)).table
    assert assigned["cluster"].tolist() == [1, 0, 2, 0]
    assert assigned["distance"].tolist() == pytest.approx([0.9, 1.1, 1.9, 2.1])


def test_epsilon_keeps_close_clusters_together():
    cohort = line(0, 0.1, 1, 1.1, 50, 50.1)
    assert sub.HDBSCAN(2).fit(cohort).k == 3
    assert sub.HDBSCAN(2, epsilon=1).fit(cohort).labels.tolist() == [1, 1, 1, 1, 2, 2]
    assert sub.HDBSCAN(2, epsilon=99).fit(cohort).k == 2


def test_the_order_of_rows_does_not_change_the_clusters():
    order = np.random.default_rng(0).permutation(440)
    first, second = (sub.HDBSCAN(5).fit(table(x)).labels for x in (moons(), moons()[order]))
    assert adjusted_rand_score(first[order], second) == 1


def test_training_patients_keep_their_labels_alone_and_in_a_batch():
    cohort = table(moons())
    model = sub.Pipeline([sub.PCA(variance=1)], sub.HDBSCAN(5)).fit(cohort)
    assert (
        np.r_[0, model.numbers][model.rule.last.labels] == model.labels[row_order(cohort)]
    ).all()
    alone = pd.concat([model.assign(cohort.take(np.array([i]))).table for i in range(395, 440)])
    batch = model.assign(cohort).table[395:]
    pd.testing.assert_frame_equal(alone.set_axis(batch.index), batch)
    assert model.assign(cohort.take(np.arange(0))).table.empty


def test_new_patients_from_the_same_population_mostly_fit():
    fits = sub.HDBSCAN().fit(table(moons())).assign(table(moons(1))).table["fit"]
    assert (fits == "good").mean() > 0.85


@pytest.mark.parametrize("values", [range(30), [1.0] * 30, [1, 2]])
def test_all_noise_is_a_valid_result(values):
    cohort = line(*values)
    model = sub.HDBSCAN().fit(cohort)
    assert (model.k, model.metrics["noise"]) == (0, 1)
    assert np.isfinite(list(model.metrics.values())).all()
    for rule in (model, model.without_patients(cohort)):
        assigned = rule.assign(line(1, 70), convert="none")
        assert assigned.labels.tolist() == [0, 0]
        assert np.isfinite(assigned.table["distance"]).all()


def test_duplicates_have_finite_persistence():
    model = sub.HDBSCAN(5).fit(line(*[0] * 9, *[3] * 7, 20))
    assert model.sizes.tolist() == [9, 7]
    assert np.isfinite(list(model.metrics.values())).all()


@pytest.mark.parametrize(("copies", "width", "spread"), [(12, 2, 1), (8, 2, 1), (30, 4, 0.1)])
def test_repeated_points_do_not_break_up_the_cluster_around_them(copies, width, spread):
    rng = np.random.default_rng(0)
    truth = np.r_[np.arange(300) % 2, np.repeat([0, 1, 0, 1], copies)]
    points = rng.normal(size=(300, width))
    points[1::2] = 10 + spread * points[1::2]
    points = np.vstack([points, points[:4].repeat(copies, axis=0)])
    assert adjusted_rand_score(truth, sub.HDBSCAN().fit(table(points)).labels) == 1


def test_a_repeated_point_far_from_the_rest_is_a_cluster():
    points = np.vstack([np.random.default_rng(0).normal(10, 1, (150, 3)), np.zeros((60, 3))])
    assert sub.HDBSCAN().fit(table(points)).sizes.tolist() == [150, 60]


def test_a_large_cohort_is_fitted_on_a_sample_and_all_placed():
    model = sub.HDBSCAN(most_patients=300).fit(table(moons()))
    assert (model.metrics["fitted_on"], model.k, model.labels.min()) == (300, 2, 0)


@pytest.mark.parametrize("min_points", [3, 10])
def test_the_shareable_model_follows_curved_clusters_without_a_patients_row(min_points):
    cohort = table(moons())
    model = sub.HDBSCAN(min_points).fit(cohort)
    shared = model.without_patients(cohort)
    assert model.rule.embeds_patients
    assert not shared.rule.embeds_patients
    assert cdist(shared.rule.last.centres, moons()).min() > 1e-4
    assert shared.metrics["agreement"] > 0.95


def test_a_damaged_rule_or_rows_of_the_wrong_width_are_refused():
    rule = sub.HDBSCAN().fit(table(moons())).rule.last
    with pytest.raises(sub.InputError):
        replace(rule, labels=rule.labels + 1)
    with pytest.raises(sub.InputError):
        rule.place(line(1))
