import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import subphenotype as sub
from subphenotype.cli.main import main

nan = np.nan
LONG = "id,hour,hr,temp\n7,1.5,90,\n007,0,100,38\n7,0,70,36\n7,1,80,37\n007,1,110,\n007,5,1,1\n"
EXPECTED = [[[70, 36], [85, 37]], [[100, 38], [110, nan]]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        for name, content in {"data": text, **options}.items():
            if "\n" in str(content):
                options[name] = tmp_path / f"{name}.csv"
                options[name].write_text(content)
        return sub.read_trajectories(options.pop("data"), **{"id": "id", "time": "hour", **options})

    return read


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LONG, {}),
        (LONG.replace(",", ";").replace(".", ","), {}),
        ("id,hr_0,hr_1,temp_0,temp_1\n7,70,85,36,37\n007,100,110,38,\n", {}),
        ("id,h1 hr,h0 hr,h0 temp,h1 temp\n7,85,70,36,37\n007,110,100,38,\n", {}),
        (
            "id,hour,what,n\n7,0,hr,70\n7,1,hr,80\n7,1,HR,90\n7,0,temp,36\n7,1,temp,37\n"
            "007,0,hr,100\n007,1,hr,110\n007,0,temp,38\n007,0,rhythm,sinus\n",
            {"variable": "what", "value": "n"},
        ),
    ],
    ids=["long", "decimal commas", "wide", "wide by prefix", "event log"],
)
def test_every_shape_is_sorted_and_averaged_into_the_same_bins(read, text, options):
    cohort = read(text, window="0:2", **options)
    assert (cohort.ids.tolist(), cohort.schema.names) == (["7", "007"], ("hr", "temp"))
    assert_allclose(cohort.binned, EXPECTED)


def test_the_flow_table_counts_every_step(read):
    cohort = read(LONG + "8,0,60,\n9,3,60,36\n", window="0:2", min_complete=2)
    counts = cohort.flow[["readings", "patients"]].to_numpy().tolist()
    assert counts == [[13, 4], [11, 4], [9, 3], [8, 3], [7, 2], [4, 1]]
    assert cohort.exclusions.tolist() == [
        "",
        "too few complete sets: 1 of 2 needed",
        "no reading of temp",
        "no usable reading in the window",
    ]


def test_the_flow_table_does_not_blame_the_limits_for_patients_without_readings(read):
    flow = read(LONG, patients="id,age\n7,60\n007,70\n8,80\n").flow
    assert flow["step"].tolist()[:3] == ["read", "any reading", "plausible values"]
    assert flow["patients"].tolist()[:3] == [3, 2, 2]


def test_a_limit_on_one_side_is_told_as_one(read):
    assert '"hr" above 95 were' in read(LONG, limits="channel,low,high\npulse,,95\n").warnings[0]


def test_times_stay_exact_without_a_window_or_in_a_long_one(read):
    for options in ({}, {"window": "0:1000"}, {"window": "0:2", "bin": "none"}):
        assert read(LONG, **options).times.tolist() == [0, 1, 1.5, 0, 1]


def test_a_reading_on_a_bins_edge_opens_that_bin(read):
    cohort = read("id,hour,x\n1,0.3,1\n1,0.7,2\n1,0.8,3\n", window="0:0.8", bin=0.1)
    assert cohort.times.tolist() == [0.3, 0.7]


@pytest.mark.parametrize(
    "stamps",
    [
        ("2024-03-12 23:30", "2024-03-13T01:00:00"),
        ("12/03/2024 23:30", "13/03/2024 01:00"),
        ("3/12/24 11:30 PM", "3/13/24 1:00 AM"),
        ("01.03.2024 23:30", "02.03.2024 01:00"),
        ("12MAR2024:23:30:00", "13MAR2024:01:00:00"),
        ("2024-03-31T01:00+01:00", "2024-03-31T03:30+02:00"),
        ("0:00", "1:30"),
    ],
)
def test_timestamps_count_hours_from_the_first_record(read, stamps):
    assert read(f"id,hour,x\n1,{stamps[0]},1\n1,{stamps[1]},2\n").times.tolist() == [0, 1.5]


def test_the_origin_may_be_in_the_patients_file_and_nobody_is_lost():
    stamps = pd.to_datetime(["2024-01-01 10:00", "2024-01-01 11:00", "2024-01-01 12:00"])
    records = pd.DataFrame({"id": [2, 2, 3], "at": stamps, "hr": [70, 80, 90]})
    admitted = ["2024-01-01", "2024-01-01 08:00", None]
    patients = pd.DataFrame({"id": ["1", "2", "3"], "admitted": admitted, "died": [1, 0, 1]})
    cohort = sub.read_trajectories(
        records, id="id", time="at", origin="admitted", patients=patients, outcome="died"
    )
    assert (cohort.ids.tolist(), cohort.times.tolist()) == (["2", "3", "1"], [2, 3])
    assert cohort.exclusions.tolist() == ["", "no origin to count time from", "no record"]
    assert cohort.patients.source_column("died").tolist() == [0, 1, 1]


def test_columns_that_never_change_describe_the_patient(read):
    text = "id,hour,x,age,died\n1,0,1,50,\n1,1,2,50,1\n2,0,3,60,0\n2,1,5,,0\n"
    cohort = read(text, outcome="died")
    assert cohort.schema.names == ("x",)
    assert cohort.patients.source_column("age").tolist() == [50, 60]
    assert read(text, where="site=B", patients="id,site\n1,A\n2,B\n3,B\n").ids.tolist() == [
        "2",
        "3",
    ]


def test_a_second_time_column_is_no_channel(read):
    cohort = read("id,hour,minute,x\n1,0,600,5\n1,1,660,3\n1,3,780,4\n2,0,0,1\n2,2,120,2\n")
    assert cohort.left_out == {"minute": "rises in step with the time"}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [([37, 98.6, 38, 0], [37, 37, 38]), ([98.6, 37, 100.4, 0], [98.6, 98.6, 100.4])],
)
def test_temperatures_are_put_on_their_commoner_scale(read, typed, expected):
    text = "id,hour,Temp\n" + "".join(f"1,{at},{t}\n" for at, t in enumerate([*typed, typed[0]]))
    cohort = read(text)
    assert_allclose(cohort.values.ravel()[:3], expected)
    assert "Fahrenheit" in cohort.warnings[0]


def test_limits_can_be_replaced_or_lifted_and_never_wipe_out_another_unit(read):
    assert read(LONG, limits="channel,low,high\npulse,,95\n").extremes[1][:, 0].tolist() == [90, 1]
    assert np.nanmin(read(LONG, limits="none").values) == 1
    intervals = read("id,hour,RR\n1,0,800\n1,1,900\n")
    assert intervals.values.ravel().tolist() == [800, 900]
    assert "none were applied" in intervals.warnings[0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LONG + "8,soon,1,1\n", {}, r'data.csv, column "hour".*"soon" in row 8'),
        (LONG + "8,,70,\n", {}, "the time is blank in row 8"),
        (LONG + "8,-9999,70,\n", {}, "-9999 in row 8 looks like a code"),
        (LONG + "8,0,slow,\n", {}, r'column "hr".*"slow" in row 8'),
        (LONG, {"window": "20:28"}, "no reading in the window 20:28.*from 0 to 5"),
        (LONG, {"features": "hr,sbp"}, 'no column "sbp"'),
        (LONG, {"time": "hours"}, 'Did you mean "hour"'),
        (LONG, {"id": None}, "`id`"),
        (LONG, {"bin": 1e-6}, "the limit is 5,000"),
        (LONG, {"outcome": "temp"}, '"temp" changes within a patient'),
        (LONG, {"patients": "id,age\nx,1\n"}, "has none of the ids"),
        (LONG, {"origin": "2024-01-01"}, "not of one kind"),
        ("id,hour,x\n1,01/02/2024,1\n1,02/02/2024,2\n", {}, "day or the month"),
        ("id,hour,x\n1,2024-02-01,1\n1,2024-02-30,2\n", {}, '"2024-02-30" in row 3'),
        ("id,hour,x\n1,2024-02-01,1\n1,2024-13-01,2\n", {}, '"2024-13-01" in row 3'),
        ("id,hour,x\n1,2024-02-01 10:00Z,1\n1,2024-02-01 11:00,2\n", {}, "time zone"),
        ("id,hour,x\n1,23:00,1\n1,01:00,2\n", {}, "past midnight"),
        ("id,hour,x\n1,0,1\n1,1,2\n1,2,3\n1,3,-9999\n", {}, 'missing_codes="-9999"'),
    ],
)
def test_what_cannot_be_read_is_named(read, text, options, message):
    with pytest.raises(sub.InputError, match=message):
        read(text, **options)


def test_the_commands_inspect_and_assign_raw_records(tmp_path, capsys):
    frame = sub.datasets.sepsis_vitals(60).frame
    frame.loc[frame["patient"] == 2, frame.columns[-1]] = nan
    data, model, out = (str(tmp_path / name) for name in ("new.csv", "model.zip", "out.csv"))
    frame.to_csv(data, index=False)
    assert main(["inspect", data, "--id", "patient", "--time", "hour", "--window", "-2:6"]) == 0
    assert "every channel at least once" in capsys.readouterr().out
    cohort = sub.read_trajectories(data, id="patient", time="hour", window="0:6")
    fitted = sub.method("dtw-pam", repeats=5).fit(cohort)
    fitted.save(model)
    assert main(["assign", model, data, "--out", out, "--until", "3"]) == 0
    written = pd.read_csv(out)
    assert written["cluster"].fillna(-1).tolist() == fitted.assign(cohort, until=3).labels.tolist()
    assert written["note"][1].startswith(f"no reading yet of {frame.columns[-1]}")
    assert "1 have a caveat" in capsys.readouterr().out
    assert fitted.assign(cohort).table["reason"][1] == f"no reading of {frame.columns[-1]}"


@pytest.mark.reference
def test_the_inclusion_rules_keep_the_known_numbers_of_icu_patients(data_folder):
    file = data_folder / "physionet2019/vitals.csv.gz"
    cohort = sub.read_trajectories(file, id="patient_id", time="hour", window="1:9", min_complete=3)
    assert cohort.flow["patients"].tolist()[-2:] == [8619, 2150]
