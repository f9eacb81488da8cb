"""Column roles, and how they are matched to a table's columns."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from subphenotype import InputError, Roles, Table


def cohort(*names):
    values = np.random.default_rng(0).normal(size=(20, len(names)))
    return pd.DataFrame(values, columns=list(names))


def test_lists_strings_and_dicts_give_the_same_roles():
    typed = Roles(features="a, b", weights="a=2", missing_codes="-1,999")
    assert typed == Roles(features=["a", "b"], weights={"a": 2}, missing_codes=[-1, 999])


def test_roles_load_without_numpy():
    code = "import sys, subphenotype.data.roles; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_unknown_keyword_gets_a_suggestion():
    with pytest.raises(InputError, match='Did you mean "features"'):
        Table(cohort("a"), feature="a")


@pytest.mark.parametrize(
    "roles",
    [
        *({role: "bilirubim"} for role in ["id", "features", "exclude", "ordinal", "site"]),
        *({role: "bilirubim"} for role in ["group", "adjust", "confounders", "categorical"]),
        *({role: "bilirubim=2"} for role in ["weights", "where", "outcome", "treatment"]),
        {"survival": "age:bilirubim"},
    ],
    ids=str,
)
def test_every_named_column_must_exist(roles):
    with pytest.raises(InputError, match='Did you mean "bilirubin"'):
        Table(cohort("age", "bilirubin"), **roles)


def test_a_glob_never_makes_an_outcome_a_feature_and_adjusting_changes_nothing():
    table = Table(
        cohort("v1", "v2", "v3", "v4", "v5", "v6", "v7", "w"),
        features="v*",
        outcome="v1=1",
        survival="v2:v3",
        treatment="v4=0",
        site="v5",
        adjust="v6,w",
        confounders="v7",
    )
    assert table.schema.names == ("v6", "v7")
    assert table.source.roles.outcomes == (("v1", "1"),)
    assert table.left_out["v3"] == "survival status"


def test_naming_an_outcome_as_a_feature_is_refused():
    with pytest.raises(InputError, match='"death" is the outcome'):
        Table(cohort("age", "death"), features="age,death", outcome="death")


def test_names_with_commas_colons_equals_and_glob_marks_can_be_named():
    frame = cohort("Weight, kg", "Na [mmol]", "N", "t:days", "ev:any", "score>=2", "a*", "ab")
    table = Table(
        frame,
        features="Weight, kg,Na [mmol],a*",
        weights="Weight, kg=2",
        survival="t:days:ev:any",
        outcome="score>=2",
    )
    assert table.schema.names == ("Weight, kg", "Na [mmol]", "a*")
    assert table.schema.weights.tolist() == [2, 1, 1]
    assert table.source.roles.survival == (("t:days", "ev:any"),)
    assert table.source.roles.outcomes == (("score>=2", ""),)


def test_weights_take_globs_and_later_ones_win():
    table = Table(cohort("v1", "v2", "w"), weights={"v*": 0.5, "v2": 3})
    assert table.schema.weights.tolist() == [0.5, 3, 1]


@pytest.mark.parametrize("weights", ["a=0", "a=-1", "a=heavy", "a", "a=inf", "b=2"])
def test_an_unusable_weight_is_refused(weights):
    with pytest.raises(InputError, match="weight"):
        Table(cohort("a", "b"), weights=weights, exclude="b")


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("year=2014:2016", "bcd"),
        ("year=2016:", "de"),
        ("year=2015.0", "c"),
        ("unit=icu", "ace"),
        ("unit=icu,year=:2015", "ac"),
        ("unit=Ward, east", "b"),
        ("year=2013,year=2017", "ae"),
        ("day=2020-02:2020-03", "bc"),
    ],
)
def test_where_keeps_the_matching_rows(where, ids):
    frame = pd.DataFrame(
        {
            "id": list("abcde"),
            "year": range(2013, 2018),
            "unit": ["ICU", "Ward, east", "icu ", "Ward", "ICU"],
            "day": pd.date_range("2020-01-01", periods=5, freq="MS"),
        }
    )
    assert "".join(Table(frame, id="id", where=where).ids) == ids


def test_a_where_that_no_row_meets_lists_the_values():
    with pytest.raises(InputError, match=r'no row has "C".*"A", "B"'):
        Table(pd.DataFrame({"arm": list("ABAB")}), where="arm=C")
