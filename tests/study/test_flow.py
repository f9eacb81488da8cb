from dataclasses import replace

import numpy as np
import pandas as pd

import subphenotype as sub
from subphenotype.structure.embedding import as_cohort
from subphenotype.study.flow import flow_table, private_conditions

FRAME = pd.DataFrame(
    {
        "id": [f"P{at}" for at in range(100)],
        "ward": ["north"] * 50 + ["south"] * 30 + ["east"] * 20,
        "age": np.arange(100) + 0.5,
        "bili": np.r_[[np.nan] * 14, np.linspace(1, 9, 86)],
    }
)


def flow(cohort, unassigned=0, reason="", missing="use"):
    left_out = np.arange(len(cohort)) < unassigned
    assignments = pd.DataFrame(
        {"cluster": np.where(left_out, np.nan, 1), "reason": np.where(left_out, reason, "")}
    )
    cohort = as_cohort(cohort)
    cohort = replace(cohort, private_conditions=private_conditions(cohort))
    return flow_table(cohort, assignments, missing)


def test_each_condition_counts_those_whom_the_earlier_ones_kept():
    cohort = sub.Table(FRAME, id="id", where="ward=north,ward=south,age=10:90")
    assert flow(cohort, 4, "incomplete: 2 of 3", "drop").to_numpy().tolist() == [
        ["read", 100, 0, ""],
        ["selected", 80, 20, "did not have ward = north or south"],
        ["selected", 70, 10, "did not have age = 10 to 90"],
        ["analysed", 66, 4, "incomplete"],
        ["assigned", 66, 0, ""],
    ]


def test_patients_without_a_label_are_analysed_but_not_assigned():
    table = flow(sub.Table(FRAME, id="id"), 7, "no label")
    assert table.to_numpy().tolist()[1:] == [
        ["analysed", 100, 0, ""],
        ["assigned", 93, 7, "no label"],
    ]


def test_a_condition_that_names_patients_is_not_quoted():
    cohort = sub.Table(FRAME, id="id", where=[f"id=P{at}" for at in range(20, 60)])
    assert flow(cohort)["reason"][1] == "did not meet the condition on id"


def test_a_subset_taken_in_python_is_counted():
    table = flow(sub.Table(FRAME, id="id").take(np.arange(30, 100)))
    assert table[["patients", "left_out"]].to_numpy().tolist()[:2] == [[100, 0], [70, 30]]


def test_trajectories_count_patients_and_readings_from_the_file_on(tmp_path):
    rng = np.random.default_rng(0)
    records = pd.DataFrame({"id": np.arange(60).repeat(4), "hour": np.tile(np.arange(4), 60)})
    records["hour"] += 10 * (records["id"] < 3)
    records["ward"] = np.where(records["id"] < 50, "north", "south")
    records.assign(x=rng.normal(size=240)).to_csv(tmp_path / "long.csv", index=False)
    options = {"id": "id", "time": "hour", "window": "0:4", "where": "ward=north"}
    cohort = as_cohort(sub.read_trajectories(tmp_path / "long.csv", **options), 0)
    table = flow(cohort, 3, "no usable reading").set_index("step")
    assert table.loc["selected"].tolist() == [200, 50, 10, "did not have ward = north"]
    assert table.loc["in the window"].tolist() == [188, 47, 3, "no reading in the window"]
    assert table["patients"].iloc[[0, -1]].tolist() == [60, 47]
    assert table["left_out"].sum() == 13
