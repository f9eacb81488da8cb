import numpy as np
import pytest

import subphenotype as sub
from subphenotype.model.clusterer import NOT_SAMPLED
from subphenotype.resampling.refit import Subsample, refit


@pytest.fixture
def cloud():
    return sub.Table.from_values(np.random.default_rng(0).normal(size=(100, 3)))


def test_each_run_learns_from_its_own_subsample_and_labels_everyone(cloud):
    runs = refit(sub.KMeans(k=3), cloud, Subsample(repeats=8))
    sampled = runs.in_sample != NOT_SAMPLED
    assert sampled.sum(axis=1).tolist() == [80] * 8
    assert len(np.unique(sampled, axis=0)) == 8
    assert set(runs.labels.ravel()) == {1, 2, 3}


def test_the_seed_fixes_the_runs_for_any_number_of_workers(cloud):
    one, two, other = (
        refit(sub.KMeans(k=4), cloud, Subsample(repeats=6), seed, jobs).in_sample
        for seed, jobs in [(1, 1), (1, 2), (2, 1)]
    )
    assert np.array_equal(one, two)
    assert not np.array_equal(one, other)


def test_grouped_rows_are_drawn_as_whole_groups(cloud):
    cloud.groups = np.arange(100) % 10 * 7
    sampled = refit(sub.KMeans(), cloud, Subsample(repeats=5)).in_sample != NOT_SAMPLED
    for rows_per_group in sampled.reshape(5, 10, 10).sum(axis=1):
        assert sorted(rows_per_group) == [0] * 2 + [10] * 8


def test_a_single_group_cannot_be_resampled(cloud):
    cloud.groups = np.full(100, 3)
    with pytest.raises(sub.InputError, match="two groups"):
        refit(sub.KMeans(), cloud, Subsample())


def test_a_run_fails_alone_when_its_subsample_lacks_a_needed_patient():
    table = sub.Table.from_values(np.r_[[[9.0]], np.zeros((10, 1)), np.ones((10, 1))])
    runs = refit(sub.KMeans(k=3), table, Subsample(repeats=40))
    assert 0 < len(runs.failures) < 20
    assert all("fewer than 3 distinct" in reason for reason in runs.failures.values())
    assert (runs.in_sample[:, 0] > 0).tolist() == (runs.status.status == "ok").tolist()
