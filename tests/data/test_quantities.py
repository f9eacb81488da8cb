"""Limits, percentages, pairs, thousands and short scales."""

import numpy as np
import pandas as pd
import pytest

import subphenotype as sub
from subphenotype import InputError, Table
from subphenotype.data.covariates import covariate_table

EXACT = ["0.31", "1.7", "0.06", "12.5", "3.3", "0.9"]


def read(cells, **roles):
    return Table(pd.DataFrame({"x": cells}), **roles)


@pytest.mark.parametrize(
    ("cell", "limit"),
    [
        ("<0.01", ("<", 0.01)),
        ("< 0,01", ("<", 0.01)),
        ("≤.02", ("≤", 0.02)),
        (">= 90", ("≥", 90)),
        ("\uff1e999", (">", 999)),  # full width, and no missing code
        ("<0.06", ("≤", 0.06)),  # which is also an exact value
    ],
)
def test_a_censored_value_counts_as_its_limit_in_old_and_new_patients(cell, limit):
    table = read([cell] * 8 + EXACT)
    assert table.values[:, 0].tolist() == [limit[1]] * 8 + [*map(float, EXACT)]
    assert table.schema.columns[0].censoring == (limit,)
    assert covariate_table(table, ["x"]).values[0, 0] == limit[1]
    assert Table.conform(pd.DataFrame({"x": [cell]}), table.schema).values[0, 0] == limit[1]


def test_limits_are_saved_with_a_model(tmp_path):
    sub.KMeans(k=2).fit(read(["<0.01", ">20", *EXACT] * 5)).save(tmp_path / "a.model")
    assert sub.load(tmp_path / "a.model").schema.columns[0].censoring == (("<", 0.01), (">", 20))


def test_a_profile_shows_a_limit_as_it_was_written():
    table = read(["<0.01"] * 12 + [*EXACT, *[">90"] * 6])
    low, high = sub.profile(table, [1] * 12 + [2] * 12).display.iloc[0, 3:5]
    assert low == "<0.01 (<0.01 to <0.01)"
    assert high.endswith(" to >90)")


def test_a_survival_time_must_be_exact():
    frame = pd.DataFrame({"months": [">60", *EXACT] * 4, "died": [0, 1] * 14})
    with pytest.raises(InputError, match='">60" in rows 1'):
        sub.evaluate(frame, [1] * 14 + [2] * 14, survival="months:died")


def test_trajectories_have_censored_values_too():
    log = pd.DataFrame({"id": 1, "day": [0, 1, 2], "test": "trop", "result": ["<0.01", "0.4", "2"]})
    cohort = sub.read_trajectories(log, id="id", time="day", variable="test", value="result")
    assert cohort.values.ravel().tolist() == [0.01, 0.4, 2]
    assert cohort.schema.columns[0].censoring == (("<", 0.01),)


@pytest.mark.parametrize("bands", [["<50", "50-64", ">64"], ["<50%", "≥50%"]])
def test_bands_stay_categories(bands):
    assert set(read(bands * 10).schema.columns[0].levels) == set(bands)


def test_an_open_ended_grade_is_not_merged_with_the_last():
    assert read([">2", "0", "2", "1"] * 10).schema.columns[0].levels == ("0", "1", "2", ">2")


@pytest.mark.parametrize("cells", [["35%", "55%", "45%"], ["35 %", "55", "45,0%"]])
def test_a_percentage_is_its_number(cells):
    table = read(cells * 10)
    assert table.values[:3, 0].tolist() == [35, 55, 45]
    assert Table.conform(pd.DataFrame({"x": ["40%"]}), table.schema).values[0, 0] == 40


def test_percentages_among_fractions_are_refused():
    with pytest.raises(InputError, match='"35%" in row 1'):
        read(["35%", "0.55", "0.4", "0.6"])


@pytest.mark.parametrize("form", ["{}/{}", "{} / {} mmHg"])
def test_a_blood_pressure_is_to_be_split(form):
    pressures = [form.format(110 + 5 * j, 70 + 2 * j) for j in range(8)] * 10
    assert "Split it into two columns" in read(pressures).warnings[0]
    with pytest.raises(InputError, match="Split it into two columns"):
        read(pressures, features="x")
    assert len(read(["20/20", "20/40", "20/60", "20/200"] * 10).schema) == 1


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_may_group_thousands_is_doubted(tmp_path, mark):
    path = tmp_path / "cells.csv"
    path.write_text("hb;cd8\n12.5;986\n13.1;1.033\n9.75;412\n11.2;2.100\n".replace(".", mark))
    with pytest.raises(InputError, match=f"1[{mark}]033 in row 3 may mean 1033"):
        sub.read_table(path)
    assert sub.read_table(path, continuous="cd8").values[1, 1] == 1.033


@pytest.mark.parametrize("values", [[1.033, 0.412, 986, 120], [1.03, 12.3, 123, 986]])
def test_a_skewed_assay_is_not_doubted(values):
    assert read(values).values[:, 0].tolist() == values


@pytest.mark.parametrize("answers", [[0, 1, 2, 4], [0, 1, 4], [0, 1, 2, 3, 4, 6]])
def test_an_item_from_zero_with_an_unused_answer_is_ordinal(answers):
    items = np.random.default_rng(0).choice(answers, (60, 3))
    assert Table(items).schema.kinds == {"ordinal"}


def test_an_age_of_90_plus_is_censored_at_90():
    table = Table(pd.DataFrame({"age": ["61", "90+", "74", "83", "90+", "58"]}))
    assert table.values.ravel().tolist() == [61, 90, 74, 83, 90, 58]
    assert table.schema.columns[0].censoring == (("≥", 90),)


@pytest.mark.parametrize("levels", [["0", "1+", "2+", "3+"], ["18-39", "40-64", "65+"]])
def test_grades_and_bands_with_a_plus_stay_levels(levels):
    assert Table(pd.DataFrame({"x": levels * 5})).schema.columns[0].levels == tuple(levels)


@pytest.mark.parametrize(
    ("word", "advice"),
    [("4.38 H", "only the number"), ("1.04 mg/dL", "only the number"), ("<LOD", "Write the limit")],
)
def test_a_result_is_never_advised_to_be_missing(word, advice):
    with pytest.raises(InputError, match=advice) as refusal:
        Table(pd.DataFrame({"crp": ["1.2", "3.4", word, "5.6", "7.1"]}))
    assert "missing" not in str(refusal.value)
