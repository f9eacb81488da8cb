from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from subphenotype import InputError, datasets
from subphenotype.datasets import continuum, latent_classes, with_subgroups, without_subgroups

SIMULATORS = {
    **{family: partial(without_subgroups, family) for family in datasets.FAMILIES},
    **{shape: partial(continuum, shape, binary_columns=2) for shape in datasets.SHAPES},
    "groups": partial(with_subgroups, mixed=True, skewed=True, outliers=0.02, missing=0.1),
    "classes": partial(latent_classes, levels=3, missing=0.1),
}


@pytest.mark.parametrize("name", SIMULATORS)
def test_a_seed_fixes_the_cohort_and_another_changes_it(name):
    first, again, other = (SIMULATORS[name](n=60, p=7, seed=seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first.frame, again.frame)
    assert not first.frame.equals(other.frame)
    assert len(first.frame) == len(first.labels) == 60
    assert set(first.labels) == ({1, 2, 3} if name in ("groups", "classes") else {1})
    assert not np.isinf(first.frame.select_dtypes("number")).any().any()


def test_families_have_the_feature_they_are_named_for():
    frame = {f: without_subgroups(f, n=3000).frame for f in datasets.FAMILIES if f != "wide"}
    off_diagonal = ~np.eye(10, dtype=bool)
    assert np.abs(frame["independent"].corr().to_numpy()[off_diagonal]).max() < 0.08
    assert np.abs(frame["correlated"].corr().to_numpy()[off_diagonal]).mean() > 0.2
    assert frame["skewed"].skew().min() > 1
    assert frame["heavy-tailed"].kurt().min() > 0.7
    assert ((frame["zero-inflated"] == 0).mean() > 0.15).sum() == 7
    assert (frame["counts"].var() > 1.2 * frame["counts"].mean()).all()
    assert frame["likert"].isin(range(1, 8)).all().all()
    assert frame["binary"].isin([0, 1]).all().all()
    assert stats.chi2_contingency(pd.crosstab(frame["nominal"].x1, frame["nominal"].x2))[1] < 1e-3
    assert frame["mixed"].select_dtypes("number").shape[1] == 9
    assert np.abs(stats.zscore(frame["outliers"])).max() > 10
    assert without_subgroups("wide", n=40).frame.shape == (40, 60)


def test_gaps_follow_severity_and_panels_go_missing_together():
    frame = without_subgroups("missing-by-severity", n=3000).frame
    gaps = frame.isna()
    assert gaps.x5.equals(gaps.x6)
    assert abs(frame.x1.corr(gaps.x5.astype(float))) > 0.1


def test_a_derived_maximum_is_exactly_that_of_other_columns():
    frame = without_subgroups("derived", p=15).frame
    sources, derived = frame.to_numpy()[:, :10], frame.to_numpy()[:, 10:]
    assert sum((sources == column[:, None]).any(axis=1).all() for column in derived.T) == 1


@pytest.mark.parametrize("shape", datasets.SHAPES)
def test_a_continuum_is_a_curve_and_not_a_filled_cloud(shape):
    points = stats.zscore(continuum(shape, n=2000, p=2).frame.to_numpy())
    whitened = np.linalg.svd(points, full_matrices=False)[0] * np.sqrt(len(points))
    mardia_kurtosis = np.mean(np.sum(whitened**2, axis=1) ** 2)
    assert mardia_kurtosis < 7  # 8 for a bivariate normal, with a standard error of 0.18


@pytest.mark.parametrize(
    "options", [{}, {"elongation": 6}, {"severity": 3}, {"spread_ratio": 3, "elongation": 2}]
)
def test_the_nearest_groups_are_the_stated_mahalanobis_distance_apart(options):
    cohort = with_subgroups(n=30_000, p=5, separation=3, **options)
    groups = [cohort.frame[cohort.labels == label] for label in (1, 2, 3)]
    distances = []
    for a, b in combinations(groups, 2):
        step = a.mean() - b.mean()
        distances.append(np.sqrt(step @ np.linalg.solve((a.cov() + b.cov()) / 2, step)))
    assert min(distances) == pytest.approx(3, abs=0.1)


def test_shares_noise_columns_and_gaps_are_as_asked():
    cohort = with_subgroups(n=2000, p=4, k=2, shares=[9, 1], noise_columns=2, missing=0.2)
    assert np.bincount(cohort.labels).tolist() == [0, 1800, 200]
    assert cohort.frame.isna().mean().mean() == pytest.approx(0.2, abs=0.02)
    assert cohort.frame[["x5", "x6"]].corrwith(pd.Series(cohort.labels)).abs().max() < 0.08


def test_latent_classes_give_their_typical_answer_at_the_stated_rate():
    cohort = latent_classes(n=6000, levels=4, fidelity=0.7)
    modal_share = cohort.frame.groupby(cohort.labels).agg(lambda c: c.value_counts().max() / len(c))
    np.testing.assert_allclose(modal_share, 0.7, atol=0.04)


def test_breast_cancer_has_its_published_class_sizes():
    cohort = datasets.breast_cancer()
    assert cohort.frame.shape == (569, 30)
    assert np.bincount(cohort.labels).tolist() == [0, 357, 212]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(without_subgroups, "normal"), "family must be one of"),
        (partial(continuum, "ring"), "shape must be one of"),
        (partial(with_subgroups, shares=[1, 1]), "3 positive numbers"),
        (partial(with_subgroups, n=10, k=2, shares=[99, 1]), "leave a group empty"),
        (partial(with_subgroups, missing=20), "missing must be from 0 to 1"),
        (partial(latent_classes, p=1), "cannot tell 3 classes apart"),
    ],
)
def test_an_impossible_request_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
