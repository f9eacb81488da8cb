import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import davies_bouldin_score

import subphenotype as sub


@pytest.fixture(scope="module")
def vitals():
    frame = sub.datasets.sepsis_vitals(150, separation=0.7, seed=1).frame
    return sub.read_trajectories(frame, id="patient", time="hour", window="0:8")


@pytest.fixture(scope="module")
def models(vitals):
    return [sub.method("gbtm", k=4).fit(vitals), sub.method("dtw-hc", k=4, repeats=10).fit(vitals)]


@pytest.fixture(scope="module")
def found(vitals, models):
    return sub.compare_methods(vitals, models)


@pytest.fixture(scope="module")
def scores(vitals):
    values = vitals.binned
    return (values - values.mean(axis=(0, 1))) / values.std(axis=(0, 1), ddof=1)


def errors(scores, labels):
    means = np.array([scores[labels == cluster].mean(axis=0) for cluster in (1, 2, 3, 4)])
    return ((scores[:, None] - means) ** 2).mean(axis=(2, 3))


def test_squared_errors_and_their_test_equal_a_direct_calculation(found, models, scores):
    own = [errors(scores, m.labels)[np.arange(150), m.labels - 1] for m in models]
    assert found.table["squared_error"].tolist() == pytest.approx(np.mean(own, axis=1))
    expected, test = stats.ttest_rel(*own), found.error_tests.iloc[0]
    assert (test["statistic"], test["p_value"]) == pytest.approx(tuple(expected))
    assert (test["lower"], test["upper"]) == pytest.approx(expected.confidence_interval())


def test_davies_bouldin_at_each_time_equals_scikit_learns(found, models, scores):
    expected = [davies_bouldin_score(scores[:, t], m.labels) for m in models for t in range(8)]
    assert found.davies_bouldin["davies_bouldin"].tolist() == pytest.approx(expected)


def test_early_agreement_ends_at_the_share_that_is_not_relabelled(found, models, scores):
    moved = np.mean(errors(scores, models[1].labels).argmin(axis=1) + 1 != models[1].labels)
    early = found.early.set_index(["solution", "seen"])["agreement"]
    assert found.table["relabelled"][1] == pytest.approx(moved)
    assert moved > 0
    assert early["dtw-hc-4", 8] == pytest.approx(1 - moved)
    assert early["gbtm-4", 1] < early["gbtm-4", 8] == 1


def test_clusters_are_matched_whatever_their_own_numbers():
    frame = sub.datasets.sepsis_vitals(150, separation=2).frame
    vitals = sub.read_trajectories(frame, id="patient", time="hour", window="0:8")
    first = sub.method("gbtm", k=4).fit(vitals)
    rows = np.r_[np.arange(150), np.tile(np.flatnonzero(first.labels == 4), 4)]
    other = sub.method("gbtm", k=4).fit(vitals.take(rows))  # its largest cluster is that one
    found = sub.compare_methods(vitals, {"a": first, "b": other})
    assert found.partners("b")[1] == 4
    assert found.matched["b"].tolist() == first.labels.tolist()


def test_identical_solutions_do_not_differ(vitals, models):
    found = sub.compare_methods(vitals, {"a": models[0], "b": models[0]})
    assert found.error_tests["p_value"][0] == 1
    with pytest.raises(sub.InputError, match="one name"):
        sub.compare_methods(vitals, [models[0]] * 2)


def test_descriptions_name_levels_and_trends():
    values = np.random.default_rng(0).normal(size=(200, 6, 3))
    values[:100, :, 0] += 3
    values[:100, :, 1] += np.linspace(2, -2, 6)
    vitals = sub.Trajectories.from_array(values, channels=["temperature", "heart rate", "other"])
    described = sub.profile(vitals, np.repeat([1, 2], 100)).clusters["description"]
    assert described.tolist() == ["higher temperature, falling heart rate", "lower temperature"]
    values[:100, :, 2] += 3
    vitals = sub.Trajectories.from_array(values, channels=["a", "b", "c"])
    described = sub.profile(vitals, np.repeat([1, 2], 100)).clusters["description"]
    assert described[0] == "higher a and c; falling b"


def test_mean_courses_use_only_readings_taken_and_hide_the_few():
    values = np.tile(np.arange(1.0, 11)[:, None], 3)
    values[5:, 1] = values[4:, 2] = np.nan
    courses = sub.profile(sub.Trajectories.from_array(values), np.ones(10, int)).courses
    assert courses["n"].tolist() == [10, 5, 4]
    assert courses["mean"][:2].tolist() == [5.5, 3]
    # R: t.test(1:5)$conf.int
    assert courses.loc[1, ["lower", "upper"]].tolist() == pytest.approx([1.036757, 4.963243])
    assert courses.loc[2, "mean":].isna().all()


def test_a_dtw_model_draws_its_means_in_clinical_units(vitals, models, found):
    line = models[1].plot()["curves"].axes[1].lines[0]
    heart_rates = vitals.binned[models[1].labels == 1, :, 1]
    assert line.get_ydata() == pytest.approx(heart_rates.mean(axis=0))
    assert set(vitals.plot()) == {"course", "coverage"}
    assert {"method_courses", "crossing_1", "davies_bouldin"} < set(found.plot())


def test_a_time_at_which_nobody_was_measured_has_no_index(vitals):
    late = sub.read_trajectories(vitals.frame, id="patient", time="hour", window="-1:8")
    found = sub.compare_methods(late, [sub.method("gbtm", degree=1, starts=2).fit(late)])
    assert found.davies_bouldin["time"].tolist() == list(range(8))
