import numpy as np

from subphenotype.core.executor import Failure
from subphenotype.model.clusterer import NOT_SAMPLED, Run, Runs


def test_noise_unassigned_not_sampled_and_failed_stay_apart():
    run = Run.pack(np.array([0, -1, 2, 1]), np.array([True, True, False, True]))
    runs = Runs.gather(["a", "b"], [run, Failure("no start converged")], patients=4)
    assert runs.labels.tolist() == [[0, -1, 2, 1], [-1] * 4]
    assert runs.in_sample.tolist() == [[0, -1, NOT_SAMPLED, 1], [NOT_SAMPLED] * 4]
    assert runs.status.to_numpy().tolist() == [["ok", ""], ["failed", "no start converged"]]
    assert runs.success_rate == 0.5


def test_labels_take_one_byte_unless_there_are_too_many_clusters():
    few, many = (Run.pack(np.array([1, k]), np.ones(2, dtype=bool)) for k in (127, 128))
    assert few.labels.itemsize == 1
    assert Runs.gather(["a", "b"], [few, many], 2).labels.tolist() == [[1, 127], [1, 128]]
