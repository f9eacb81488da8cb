"""Columns that are named as outcomes."""

import numpy as np
import pandas as pd
import pytest

from subphenotype import Table


def with_column(name):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["crp", name])


@pytest.mark.parametrize(
    "name",
    ["death", "Status", "time", "futime", "death_30d", "in_hospital_death", "OS_MONTHS", "óbito"],
)
def test_an_outcome_or_follow_up_time_is_a_feature_only_by_name(name):
    frame = with_column(name)
    assert Table(frame).left_out[name].startswith("named as")
    asked = Table(frame, features=["crp", name])
    assert asked.schema.names == ("crp", name)
    assert not asked.warnings
    np.testing.assert_array_equal(Table.conform(frame, asked.schema).values, frame)


@pytest.mark.parametrize("name", ["gcs_motor_response", "family_history_sudden_death", "icu_los"])
def test_a_partial_match_stays_and_is_flagged(name):
    table = Table(with_column(name))
    assert name in table.schema.names
    assert name in table.warnings[0]


@pytest.mark.parametrize("name", ["smoking_status", "prothrombin_time", "dead_space", "os"])
def test_other_names_are_plain_features(name):
    table = Table(with_column(name))
    assert name in table.schema.names
    assert not table.warnings


@pytest.mark.parametrize(
    ("columns", "left_out"),
    [
        ({"OS": [0, 1] * 10, "PFS": [1, 0] * 10, "mort28": [0, 1] * 10}, {"OS", "PFS", "mort28"}),
        ({"os": np.arange(20) / 3, "os_event": [0, 1] * 10}, {"os", "os_event"}),
        ({"tte": np.arange(20) / 3}, {"tte"}),
        ({"TTE": [0, 1] * 10, "OS": np.arange(20) / 3, "OD": np.arange(20) / 7}, set()),
    ],
)
def test_an_abbreviation_is_an_outcome_where_the_table_bears_it_out(columns, left_out):
    assert set(Table(with_column("hb").assign(**columns)).left_out) == left_out
