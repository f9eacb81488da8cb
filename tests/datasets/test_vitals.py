"""The simulated vital signs have the features that they claim."""

import numpy as np
import pytest

from subphenotype.datasets import sepsis_vitals, vitals_without_subgroups


def test_the_groups_are_ordered_as_the_paper_describes():
    cohort = sepsis_vitals(1000)
    means = cohort.frame.groupby("patient").mean().groupby(cohort.labels).mean()
    assert means["temperature"].nlargest(2).index.tolist() == [1, 2]
    assert means["systolic"].sort_values().index.tolist() == [4, 1, 3, 2]


def test_gaps_and_dropout_have_their_shares_and_the_sicker_leave():
    frame = vitals_without_subgroups(2000, gaps=0.24, dropout=0.4).frame
    blank = frame[["temperature", "systolic"]].isna().mean()
    assert blank.to_numpy() == pytest.approx([0.66, 0.24], abs=0.02)
    patients = frame.groupby("patient")
    left = patients.size() < 8
    assert left.mean() == pytest.approx(0.4, abs=0.01)
    assert np.diff(patients["heart_rate"].mean().groupby(left).mean())[0] > 4


def test_skewed_channels_at_irregular_times_keep_every_patient():
    frame = vitals_without_subgroups(500, skewed=True, irregular=True, dropout=1).frame
    assert frame["patient"].nunique() == 500
    assert frame["hour"].nunique() > 500
    assert frame["heart_rate"].skew() > 0.8
