import numpy as np
import pytest
from scipy.spatial.distance import squareform

import subphenotype as sub
from subphenotype.core import limits as memory
from subphenotype.core.executor import run
from subphenotype.preprocessing.warping import Warping

STEPS = ["symmetric2", "symmetric1", "squared"]
WAVES = np.sin(np.arange(3 * 7 * 2).reshape(3, 7, 2) ** 1.5) * [1, 3]


def ragged(n, channels, seed=0):
    rng = np.random.default_rng(seed)
    values, lengths = rng.normal(size=(n, 9, channels)), rng.integers(1, 10, n)
    values[np.arange(9) >= lengths[:, None]] = np.nan
    series = [row[:length] for row, length in zip(values, lengths, strict=True)]
    return sub.Trajectories.from_array(values, np.tile(np.arange(9), (n, 1))), series


def by_definition(a, b, step, band):
    cost = np.linalg.norm(a[:, None] - b, axis=2) ** (2 if step == "squared" else 1)
    total = np.full((len(a) + 1, len(b) + 1), np.inf)
    total[0, 0], longer = 0, len(b) - len(a)
    for i, j in np.ndindex(cost.shape):
        if band is None or min(longer, 0) - band <= j - i <= max(longer, 0) + band:
            diagonal = total[i, j] + cost[i, j] * (step == "symmetric2" and i + j > 0)
            total[i + 1, j + 1] = cost[i, j] + min(diagonal, total[i, j + 1], total[i + 1, j])
    return total[-1, -1] ** (0.5 if step == "squared" else 1)


@pytest.mark.parametrize(("step", "expected"), list(zip(STEPS, [6, 5, 7**0.5], strict=True)))
def test_a_hand_worked_pair(step, expected):
    pair = sub.Trajectories.from_array([[0, 2, 5], [1, 4, 7]])
    assert sub.pairwise(pair, metric="dtw", step=step).condensed == pytest.approx([expected])


# dtw-python 1.9.0: dtw(a, b, step_pattern=step, window_type="sakoechiba",
# window_args={"window_size": band}).distance. For "squared", dtaidistance 2.5.1:
# dtw_ndim.distance(a, b, window=band + 1).
@pytest.mark.parametrize(
    ("step", "band", "expected"),
    [
        ("symmetric2", None, [21.0453126, 21.4488218, 29.6507996]),
        ("symmetric2", 1, [32.7688045, 30.9628366, 30.1574613]),
        ("symmetric1", None, [15.6135898, 16.6656372, 21.5241028]),
        ("symmetric1", 1, [21.2087295, 22.3457663, 21.5241028]),
        ("squared", None, [5.8418651, 7.1632748, 9.0057938]),
        ("squared", 1, [9.1798285, 9.1875221, 9.0057938]),
    ],
)
def test_equals_dtw_python_and_dtaidistance(step, band, expected):
    found = sub.pairwise(sub.Trajectories.from_array(WAVES), "dtw", step, band).condensed
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(("channels", "band"), [(2, None), (2, 0), (2, 2), (11, None)])
def test_unequal_lengths_follow_the_definition(step, band, channels):
    cohort, series = ragged(150, channels)
    square = sub.pairwise(cohort, "dtw", step, band).square
    for i, j in np.random.default_rng(1).integers(150, size=(40, 2)):
        assert square[i, j] == pytest.approx(by_definition(series[i], series[j], step, band), 1e-5)


def test_every_form_of_the_matrix_agrees_for_any_number_of_workers():
    cohort, _ = ragged(300, 2)
    condensed, square = sub.pairwise(cohort).condensed, sub.pairwise(cohort).square
    assert condensed.dtype == square.dtype == np.float32
    assert np.array_equal(squareform(square), condensed)
    assert np.array_equal(Warping().between(cohort.take(np.arange(5)), cohort), square[:5])
    assert np.array_equal(run(Warping().square, [cohort], jobs=1, title="")[0], square)


def test_series_are_never_scaled_on_their_own():
    pair = sub.Trajectories.from_array([[60] * 8, [140] * 8])
    assert sub.pairwise(pair).condensed == pytest.approx([80 * 15])
    scaled = sub.Standardize().learn(pair, 0).apply(pair)
    assert sub.pairwise(scaled).condensed == pytest.approx(
        [80 / np.std([60, 140] * 8, ddof=1) * 15]
    )


def test_gaps_are_carried_forward_then_backward():
    pair = sub.Trajectories.from_array([[np.nan, 1, np.nan, 4, np.nan], [1, 1, 1, 4, 4]])
    assert sub.pairwise(pair, band=0).condensed == [0]


def test_a_matrix_that_cannot_fit_is_refused_by_its_true_size(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 1e9)
    cohort = sub.Trajectories.from_array(np.zeros((70_000, 1)))  # 2.4 billion pairs
    with pytest.raises(sub.InputError, match=r"9\.8 GB"):
        _ = sub.pairwise(cohort).condensed


@pytest.mark.parametrize("irregular", [False, True])
def test_patients_without_a_channel_leave_the_others_distances_alone(irregular):
    rng = np.random.default_rng(0)
    values, times = rng.normal(size=(150, 4, 2)), np.sort(rng.random((150, 4)))
    values[3, :, 1] = values[[0, 70, 71, 149]] = np.nan
    cohort = sub.Trajectories.from_array(values, times if irregular else None)
    with pytest.warns(UserWarning, match="5 of 150"):
        pairs = sub.pairwise(cohort)
    kept = pairs.exclusions == ""
    expected = np.where(np.eye(150), 0, np.nan)
    expected[np.ix_(kept, kept)] = sub.pairwise(cohort.take(kept)).square
    np.testing.assert_array_equal(pairs.condensed, expected[np.triu_indices(150, 1)])
    np.testing.assert_array_equal(pairs.to(pairs.positions), expected)
    np.testing.assert_array_equal(pairs.take(kept).square, expected[kept][:, kept])
    np.testing.assert_array_equal(pairs.square, expected)
    labels = sub.consensus(sub.PAM(), pairs, k=2, repeats=10).labels[2]
    assert (labels[~kept] == -1).all()


def test_a_patient_without_a_channel_has_no_distance_and_no_cluster():
    values = np.random.default_rng(0).normal(size=(20, 4, 2))
    values[3, :, 1] = np.nan
    with pytest.warns(UserWarning, match="1 of 20 patients have no reading"):
        pairs = sub.pairwise(sub.Trajectories.from_array(values))
    assert np.flatnonzero(np.isnan(pairs.square[0])).tolist() == [3]
    model = sub.PAM(2).fit(pairs)
    assert np.flatnonzero(model.labels == -1).tolist() == [3]
    assert model.assign(pairs).table["reason"][3] == "no reading of x2"


def test_discover_asks_for_the_trajectories_behind_a_dtw_matrix():
    pairs = sub.pairwise(sub.Trajectories.from_array(np.random.default_rng(0).normal(size=(30, 4))))
    with pytest.raises(sub.InputError, match="pass the trajectories themselves"):
        sub.discover(pairs)
