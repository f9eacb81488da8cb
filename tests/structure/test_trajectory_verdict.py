"""The verdict on trajectories. benchmarks/trajectories.py measures its error rates."""

import numpy as np
import pytest

import subphenotype as sub
from subphenotype.datasets import sepsis_vitals, vitals_without_subgroups
from subphenotype.structure.embedding import summarised

RAGGED = {"gaps": 0.24, "dropout": 0.3, "irregular": True}


def verdict(cohort):
    if not isinstance(cohort, sub.Trajectories):
        cohort = sub.read_trajectories(cohort.frame, id="patient", time="hour")
    return sub.structure_test(cohort, null_draws=39).verdict


@pytest.mark.parametrize("options", [{}, {"skewed": True, **RAGGED}])
def test_random_levels_and_slopes_are_no_subgroups(options):
    assert verdict(vitals_without_subgroups(300, **options)) == "none"


def test_smooth_courses_seen_in_short_stretches_are_no_subgroups():
    rng, steps = np.random.default_rng(0), np.arange(12)
    level, slope = rng.normal(size=(2, 600, 1))
    values = level + slope * (steps - 6) / 8 + rng.normal(0, 0.2, (600, 12))
    first = rng.integers(9, size=(600, 1))
    values[(steps < first) | (steps > first + rng.integers(1, 6, (600, 1)))] = np.nan
    assert verdict(sub.Trajectories.from_array(values)) == "none"


def test_the_four_groups_are_found_in_ragged_records():
    assert verdict(sepsis_vitals(400, **RAGGED)) != "none"


def test_groups_that_differ_in_shape_alone_are_distinct():
    rng = np.random.default_rng(0)
    wave = np.sin(np.linspace(0, 4 * np.pi, 24)) * rng.choice([-1, 1], (200, 1))
    values = wave + rng.normal(size=(200, 1)) + rng.normal(0, 0.5, (200, 24))
    assert verdict(sub.Trajectories.from_array(values)) == "distinct"


def test_the_table_follows_level_and_slope_and_keeps_excluded_patients_blank():
    level, slope = np.random.default_rng(0).normal(size=(2, 200, 1))
    values = 100 + level + slope * np.linspace(-1, 1, 3)
    values[4] = np.nan
    table = summarised(sub.Trajectories.from_array(values, channels=["hr"])).frame
    assert list(table) == ["hr level", "hr slope", "hr curvature"]
    assert np.flatnonzero(table.isna().any(axis=1)).tolist() == [4]
    truth = table.assign(level=level, slope=slope).corr()
    assert min(truth["level"]["hr level"], truth["slope"]["hr slope"]) > 0.99
