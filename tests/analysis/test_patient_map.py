import numpy as np
import pytest
from scipy import ndimage
from scipy.interpolate import RegularGridInterpolator
from sklearn.decomposition import PCA

import subphenotype as sub
from subphenotype.analysis.patient_map import View, patient_map
from subphenotype.data.cohort import Cohort


def two_groups(shift, n=400, severity=0.0):
    rng = np.random.default_rng(0)
    labels = np.arange(n) % 2 + 1
    traits = np.repeat(rng.uniform(-1, 1, (n, 2)), 4, axis=1)
    values = rng.uniform(-1, 1, (n, 8)) + severity * traits + np.outer(labels, shift)
    return Cohort.of_table(sub.Table.from_values(values)), labels


def test_the_axes_are_principal_components_whatever_the_labels():
    cohort, labels = two_groups(np.full(8, 3.0))
    values = cohort.embedding.values
    scores = (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)
    atlas = patient_map(cohort, labels)
    assert np.abs(atlas.principal.points) == pytest.approx(np.abs(PCA(2).fit_transform(scores)))
    assert atlas.discriminant is None
    shuffled = patient_map(cohort, np.random.default_rng(0).permutation(labels))
    assert np.array_equal(shuffled.principal.points, atlas.principal.points)


def test_groups_across_the_main_axes_get_a_discriminant_view():
    atlas = patient_map(*two_groups(np.tile([1.5, -1.5], 4), severity=8))
    assert atlas.principal.legibility < 0.65
    assert atlas.discriminant.legibility > 0.95


def test_a_discriminant_cannot_part_random_labels_in_a_wide_table():
    cohort = sub.Table.from_values(np.random.default_rng(0).normal(size=(100, 300)))
    atlas = patient_map(Cohort.of_table(cohort), np.arange(100) % 2 + 1)
    assert (atlas.discriminant or atlas.principal).legibility < 0.8


def test_outlines_hold_their_stated_share_of_the_cluster():
    points = np.random.default_rng(0).normal(size=(2000, 2)) * [3, 1]
    regions = View(("x", "y"), points, np.ones(2000, int)).regions(1)
    inside = [RegularGridInterpolator((r.x, r.y), r.density.T)(points) > 1 for r in regions]
    assert np.mean(inside, axis=1) == pytest.approx([0.85, 0.5], abs=0.025)


@pytest.mark.parametrize("seed", range(12))
def test_no_island_singles_out_fewer_than_five_patients(seed):
    points = np.random.default_rng(seed).standard_t(2, size=(12 + 3 * seed, 2))
    points[:3] = [40, 40]  # a tight few, far from the rest
    regions = View(("x", "y"), points, np.ones(len(points), int)).regions(1)
    assert regions
    for region in regions:
        islands, count = ndimage.label(region.density > 1)
        at = RegularGridInterpolator((region.x, region.y), islands.T, method="nearest")(points)
        assert np.bincount(at.astype(int), minlength=count + 1)[1:].min() >= 5
        assert not at[:3].any()
