"""The gap test on groups whose separation is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import subphenotype as sub
from subphenotype.structure.copula_test import Evidence
from subphenotype.structure.density_gaps import DensityGapTest
from subphenotype.structure.verdict import explanation


def groups(centres, sizes, seed=0):
    labels = np.repeat(np.arange(1, len(sizes) + 1), sizes)
    values = np.random.default_rng(seed).normal(size=(len(labels), 5))
    values[:, 0] += np.repeat(centres, sizes)
    return values, labels


def gaps(values, labels):
    return DensityGapTest(sub.Table(pd.DataFrame(values)), seed=0).gaps(labels)


def test_the_valley_and_the_separation_are_those_of_two_normals():
    (pair,) = gaps(*groups([0, 4], [2000, 2000])).pairs
    valley, peak = 2 * (norm.cdf(2.68) - norm.cdf(1.32)), 2 * norm.cdf(0.68) - 1
    assert pair.dip.depth == pytest.approx(valley / peak, abs=0.04)
    assert pair.separation == pytest.approx(4, abs=0.15)
    assert pair.gap


def test_overlap_is_bhattacharyyas_bound():
    values, labels = groups([0, 3], [3000, 1000])
    overlap = DensityGapTest(sub.Table.from_values(values), seed=0).overlap(labels)
    assert overlap == pytest.approx(np.sqrt(0.75 * 0.25) * np.exp(-9 / 8), rel=0.1)


def test_the_gap_is_found_off_centre_between_unequal_groups():
    assert gaps(*groups([0, 6], [900, 100])).distinct


def test_groups_with_no_gap_between_them_are_joined():
    assert gaps(*groups([0, 1.5, 9], [300, 300, 300])).islands == ((1, 2), (3,))


def test_a_tiny_group_does_not_bridge_a_gap():
    assert gaps(*groups([0, 9, -2], [300, 300, 4])).islands == ((1, 3), (2,))


@pytest.mark.parametrize(
    ("centres", "sizes", "ending"),
    [
        (
            [0, 9, 70],
            [200, 200, 1],
            "separates cluster 1 from cluster 2. There are too few patients in cluster 3 to test",
        ),
        (
            [0, 1.5, 12, -40, 60],
            [200, 200, 200, 9, 6],
            "separates clusters 1 and 2 (which overlap) from cluster 3. There are too few "
            "patients in clusters 4 and 5 to test",
        ),
        ([0, 30], [200, 8], "separate types. There are too few patients in cluster 2 to test"),
    ],
)
def test_a_far_cluster_too_small_to_test_is_not_said_to_overlap(centres, sizes, ending):
    log_wss = np.zeros((100, 3, 7))
    log_wss[0] = -1  # the cohort beats all 99 draws
    text = explanation(Evidence(log_wss, sum(sizes), {}), gaps(*groups(centres, sizes)))
    assert text.endswith(f"{ending} for a gap.")


@pytest.mark.parametrize("draw", ["normal", "uniform", "exponential"])
def test_slices_of_one_population_have_no_gap(draw):
    values = getattr(np.random.default_rng(0), draw)(size=(3000, 5))
    assert not gaps(values, 1 + (values[:, 0] > values[:, 0].mean())).distinct


@pytest.mark.parametrize("levels", [2, 3])
def test_a_split_on_one_discrete_column_is_no_gap(levels):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 4)))
    frame["ward"] = rng.choice(list("abc")[:levels], len(frame))
    labels = 1 + (frame["ward"] == "a").to_numpy()
    assert not DensityGapTest(sub.Table(frame), seed=0).gaps(labels).distinct


def test_two_arms_of_a_horseshoe_are_joined():
    rng = np.random.default_rng(0)
    angle = rng.uniform(-2.4, 2.4, 2000)
    values = np.column_stack([np.sin(angle), np.cos(angle)]) + rng.normal(0, 0.1, (2000, 2))
    (pair,) = gaps(values, 1 + (angle > 0)).pairs
    assert pair.dip.depth < 0.65
    assert pair.finding == "joined round a bend"
