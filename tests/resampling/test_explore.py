from dataclasses import replace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import subphenotype as sub
from subphenotype.resampling.candidates import fit_candidates
from subphenotype.resampling.checks import check_candidates
from subphenotype.resampling.explore import Exploration

GROUPS = sub.datasets.with_subgroups(n=200, p=4, k=3, separation=8)
COHORT = sub.Table(GROUPS.frame)


def min_max(values):
    return (values - values.min()) / (values.max() - values.min())


def test_the_index_of_kmeans_is_the_mean_of_six_scaled_metrics():
    exploration = sub.explore(sub.method("kmeans"), COHORT, repeats=5)
    table = exploration.table
    metrics = ["smallest", "balance", "reproducibility", "silhouette", "calinski_harabasz"]
    expected = min_max(table[metrics].astype(float).assign(wss=-table["wss"])).mean(axis=1)
    assert table["k"].tolist() == [2, 3, 4, 5, 6]
    assert table["advisory_index"].tolist() == pytest.approx(expected.tolist())
    assert exploration.best.model.k == 3
    assert "advice" in exploration.headline()


def test_the_index_of_a_map_is_the_mean_of_four_standardised_metrics():
    table = sub.explore(sub.method("som-gmm"), COHORT, k=[2, 3, 4], repeats=5).table[1:]
    metrics = table[["aic", "bic", "entropy", "reproducibility"]] * [-1, -1, 1, 1]
    expected = ((metrics - metrics.mean()) / metrics.std()).mean(axis=1)
    assert table["advisory_index"].tolist() == pytest.approx(expected.tolist())


def test_mixtures_get_a_row_for_one_class_which_is_never_advised():
    smooth = sub.Table.from_values(np.random.default_rng(0).normal(size=(200, 3)))
    exploration = sub.explore(
        sub.method("gmm"), smooth, k=[2, 3], covariance=["EEI", "VVI"], repeats=0
    )
    table = exploration.table
    assert table["k"].tolist() == [1, 1, 2, 2, 3, 3]
    assert table["covariance"].tolist() == ["EEI", "VVI"] * 3
    assert table["advisory_index"].isna().tolist() == [True] * 2 + [False] * 4
    assert "BIC is lowest at k = 1." in exploration.headline()
    assert "starts" not in table


def test_a_failed_candidate_is_recorded_and_the_rest_go_on():
    three = COHORT.take(np.repeat([0, 1, 2], 10))
    exploration = sub.explore(sub.method("kmeans"), three, k=[2, 4], repeats=2)
    assert exploration.table[["k", "status"]].to_numpy().tolist() == [[2, "ok"], [4, "failed"]]
    assert "fewer than 4 distinct" in exploration.table["reason"][1]
    assert exploration.best.model.k == 2
    hopeless = sub.explore(sub.method("kmeans"), three, k=[4, 5])
    assert "Fitted 0 of 2" in repr(hopeless)
    with pytest.raises(sub.FitError, match="fewer than 4 distinct"):
        _ = hopeless.best


def test_all_noise_is_a_valid_candidate():
    table = sub.explore(sub.method("hdbscan"), COHORT, min_points=[10, 150], repeats=2).table
    assert table[["k", "status"]].to_numpy().tolist() == [[3, "ok"], [0, "ok"]]
    assert table["noise"][1] == 1


def test_too_many_parameters_are_flagged():
    items = sub.datasets.latent_classes(n=400, p=4, k=2).frame  # 15 free cells
    table = sub.explore(sub.method("lca"), items, k=[3, 4], repeats=0).table
    assert table["parameters"].tolist() == [4, 14, 19]
    assert table["overparameterised"].tolist() == [False, False, True]


def test_the_units_of_one_representation_do_not_count_against_another():
    def index(factor):
        table = COHORT.with_values(COHORT.values * factor)
        grid = {"k": [2, 3, 4], "scaling": ["z", "none"], "covariance": "VVV"}
        exploration = sub.explore(sub.method("gmm"), table, repeats=0, **grid)
        assert "compare only" in exploration.headline()
        return exploration.table["advisory_index"].dropna().tolist()

    assert index(1000) == pytest.approx(index(0.001), abs=1e-3)


def test_a_reproducibility_that_only_some_have_is_shown_but_not_ranked():
    methods = [sub.method(name, k=k) for name in ("kmeans", "gmm", "gower-pam") for k in (2, 3)]
    plain = fit_candidates(methods, COHORT, 0, None)
    first = replace(plain[0], stability=sub.stability(plain[0].model, COHORT, repeats=3))
    table = Exploration((first, *plain[1:])).table
    assert table["reproducibility"].notna().tolist() == [True] + [False] * 5
    assert table["advisory_index"].equals(Exploration(tuple(plain)).table["advisory_index"])
    checked = check_candidates([first, *plain[1:]], COHORT, bootstraps=19, null_draws=3)
    table = Exploration(tuple(checked)).table
    assert table["blrt"].notna().tolist() == [False, False, True, True, False, False]
    assert table["excess"].notna().equals(table["blrt"].isna())


@pytest.mark.parametrize(("name", "check"), [("gmm", "bootstraps"), ("kmeans", "null_draws")])
def test_the_number_of_workers_changes_nothing(name, check):
    options = {"k": [3, 4], "repeats": 3, check: 19}
    one, two = (sub.explore(sub.method(name), COHORT, jobs=j, **options).table for j in (1, 2))
    assert_frame_equal(one, two, check_exact=True)


@pytest.mark.parametrize("name", ["kmeans", "pca-kmeans", "gower-pam"])
def test_the_gap_to_the_null_is_large_for_groups_and_within_noise_without(name):
    def z(frame):
        row = sub.explore(sub.method(name), frame, k=3, repeats=0, null_draws=15).table.iloc[0]
        return row["excess"] / row["null_sd"]

    rng = np.random.default_rng(0)
    skewed = np.exp(rng.normal(size=(200, 4)) + rng.normal(size=(200, 1)))
    assert z(GROUPS.frame) > 5
    assert abs(z(skewed)) < 3


def test_noise_sensitivity_and_specificity_by_hand():
    # 12 and 30 are called noise; the truth says that 7 and 30 are, and is silent on 0.
    line = sub.Table.from_values(np.array([[0.0, 1, 5, 7, 12, 30]]).T)
    truth = [None, "a", "b", "Noise", "b", "Noise"]
    row = sub.explore(sub.HDBSCAN(2), line, truth=truth, repeats=0).table.iloc[0]
    assert (row["noise_sensitivity"], row["noise_specificity"]) == (1 / 2, 2 / 3)


def test_a_bare_matrix_can_be_explored():
    distances = sub.Pairwise(sub.pairwise(COHORT).square)
    assert sub.explore(sub.PAM(), distances, k=[2, 3, 4], repeats=3).best.model.k == 3


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("kmeans", {"bootstraps": 99}, "Use gmm"),
        ("gmm", {"null_draws": 9}, "kmeans or gower-pam"),
        ("gmm", {"bootstraps": 5}, "19 or more"),
        ("kmeans", {"k": []}, "no values"),
        ("hdbscan", {"k": [2, 3]}, 'no setting "k"'),
        ("kmeans", {"truth": [1, 2]}, "each of the 200 patients"),
        ("kmeans", {"truth": "x1"}, "is a feature"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(name, options, message):
    with pytest.raises(sub.InputError, match=message):
        sub.explore(sub.method(name), GROUPS.frame, **options)
