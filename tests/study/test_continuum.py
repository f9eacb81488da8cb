"""A study's continuum, on cohorts whose true scores are known."""

import numpy as np
import pandas as pd
import pytest

import subphenotype as sub

QUICK = {"method": "kmeans", "k": 2, "repeats": 3, "null_draws": 19, "jobs": 1}


def severity_cohort(n=300, seed=0):
    """Six markers of one normal severity, which is returned too."""
    rng = np.random.default_rng(seed)
    severity = rng.normal(size=n)
    markers = 50 + 10 * (0.8 * severity[:, None] + 0.6 * rng.normal(size=(n, 6)))
    return pd.DataFrame(markers, columns=list("abcdef")), severity


@pytest.fixture(scope="module")
def study():
    return sub.discover(severity_cohort()[0], **QUICK)


def test_each_patient_has_the_score_that_made_their_markers(study):
    frame, severity = severity_cohort()
    table = study.assignments
    assert study.continuum.columns == ["score_1"]
    assert np.corrcoef(table["score_1"], severity)[0, 1] > 0.93
    assert table["score_1_se"].mean() == pytest.approx((1 + 6 * 0.64 / 0.36) ** -0.5, abs=0.03)
    assert np.allclose(study.continuum.model.assign(frame).table["score_1"], table["score_1"])


def test_the_scores_are_free_of_what_is_residualised_on():
    frame, severity = severity_cohort()
    age = np.random.default_rng(1).normal(60, 10, len(frame))
    found = sub.discover(frame.add(2 * age, axis=0).assign(age=age), residualize="age", **QUICK)
    scores = found.continuum.values[:, 0]
    assert abs(np.corrcoef(scores, age)[0, 1]) < 0.05
    assert np.corrcoef(scores, severity)[0, 1] > 0.92


def test_a_continuum_that_cannot_be_fitted_stops_nothing():
    found = sub.discover(severity_cohort()[0][["a", "b"]], **QUICK)
    assert found.continuum is None
    assert "3 features" in found.why_no_continuum
    assert found.k == 2
