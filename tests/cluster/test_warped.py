import numpy as np
import pytest
from scipy.cluster.hierarchy import cut_tree, linkage

import subphenotype as sub
from subphenotype.cluster import dtw as warped
from subphenotype.metrics.agreement import adjusted_rand
from subphenotype.preprocessing.warping import Warping

both = pytest.mark.parametrize("name", ["dtw-hc", "dtw-pam"])


def noisy(n=120):
    rng = np.random.default_rng(0)
    return sub.Trajectories.from_array(rng.normal(size=(n, 8, 2)).cumsum(axis=1) * [1, 30])


def scaled(cohort):
    return (cohort.binned - cohort.values.mean(axis=0)) / cohort.values.std(axis=0, ddof=1)


def test_one_run_of_dtw_hc_is_wards_tree_of_the_standardised_distances():
    cohort = noisy()
    condensed = sub.pairwise(sub.Trajectories.from_array(scaled(cohort))).condensed
    expected = cut_tree(linkage(condensed.astype(float), "ward"), 4).ravel() + 1
    model = sub.method("dtw-hc", k=4, consensus="none").fit(cohort)
    assert adjusted_rand(model.labels, expected) == 1


def test_the_authors_variant_compares_rows_of_the_matrix():
    cohort = noisy(600)
    found = sub.WarpedHierarchical(compare="correlation").compared(cohort).square
    assert found == pytest.approx(1 - np.corrcoef(sub.pairwise(cohort).square), abs=1e-5)


@both
def test_the_rule_is_the_nearest_mean_and_says_how_many_it_relabels(name, tmp_path):
    cohort = noisy()
    model = sub.method(name, k=3, repeats=20).fit(cohort)
    values = scaled(cohort)
    means = np.array([values[model.labels == c].mean(axis=0) for c in (1, 2, 3)])
    errors = ((values[:, None] - means) ** 2).mean(axis=(2, 3))
    nearest, assignment = errors.argmin(axis=1) + 1, model.assign(cohort)
    assert assignment.labels.tolist() == nearest.tolist()
    assert assignment.table["distance"].to_numpy() == pytest.approx(errors.min(axis=1) ** 0.5)
    assert 0 < model.metrics["relabelled"] == np.mean(nearest != model.labels)
    own = model.assign_training(cohort)
    assert own.labels.tolist() == model.labels.tolist()
    assert own.table["note"].str.startswith("nearer").tolist() == (nearest != model.labels).tolist()
    model.save(tmp_path / "model.zip")
    assert sub.load(tmp_path / "model.zip").assign(cohort).summary["cluster_divergence"][0] == 0


def test_every_k_and_both_methods_share_one_matrix_and_the_same_subsamples(monkeypatch):
    cohort, calls, square = noisy(), [], Warping.square
    monkeypatch.setattr(Warping, "square", lambda *given: calls.append(1) or square(*given))
    fits = [sub.method(n, repeats=5).fit_each(cohort, [2, 3], 0) for n in ("dtw-hc", "dtw-pam")]
    sampled = [model.rule.consensus_runs.runs.labels >= 0 for models in fits for model in models]
    assert len(calls) == 1
    assert sampled[0].sum(axis=1).tolist() == [96] * 5
    assert all(np.array_equal(each, sampled[0]) for each in sampled)


@both
def test_a_large_or_long_cohort_is_fitted_on_a_sample_and_everyone_is_placed(name, monkeypatch):
    model = sub.method(name, most_patients=50).fit(noisy())
    assert (model.metrics["fitted_on"], model.sizes.sum()) == (50, 120)
    monkeypatch.setattr(warped, "_MAX_CELLS", 40**2 / 2 * 8**2)
    assert sub.method(name).fit(noisy()).metrics["fitted_on"] == 40


def test_a_cluster_of_one_does_not_give_its_patient_away():
    values = noisy().binned
    values[0] += 500
    model = sub.method("dtw-hc", consensus="none", scaling="none").fit(
        sub.Trajectories.from_array(values)
    )
    assert model.sizes.tolist() == [119, 1]
    assert np.abs(model.rule.last.means - values[0]).min() > 100


def test_warping_groups_a_peak_whenever_it_comes():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.05, (40, 12))
    values[np.arange(20), rng.integers(2, 10, 20)] += 5
    model = sub.method("dtw-pam", repeats=20).fit(sub.Trajectories.from_array(values))
    assert adjusted_rand(model.labels, np.repeat([1, 2], 20)) == 1
