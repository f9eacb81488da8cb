from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_score

import subphenotype as sub

PBC = "age,sex,ascites,edema,bili,chol,albumin,copper,platelet,stage"


def blobs(n=90, seed=0):
    truth = np.arange(n) % 3
    return np.random.default_rng(seed).normal(size=(n, 4)) + 8 * np.eye(4)[truth], truth


def gower_pam(k):
    return sub.Pipeline([sub.Gower()], sub.PAM(k))


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_a_small_cohort_reaches_the_cost_found_by_enumeration(k):
    points = np.random.default_rng(k).normal(size=(16, 2))
    square = cdist(points, points)
    best = min(square[list(some)].min(axis=0).sum() for some in combinations(range(16), k))
    assert sub.PAM(k).fit(sub.Pairwise(square)).metrics["cost"] == pytest.approx(best)


@pytest.mark.parametrize("outlier", [0, 1e6])
def test_no_single_swap_improves_the_result(outlier):
    points = np.random.default_rng(0).normal(size=(200, 3))
    points[0] += outlier
    square = cdist(points, points)
    medoids = sub.PAM(5, starts=1).partition(sub.Pairwise(square), 0).columns
    cost = square[medoids].min(axis=0).sum()
    for out in range(5):
        kept = square[np.delete(medoids, out)].min(axis=0)
        assert np.minimum(square, kept).sum(axis=1).min() >= cost * (1 - 1e-6)


def test_a_table_its_distances_and_their_matrix_give_one_model():
    points, truth = blobs()
    cohort = sub.Table.from_values(points)
    for data in (cohort, sub.pairwise(cohort, "euclidean"), sub.Pairwise(cdist(points, points))):
        model = sub.PAM(3).fit(data)
        assert adjusted_rand_score(truth, model.labels) == 1
        assert model.metrics["silhouette"] == pytest.approx(silhouette_score(points, truth))
        assert (model.assign(data).labels == model.labels).all()
        assert model.assign(data.take(np.arange(0))).table.empty


def test_a_model_of_a_bare_matrix_assigns_from_distances_to_its_training_patients():
    points, truth = blobs()
    pairs, rows = sub.Pairwise(cdist(points, points)), np.arange(80, 20, -1)
    model = sub.PAM(3).fit(pairs.take(rows))
    labels = model.assign(cdist(points, points[rows])).labels
    assert adjusted_rand_score(truth, labels) == 1
    assert (model.assign(pairs).labels == labels).all()
    assert adjusted_rand_score(truth, sub.PAM(3).fit_labels(pairs.take(rows), pairs, 0)) == 1
    others = blobs(seed=1)[0]
    for wrong in (abs(points), sub.Table.from_values(points), sub.Pairwise(cdist(others, others))):
        with pytest.raises(sub.InputError, match="60 training patients"):
            model.assign(wrong)
    with pytest.raises(sub.InputError):
        replace(model.rule.last, columns=np.array([0, 1, 60]))


def test_duplicates_never_leave_a_cluster_empty():
    cohort = sub.Table.from_values(np.repeat([[0.0, 1], [1, 1], [5, 2]], [200, 2, 1], axis=0))
    assert gower_pam(3).fit(cohort).sizes.tolist() == [200, 2, 1]
    with pytest.raises(sub.FitError, match="fewer than 4 distinct"):
        gower_pam(4).fit(cohort)


@pytest.mark.parametrize("seed", range(5))
def test_gaps_that_make_unlike_patients_tie_leave_no_cluster_empty(seed):
    random = np.random.default_rng(seed)
    values = np.where(random.random((60, 5)) < 0.4, np.nan, random.integers(2, size=(60, 5)))
    assert gower_pam(4).fit(sub.Table.from_values(values), seed).sizes.min() > 0


def test_a_large_cohort_is_fitted_on_a_sample_and_all_assigned():
    points, truth = blobs(600)
    model = sub.PAM(3, most_patients=100).fit(sub.Table.from_values(points))
    assert model.metrics["fitted_on"] == 100
    assert adjusted_rand_score(truth, model.labels) == 1


def test_a_patient_is_placed_alone_as_in_a_batch():
    points = blobs()[0]
    points[::4, 1] = np.nan
    cohort = sub.Table.from_values(points)
    model = gower_pam(3).fit(cohort)
    alone = pd.concat([model.assign(cohort.take(np.array([i]))).table for i in range(6)])
    pd.testing.assert_frame_equal(alone.reset_index(drop=True), model.assign(cohort).table[:6])


def test_the_shareable_model_holds_no_patient_even_of_a_singleton_or_tied_cluster():
    points = np.vstack([blobs()[0], np.full((1, 4), 60.0), np.full((9, 4), -30.0)])
    cohort = sub.Table.from_values(points)
    model = gower_pam(5).fit(cohort)
    shared = model.without_patients(cohort)
    assert model.rule.embeds_patients
    assert not shared.rule.embeds_patients
    assert cdist(shared.rule.last.means, points).min() > 1e-3
    assert cdist(shared.rule.last.means, points[[90]]).min() > 50
    assert shared.metrics["agreement"] == 1


def test_a_clusterer_that_needs_features_refuses_distances():
    with pytest.raises(sub.InputError, match="PAM can use distances"):
        sub.Pipeline([sub.Gower()], sub.KMeans()).fit(sub.Table.from_values(blobs()[0]))


@pytest.mark.reference
def test_gower_and_pam_agree_with_r_on_real_data_with_gaps(data_folder):
    frame = pd.read_csv(data_folder / "pbc.csv")
    roles = {"features": PBC, "categorical": "sex,ascites,edema", "ordinal": "stage"}
    cohort = sub.Table(frame, **roles)
    # g = daisy(d, "gower"); sum(g); g[c(1, 2, 417, 87153)]; sum(daisy(d, "gower", weights=1:10))
    distances = sub.pairwise(cohort).condensed
    assert distances.sum() == pytest.approx(17352.22016)
    assert distances[[0, 1, 416, -1]] == pytest.approx([0.3682644, 0.4221063, 0.3012842, 0.1039135])
    weights = dict(zip(PBC.split(","), range(1, 11), strict=True))
    weighted = sub.pairwise(sub.Table(frame, **roles, weights=weights))
    assert weighted.condensed.sum() == pytest.approx(17780.18134)
    # pam(g, k)$objective[2]; pam(g, 2)$silinfo$avg.width
    for k, cost in {2: 0.1120654082, 3: 0.1011790136, 4: 0.0915690406, 5: 0.0828584667}.items():
        assert gower_pam(k).fit(cohort).metrics["medoid_distance"] <= cost + 1e-9
    assert gower_pam(2).fit(cohort).metrics["silhouette"] == pytest.approx(0.2670537219)


@pytest.mark.parametrize("k", [1, 3])
def test_a_samples_medoids_are_refined_to_those_of_the_whole_cohort(k):
    points, truth = blobs(600)
    table = sub.Table.from_values(points[truth <= np.unique(truth)[k - 1]])
    sampled, whole = (sub.PAM(k, most_patients=most).fit(table) for most in (100, 600))
    assert sampled.metrics["cost"] == pytest.approx(whole.metrics["cost"])
