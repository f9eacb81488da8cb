"""From a clinician's files to a study: the draft, the advice in errors, and encodings."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from subphenotype.study.config.study_file import read_study
from subphenotype.study.run import read_cohort


def test_a_drafted_study_reads_as_it_is_and_replaces_nothing(cli, refused, patients):
    frame = patients.assign(death=np.resize([0, 1, 1], 120), lab=np.arange(120.0) % 17 + 0.5)
    frame = frame.astype({"lab": object}).rename(columns={"x4": 'x"4\n#'})
    frame.loc[:5, "x1"], frame.loc[3, "lab"] = -9999, "low"
    frame.to_csv("cohort.csv", index=False)
    Path("plans").mkdir()
    assert cli("inspect", "cohort.csv", "--write-study", "plans/a.toml").status == 0
    text = Path("plans/a.toml").read_text()
    assert tomllib.loads(text)["columns"] == {
        "id": "patient",
        "exclude": ["lab"],
        "missing_codes": ["x1=-9999"],
    }
    assert '# outcome = ["death"]' in text
    assert read_cohort(read_study("plans/a.toml")).schema.names == (
        "x1",
        "x2",
        "x3",
        'x"4 #',
        "ward",
    )
    assert "never replaces" in refused("inspect", "cohort.csv", "--write-study", "plans/a.toml")


def test_a_draft_sets_aside_diagnoses_labelled_outcomes_and_the_site(cli, patients):
    flags = dict.fromkeys(["Diagnosis", "CHD", "v9", "diabetes"], np.resize([0, 1, 1], 120))
    frame = patients.assign(SITE_ID=np.resize(["A", "B"], 120), **flags)
    pyreadstat.write_sav(frame, "cohort.sav", column_labels={"v9": "Died within a year"})
    done = cli("inspect", "cohort.sav", "--write-study")
    text = Path("study.toml").read_text()
    assert tomllib.loads(text)["columns"] == {
        "id": "patient",
        "site": "SITE_ID",
        "exclude": ["Diagnosis", "CHD", "v9"],
    }
    assert all("Check the features yourself" in said for said in (text, done.out))


def test_a_drafts_long_list_of_features_can_be_turned_on(cli):
    names = [f'a "long", name {at}]' for at in range(30)]
    pd.DataFrame(np.random.default_rng(0).normal(size=(40, 30)), columns=names).to_csv(
        "wide.csv", index=False
    )
    cli("inspect", "wide.csv", "--write-study")
    listed = re.search(r"# features = .*?\n\n", Path("study.toml").read_text(), re.S)[0]
    assert tomllib.loads(re.sub("(?m)^# ", "", listed)) == {"features": names}
    assert listed.count("\n") < 15


def test_run_spells_the_option_that_it_advises_as_a_line_of_the_file(refused, patients):
    patients.assign(x1=patients["x1"].mask(patients.index < 6, -9999)).to_csv("a.csv", index=False)
    Path("plan.toml").write_text('data = "a.csv"\n')
    line = re.search("Pass (.*?) to treat", refused("run", "plan.toml", "--out", "out"))[1]
    Path("plan.toml").write_text(f'data = "a.csv"\n{line}')
    assert np.isnan(read_cohort(read_study("plan.toml")).values).sum() == 6


@pytest.mark.parametrize("path", [r"C:\Users\me\a.csv", r"C:\new\table.csv"])
def test_a_pasted_windows_path_is_told_to_turn_its_slashes(refused, path):
    Path("plan.toml").write_text(f'data = "{path}"')
    assert "Windows path with /" in refused("run", "plan.toml", "--out", "out")


def test_a_study_file_in_another_encoding_is_told_how_to_be_saved(refused):
    Path("plan.toml").write_text('data = "März.csv"', "cp1252")
    assert "Save As" in refused("run", "plan.toml", "--out", "out")


def test_one_encoding_serves_visits_other_cohorts_and_assign(
    cli, refused, patients, quick, undrawn
):
    frame = patients.assign(ward=np.resize(["Süd", "Nord"], 120))
    visits = pd.concat(frame.assign(day=day) for day in (0, 30))
    for name, table in {"a": frame, "b": frame, "visits": visits}.items():
        table.to_csv(f"{name}.csv", index=False, encoding="cp1252")
    study = ["discover", "a.csv", "--id", "patient", "--validation", "b.csv", *quick]
    study += ["--visits", "visits.csv", "--visit-time", "day", "--jobs", "1", "--out", "out"]
    assert "--encoding cp1252" in refused(*study)
    assert cli(*study, "--encoding", "cp1252").status == 0
    assert "Süd" in Path("out/tables/profiles.csv").read_text("utf-8")
    for folder in ("out", "out/validation/b"):
        assert read_study(f"{folder}/study.toml").encoding == "cp1252"
    assert cli("assign", "out", "b.csv", "--encoding", "cp1252", "--out", "new.csv").status == 0
    new, then = map(pd.read_csv, ["new.csv", "out/patient-level/assignments.csv"])
    assert new.equals(then[new.columns])
