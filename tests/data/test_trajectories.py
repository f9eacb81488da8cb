import numpy as np
import pytest

import subphenotype as sub

nan = np.nan


def test_an_array_comes_back_from_its_long_form_and_from_any_subset():
    values = np.array(
        [[[1, 2], [nan, nan], [3, nan]], [[nan, nan]] * 3, [[4, nan], [5, 6], [7, 8]]]
    )
    cohort = sub.Trajectories.from_array(values, times=[0, 6, 12])
    assert (cohort.lengths.tolist(), cohort.times.tolist()) == ([2, 0, 3], [0, 12, 0, 6, 12])
    assert (cohort.exclusions != "").tolist() == [False, True, False]
    np.testing.assert_array_equal(cohort.take([2, 1, 0, 2]).binned, values[[2, 1, 0, 2]])
    np.testing.assert_array_equal(cohort.filled[2], [[4, 6], [5, 6], [7, 8]])


def test_the_first_hours_are_judged_without_the_later_ones():
    cohort = sub.Trajectories.from_array([[1, 2, 9], [nan, nan, 9]], times=[1, 2, 3])
    assert cohort.headline() == "2 patients, 1 channel, 3 steps from 1 to 3."
    early = cohort.until(2)
    np.testing.assert_array_equal(early.filled[..., 0], [[1, 2], [nan, nan]])
    assert early.exclusions.tolist() == ["", "no usable reading so far"]
    assert cohort.until(2.5).step_times.tolist() == [1, 2]  # the third bin is still open


def test_a_fifth_of_the_channels_will_do_for_assigning_until_the_window_closes():
    values = np.full((2, 3, 6), nan)
    values[0, 0, :2] = values[1, 0, 0] = 1
    cohort = sub.Trajectories.from_array(values)
    first, second = cohort.until(2).for_assigning.exclusions
    assert (first, second.split(":")[0]) == ("", "too few channels so far")
    assert (cohort.until(2).exclusions != "").all()  # fitting still needs every channel
    assert cohort.until(3).for_assigning.exclusions.tolist() == cohort.exclusions.tolist()


def test_without_a_window_each_patients_time_starts_at_their_first_record():
    cohort = sub.Trajectories.from_array(np.ones((2, 3)), times=[[65, 67, 72], [80, 86, 90]])
    assert cohort.until(5).times.tolist() == [65, 67, 80]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"values": [1, 2]}, "patients x steps x channels"),
        ({"values": [[1, 2], [3]]}, "padded with NaN"),
        ({"values": [[1, np.inf]]}, "infinite"),
        ({"values": [[1, 2]], "times": [1, 1]}, "must rise"),
        ({"values": [[1, 2]], "channels": ["a", "b"]}, "1 distinct names"),
    ],
)
def test_a_bad_array_is_explained(given, message):
    with pytest.raises(sub.InputError, match=message):
        sub.Trajectories.from_array(**given)
