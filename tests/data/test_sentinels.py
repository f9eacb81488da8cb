"""Undeclared codes for missing stop a run; measurements that resemble them do not."""

import numpy as np
import pandas as pd
import pytest

from subphenotype import InputError, Table

RNG = np.random.default_rng(1)
WEIGHT = RNG.normal(80, 15, 200).round(1)


def with_codes(values, codes):
    return pd.DataFrame({"x": np.r_[codes, values]})


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (WEIGHT, [-1]),
        (WEIGHT, [999]),
        (WEIGHT, [-9999, 999]),
        (WEIGHT, [998, 999]),
        (RNG.normal(size=200), [-99]),
        (RNG.lognormal(size=200).round(1), [-1]),
        (RNG.integers(40, 600, 200), [999] * 9),
        (RNG.integers(1, 6, 200), [9] * 5),
        (RNG.integers(1, 6, 200), [98, 99]),
        (RNG.integers(0, 2, 200), [9]),
        (RNG.integers(1, 3, 200), [-1]),
    ],
)
def test_codes_that_stand_apart_stop_until_declared_or_kept(values, codes):
    frame = with_codes(values, codes)
    listed = ",".join(map(str, sorted(set(codes))))
    with pytest.raises(InputError, match=f'"x".*missing_codes="{listed}" '):
        Table(frame)
    assert np.isnan(Table(frame, missing_codes=listed).values).sum() == len(codes)
    assert not np.isnan(Table(frame, missing_codes="none").values).any()


@pytest.mark.parametrize(
    "values",
    [
        [-1, 0, 1],
        [-1, 1],
        [-1, 0, 1, 2, 3],
        [-1, -0.5, 0, 0.5, 1],
        [-5, -4, -3, -2, -1, 0, 1],
        [-1, 1, 3, 5],
        [90, 91, 92, 99],
        [18, 40, 65, 88, 99],
        [1, 3, 9],
        [120, 480, 950, 999],
    ],
    ids=str,
)
def test_signed_scales_and_plausible_extremes_are_measurements(values):
    assert not np.isnan(Table(pd.DataFrame({"x": values * 20})).values).any()


def test_simulated_measurements_never_stop():
    rng = np.random.default_rng(2)
    shape = (100, 200)
    draws = [
        rng.normal(0, 3, shape).round(),
        rng.normal(0, 0.4, shape).round(1),
        rng.standard_t(3, shape).round(1),
        rng.poisson(2, shape),
        rng.lognormal(3, 0.6, shape).round(),
    ]
    assert len(Table(np.hstack(draws)).schema) == 1000


def test_every_column_with_the_code_is_named_at_once():
    frame = pd.DataFrame({"weight": np.r_[-1, WEIGHT], "sex": np.r_[-1, np.arange(200) % 2]})
    with pytest.raises(InputError, match='-1 in "weight", "sex"'):
        Table(frame)


def test_codes_match_by_number_and_as_text():
    frame = pd.DataFrame({"x": ["-1.0", "2.5", "3.1", "9.0"], "y": ["a", "Refused", "b", "a"]})
    table = Table(frame, missing_codes="-1,refused")
    assert np.argwhere(np.isnan(table.values)).tolist() == [[0, 0], [1, 1]]


def test_a_code_can_be_kept_from_a_signed_column():
    frame = pd.DataFrame({"weight": [-1, 70, 81.5, 64], "base": [-1, -3.5, 2, 0.4]})
    assert '"base"' in Table(frame, missing_codes="-1").warnings[0]
    table = Table(frame, missing_codes="weight=-1")
    np.testing.assert_array_equal(table.values[0], [np.nan, -1])
    np.testing.assert_array_equal(Table.conform(frame, table.schema).values, table.values)


def test_keeping_codes_does_not_erase_the_level_none():
    table = Table(pd.DataFrame({"pain": ["none", "mild"] * 3}), missing_codes="none")
    assert table.schema.columns[0].levels == ("none", "mild")
