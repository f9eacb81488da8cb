"""Tables from DataFrames, and new patients read by a training schema."""

import numpy as np
import pandas as pd
import pytest

from subphenotype import InputError, Table
from subphenotype.core import limits


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"{j:03}" for j in rng.permutation(60)],
            "weight": rng.normal(80, 12, 60).round(1),
            "sex": ["Male", "Female"] * 30,
            "stage": [1, 2, 3, 4] * 15,
            "smoker": [True, False, False] * 20,
            "death": ["no", "yes", "No ", "-1"] * 15,
        }
    )


@pytest.fixture
def table(frame):
    return Table(frame, id="id", outcome="death", missing_codes="-1")


def test_ids_stay_as_typed_and_in_order():
    table = Table(pd.DataFrame({"id": ["7", "007", "1"], "x": [0.1, 0.5, 0.2]}), id="id")
    assert table.ids.tolist() == ["7", "007", "1"]


def test_the_index_can_be_the_id(frame):
    assert Table(frame.set_index("id"), id="id").ids.tolist() == frame["id"].tolist()


@pytest.mark.parametrize(
    ("ids", "message"),
    [(["a", "b", "a "], "repeated, in rows 1, 3"), ([1, None, 3], "blank in row 2")],
)
def test_repeated_or_blank_ids_are_refused(ids, message):
    with pytest.raises(InputError, match=message):
        Table(pd.DataFrame({"id": ids}), id="id")


def test_ids_may_repeat_only_as_the_group():
    visits = pd.DataFrame({"id": list("bab"), "family": list("xyx"), "v": [0.1, 0.5, 0.2]})
    table = Table(visits, id="id", group="id", exclude="family")
    assert table.groups.tolist() == [1, 0, 1]
    assert len(Table.conform(visits, table.schema)) == 3
    with pytest.raises(InputError, match="repeated"):
        Table(visits, id="id", group="family")


def test_arrays_and_numbered_columns_are_read():
    values = np.random.default_rng(0).normal(size=(9, 3))
    assert Table(values).schema.names == ("x1", "x2", "x3")
    np.testing.assert_array_equal(
        Table(pd.DataFrame(values), features=[0, 2]).values, values[:, ::2]
    )


def test_repeated_names_are_refused_but_repeated_values_are_kept():
    values = np.repeat([[0.1], [0.7], [0.4]], 2, axis=1)
    assert len(Table(values).schema) == 2
    with pytest.raises(InputError, match='columns 1 and 2 are both called "a"'):
        Table(pd.DataFrame(values, columns=["a", "a "]))


def test_a_table_and_its_frame_do_not_change_each_other(frame):
    before = frame.copy()
    table = Table(frame, id="id", exclude="weight", missing_codes="-1")
    pd.testing.assert_frame_equal(frame, before)
    frame.loc[0, "weight"] = 0
    assert table.source_column("weight")[0] == before.loc[0, "weight"]


@pytest.mark.parametrize("shape", [(limits.MAX_ROWS + 1, 1), (1, limits.MAX_COLUMNS + 1)])
def test_a_table_past_a_limit_is_refused(shape):
    with pytest.raises(InputError, match="limit"):
        Table(np.broadcast_to(0.0, shape))


def test_other_columns_follow_their_patients_through_subsets(table):
    subset = table.take(np.array([3, 2, 1, 0])).take(np.array([True, True, True, False]))
    assert subset.source_column("death").tolist() == [np.nan, "No", "yes"]


def test_the_summary_accounts_for_every_column(table):
    summary = table.summary.set_index("column")
    assert summary.loc["stage"].tolist() == ["feature", "ordinal", "", "1 < 2 < 3 < 4", 0]
    assert summary.loc["death", ["role", "missing"]].tolist() == ["outcome", 15]
    assert len(summary) == 6
    assert "60 patients, 4 features" in repr(table)


def test_the_notebook_display_escapes_names():
    assert "<script>" not in Table(pd.DataFrame({"<script>": [0.1, 0.2]}))._repr_html_()


def test_each_patient_is_read_alone_as_in_training(frame, table):
    for row in range(12):
        one = frame.iloc[[row], ::-1]
        for given in (one, Table(one, id="id"), Table(one)):
            alone = Table.conform(given, table.schema)
            np.testing.assert_array_equal(alone.values[0], table.values[row])
            assert alone.ids.tolist() == [table.ids[row]]


def test_other_spellings_reach_the_same_levels(table):
    new = pd.DataFrame(
        {
            "WEIGHT": ["70.5", -1.0, None],
            "sex": ["male ", "FEMALE", "NA"],
            "stage": [1.0, "4", "2.0"],
            "smoker": ["TRUE", 0, 1.0],
        }
    )
    read = Table.conform(new, table.schema)
    expected = [[70.5, 1, 0, 1], [np.nan, 0, 3, 0], [np.nan, np.nan, 1, 1]]
    np.testing.assert_array_equal(read.values, expected)
    assert (read.ids.tolist(), read.id_column, read.remarks) == ([1, 2, 3], None, None)


def test_an_unseen_level_is_missing_and_reported(frame, table):
    new = frame.head(2).assign(sex=["Male", "Other"], stage=[1, 2.5])
    read = Table.conform(new, table.schema)
    assert np.argwhere(np.isnan(read.values)).tolist() == [[1, 1], [1, 2]]
    assert read.remarks[0] == ""
    assert 'sex: unseen level "Other"' in read.remarks[1]
    assert 'stage: unseen level "2.5"' in read.remarks[1]
    assert len(read.warnings) == 2


def test_a_number_past_a_scale_counts_as_its_end_unless_it_may_be_a_code(frame):
    frame = frame.assign(stays=[0, 1, 2] * 20)
    new = frame.head(4).assign(stage=[5, 0, 9, -1], stays=[3, 9, 99, 1], smoker=[2, 0, 0, 0])
    read = Table.conform(new, Table(frame, features="stage,stays,smoker").schema)
    values = dict(zip(read.schema.names, read.values.T, strict=True))
    np.testing.assert_array_equal(values["stage"], [3, 0, np.nan, np.nan])
    np.testing.assert_array_equal(values["stays"], [2, 2, np.nan, 1])
    assert np.isnan(values["smoker"][0])
    assert 'stays: "9" is past the scale, read as 2' in read.remarks[1]
    assert any('"stays" is past the end' in text and "2 of 4" in text for text in read.warnings)


def test_an_absent_feature_is_named(frame, table):
    with pytest.raises(InputError, match=r'"weight".*Did you mean "weigth"'):
        Table.conform(frame.rename(columns={"weight": "weigth"}), table.schema)


@pytest.mark.parametrize("cell", [-9999, 999, "forty"])
def test_an_undeclared_code_or_a_word_stops_a_single_new_patient(frame, table, cell):
    with pytest.raises(InputError, match=r'"weight".*missing.codes'):
        Table.conform(frame.head(1).assign(weight=cell), table.schema)


def test_an_extreme_measurement_is_not_a_code(frame, table):
    assert Table.conform(frame.head(1).assign(weight=412), table.schema).values[0, 0] == 412


def test_a_subset_with_changed_values_conforms_with_those_values(table):
    subset = table.take(np.array([5, 2]))
    values = subset.values.copy()
    values[:, 0] = [50, 60]
    schema = table.select(np.array([0, 2])).schema
    assert Table.conform(subset.with_values(values), schema).values.tolist() == [[50, 1], [60, 2]]
