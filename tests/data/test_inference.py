"""Kinds, levels, and the columns that are left out."""

import numpy as np
import pandas as pd
import pytest

from subphenotype import InputError, Table

N = 120
RNG = np.random.default_rng(0)


def read(values, name="x", **roles):
    """A table of one column; a short list is repeated to N rows."""
    if isinstance(values, list):
        values = [values[j % len(values)] for j in range(N)]
    return Table(pd.DataFrame({name: values}), **roles)


@pytest.mark.parametrize(
    ("values", "kind", "levels"),
    [
        (RNG.normal(size=N), "continuous", ()),
        (RNG.integers(18, 90, N), "continuous", ()),
        (RNG.poisson(4, N), "count", ()),
        ([0, 0, 1, 1, 2, 3, 6], "count", ()),
        ([2, 1], "binary", ("1", "2")),
        ([True, False, None], "binary", ("False", "True")),
        ([5, 4, 3, 2, 1], "ordinal", ("1", "2", "3", "4", "5")),
        ([1, 0.5, 0], "ordinal", ("0", "0.5", "1")),
        (["1", "2.0", " 3", "NA", "1.0"], "ordinal", ("1", "2", "3")),
        (["Male", "male ", "Male", "Female", "n/a"], "binary", ("Female", "Male")),
        (["None", "severe", "mild"], "nominal", ("None", "mild", "severe")),
        (["+", "-"], "binary", ("-", "+")),
        (["aa", "Aa", "AA"], "nominal", ("AA", "Aa", "aa")),
        (["b 10", "b 2", "a"], "nominal", ("a", "b 2", "b 10")),
        (pd.Categorical(list("zx") * 60, list("zyx"), ordered=True), "ordinal", ("z", "y", "x")),
        (pd.Categorical([3, 1, 2] * 40), "nominal", ("1", "2", "3")),
        (pd.array([1, 2, 3, None] * 30, dtype="Int64"), "ordinal", ("1", "2", "3")),
    ],
)
def test_kinds_and_levels_are_inferred(values, kind, levels):
    (column,) = read(values).schema
    assert (column.kind, column.levels) == (kind, levels)


def test_numbers_that_stand_for_a_type_have_no_order():
    assert read([1, 2, 3, 4], "icu_type").schema.kinds == {"nominal"}


def test_a_few_rows_of_measurements_are_not_categories():
    assert Table(pd.DataFrame({"x": [1.5, 3.2], "y": [40, 70]})).schema.kinds == {"continuous"}


def test_options_override_the_inferred_kind_and_a_name_beats_a_glob():
    frame = pd.DataFrame({"a": [1, 2, 3] * 5, "b": [1, 2, 3] * 5, "c": [True, False, True] * 5})
    table = Table(frame, continuous="*", categorical="a")
    assert [column.kind for column in table.schema] == ["nominal", "continuous", "continuous"]
    assert table.values[:2].tolist() == [[0, 1, 1], [1, 2, 0]]
    with pytest.raises(InputError, match="two kinds"):
        Table(frame, continuous="a", ordinal="a")


@pytest.mark.parametrize(
    "order",
    [
        ["None", "Mild", "Moderate", "Severe"],
        ["Strongly disagree", "Disagree", "Neutral", "Agree"],
        ["Stage I", "Stage II", "Stage IIIa", "Stage IV"],
        ["2_poor", "9_fair", "10_good"],
        ["under $11k", "$11-$25k", "$25-$50k", ">$50k"],
        ["1", "2", "3a", "3b", "4"],
    ],
)
def test_ordinal_text_is_put_in_its_known_order(order):
    assert read(order[::-1], ordinal="x").schema.columns[0].levels == tuple(order)


@pytest.mark.parametrize("levels", [["red", "amber", "green"], ["2 weeks", "1 year", "6 months"]])
def test_an_unknown_order_must_be_given(levels):
    with pytest.raises(InputError, match="lowest<next<highest"):
        read(levels, ordinal="x")
    assert read(levels, ordinal="x=" + "<".join(levels)).values[:3, 0].tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="lacks"):
        read(levels, ordinal="x=" + "<".join(levels[1:]))


@pytest.mark.parametrize("seed", range(3))
def test_the_schema_does_not_depend_on_row_order(seed):
    frame = pd.DataFrame(
        {"sex": ["male", "Male", "F", "f"] * 10, "n": range(40), "stage": [4, 1, 2, 3] * 10}
    )
    assert Table(frame.sample(frac=1, random_state=seed)).schema == Table(frame).schema


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("x", RNG.permutation(N), "identifier"),
        ("x", RNG.integers(10**7, 10**8, N), "identifier"),
        ("HospitalID", RNG.integers(100, 160, N), "identifier"),
        ("Unnamed: 0", RNG.integers(0, 9000, N), "no name"),
        ("x", [f"P{j}" for j in range(N)], "identifier"),
        ("x", [f"seen by {a}{b}" for a in "abcdefg" for b in "abcdefg"], "free text"),
        ("surname", ["Ng", "Diaz", "Kaur"], "identifier"),
        ("x", ["a@x.org", "b@x.org"], "identifier"),
        ("x", ["2020-01-05", "2021-11-30"], "dates"),
        ("x", ["5/1/2020", "30 Nov 2021", "30.11.2021"], "dates"),
        ("x", pd.date_range("2020", periods=N), "dates"),
        ("x", [20200105, 20211130, 20190704], "dates"),
        ("x", RNG.integers(43800, 44500, N), "dates"),
        ("x", [3.5], "constant"),
        ("x", ["yes", "Yes "], "constant"),
        ("x", [None], "empty"),
        ("x", [1.5, 2.5, None, None, None], "mostly missing (60%)"),
    ],
)
def test_columns_that_cannot_be_features_are_left_out_with_a_reason(name, values, reason):
    table = read(values, name)
    assert table.values.shape == (N, 0)
    assert reason in table.left_out[name]


@pytest.mark.parametrize("values", [np.arange(N), [1.5, 2.5, None, None, None]])
def test_naming_keeps_a_counter_or_a_mostly_missing_column_but_a_glob_does_not(values):
    assert read(values, features="x").schema.names == ("x",)
    assert read(values, features="x*").schema.names == ()


def test_names_never_become_levels_even_when_asked_for():
    names = [f"Person {j}" for j in range(80)]
    table = read(names, features="x", categorical="x")
    assert not table.schema.columns
    assert "Person" not in repr(table) + str(table.warnings)
    assert "asked for but left out" in table.warnings[0]


def test_names_repeated_over_a_subjects_visits_are_left_out():
    subject = np.arange(N) // 10
    frame = pd.DataFrame({"subject": subject, "who": [f"Person {j}" for j in subject]})
    assert "identifier" in Table(frame, group="subject").left_out["who"]


def test_too_many_levels_are_refused():
    with pytest.raises(InputError, match="120 levels; the limit is 100"):
        read(RNG.normal(size=N), categorical="x")


@pytest.mark.parametrize("cell", ["< LOD", "1,5", "12 mg", np.inf, "-Inf", "1e999", "see notes"])
def test_an_unreadable_number_stops_and_is_located(cell):
    values = RNG.normal(size=N).astype(object)
    values[13] = cell
    with pytest.raises(InputError, match=r'column "x": 1 of 120 .* in row 14\)'):
        read(values)
    assert np.flatnonzero(np.isnan(read(values, missing_codes=[cell]).values)).tolist() == [13]


def test_a_column_mostly_below_the_detection_limit_does_not_become_categorical():
    table = read(["<0.2"] * 6 + ["0.3", "0.9", "1.4"])
    assert table.schema.columns[0].kind == "continuous"
    assert table.values[:9, 0].tolist() == [0.2] * 6 + [0.3, 0.9, 1.4]


def test_none_among_numbers_is_a_gap_and_is_noted():
    table = read(["1.5", "2.7", "None", "0.1"])
    np.testing.assert_array_equal(table.values[:4, 0], [1.5, 2.7, np.nan, 0.1])
    assert "None" in table.notes[0]
