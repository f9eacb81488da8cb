from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import subphenotype as sub
from subphenotype.core.executor import Failure
from subphenotype.model.clusterer import Run, Runs
from subphenotype.resampling.stability import Reference, Stability

KMEANS = sub.Pipeline([sub.Standardize()], sub.KMeans(k=3))


def table_of(cohort):
    return sub.Table.from_values(cohort.frame.to_numpy())


def stability_of(reference, *runs):
    n = len(reference)
    packed = [
        r if isinstance(r, Failure) else Run.pack(np.array(r), np.ones(n, bool)) for r in runs
    ]
    patients = sub.Table.from_values(np.zeros((n, 1)))
    solution = Reference(KMEANS, patients, np.array(reference), max(reference))
    return Stability(solution, Runs.gather(["run"] * len(runs), packed, n))


def test_measures_match_a_case_worked_by_hand():
    reference = [1, 1, 1, 2, 2, 0, -1]
    moved = [1, 1, 2, 2, 2, 0, -1]  # Jaccard 2/3 for both clusters
    result = stability_of(reference, [2, 2, 2, 1, 1, 0, -1], Failure("stuck"), moved)
    ari = adjusted_rand_score(reference[:6], moved[:6])
    assert result.ari == pytest.approx((1 + ari) / 2)
    assert result.ari_low == pytest.approx(ari + 0.05 * (1 - ari))
    assert (result.jaccard, result.jaccard_min) == pytest.approx((5 / 6, 5 / 6))
    assert result.reproducibility == pytest.approx((1 + ari) / 4 + 5 / 12)
    assert result.success_rate == pytest.approx(2 / 3)
    np.testing.assert_array_equal(result.inclusion.inclusion, [1, 1, 0.5, 1, 1, np.nan, np.nan])
    assert result.clusters.inclusion.tolist() == pytest.approx([5 / 6, 1])
    assert result.runs.reason.tolist() == ["", "stuck", ""]
    assert "1 of 3 refits failed" in result.headline()


def test_clear_groups_are_stable_and_slices_of_a_sphere_are_not():
    groups = table_of(sub.datasets.with_subgroups(n=200, separation=12, missing=0.02))
    sphere = table_of(sub.datasets.without_subgroups("independent", n=200))
    assert sub.stability(KMEANS, groups, repeats=20).reproducibility == 1
    assert sub.stability(KMEANS, sphere, repeats=20).reproducibility < 0.6


def test_a_fitted_model_is_the_reference_with_or_without_its_training_labels():
    table = table_of(sub.datasets.without_subgroups("independent", n=120))
    model = KMEANS.fit(table, seed=5)
    for given in (model, replace(model, training=None)):
        result = sub.stability(given, table, repeats=3, seed=0)
        assert result.inclusion.cluster.tolist() == model.labels.tolist()
    refitted = sub.stability(KMEANS, table, repeats=3, seed=5)
    pd.testing.assert_frame_equal(refitted.runs, sub.stability(model, table, 3, seed=5).runs)


@pytest.mark.parametrize(
    ("reference", "run", "reason"),
    [
        ([1] * 5 + [2] * 5, Failure("No start converged."), "failed. No start converged."),
        ([0] * 10, [0] * 10, "undefined"),
        ([1] * 10, [1] * 10, "undefined"),
    ],
)
def test_without_anything_to_compare_the_result_is_nan_with_a_reason(reference, run, reason):
    result = stability_of(reference, run, run)
    assert np.isnan([result.reproducibility, result.ari_low, result.jaccard_min]).all()
    assert result.inclusion.inclusion.isna().all()
    assert reason in result.tables()["summary"].reason[0]
    assert reason in repr(result)


def test_coassignment_equals_the_block_means_of_the_full_matrix():
    rng = np.random.default_rng(0)
    reference = rng.permutation([1] * 9 + [2] * 7 + [3] * 2 + [0] * 5)
    runs = rng.integers(0, 4, (12, len(reference)))
    full = ((runs[:, :, None] == runs[:, None]) & (runs[:, None] > 0)).mean(axis=0)
    np.fill_diagonal(full, np.nan)
    binned = stability_of(reference, *runs).coassignment
    assert binned.cluster.unique().tolist() == [1, 2, 0]  # two patients cannot fill a bin
    for row in binned.itertuples():
        block = full[reference == row.cluster][:, reference == row.other_cluster]
        assert row.probability == pytest.approx(np.nanmean(block))


@pytest.mark.parametrize("n", [30, 333, 100_000])
def test_bins_are_few_and_never_hold_under_five_patients(n):
    labels = np.arange(n) % 3 + 1
    bins = stability_of(labels, labels).coassignment.drop_duplicates("bin")
    assert len(bins) <= 60
    assert bins.n.min() >= 5
    assert bins.n.sum() == n
    assert bins.cluster.is_monotonic_increasing
