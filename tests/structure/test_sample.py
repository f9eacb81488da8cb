"""What the structure test sets aside, on columns built to a known recipe."""

import numpy as np
import pandas as pd
import pytest

import subphenotype as sub
from subphenotype.structure.columns import derived_columns, with_dummies_joined
from subphenotype.structure.sample import outliers


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(400, 5)) + rng.normal(size=(400, 1))
    return pd.DataFrame(np.exp(0.3 * logs).round(3), columns=list("abcde"))


@pytest.mark.parametrize(
    "recipe",
    [
        lambda f: f.a + 2 * f.b,
        lambda f: (f.a / f.b**2).round(3),
        lambda f: f[["a", "b", "c"]].max(axis=1),
        lambda f: f[["a", "b"]].min(axis=1),
        lambda f: (f.a - 1) * (f.b - 1),
        lambda f: (f.a - f.b).abs(),
        lambda f: (f.a > 1.1).astype(int),
    ],
)
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_derived_column_is_found_and_its_sources_are_kept(frame, recipe, gaps):
    frame["new"] = recipe(frame)
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < gaps)
    assert list(derived_columns(sub.Table(frame))) == ["new"]
    assert list(derived_columns(sub.Table(frame.iloc[:, ::-1]))) == ["new"]


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_one_of_two_equal_columns_is_kept(frame, gaps):
    frame["new"] = frame.a
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < gaps)
    assert list(derived_columns(sub.Table(frame))) in (["new"], ["a"])


@pytest.mark.parametrize("family", ["correlated", "mixed", "binary", "zero-inflated", "outliers"])
def test_columns_that_are_merely_correlated_are_kept(family):
    cohort = sub.datasets.without_subgroups(family, 300, 12)
    assert derived_columns(sub.Table(cohort.frame, missing_codes="none")) == {}


@pytest.mark.parametrize("drop_first", [False, True])
def test_dummy_columns_become_one_category(frame, drop_first):
    ward = np.random.default_rng(1).integers(4, size=len(frame))
    dummies = pd.get_dummies(ward, prefix="w", drop_first=drop_first, dtype=int)
    joined = with_dummies_joined(sub.Table(frame.join(dummies)))
    assert len(joined.schema) == 6
    assert (pd.crosstab(ward, joined.values[:, 5]) > 0).to_numpy().sum() == 4


def test_scattered_patients_are_strays_and_a_small_far_group_is_not():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 8))
    values[:5] *= 10
    values[5:25, 0] += 9
    found = outliers(sub.Table.from_values(values))
    assert found[:5].all()
    assert found[5:].sum() <= 2
