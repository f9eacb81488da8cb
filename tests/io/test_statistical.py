"""SPSS, Stata, SAS and REDCap files mean what their labels and missing codes say."""

from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import subphenotype as sub
from subphenotype import InputError, Table, read_table
from subphenotype.data.covariates import covariate_table
from subphenotype.io import statistical
from subphenotype.io.readers import read_for

N = 60
CODES = pd.DataFrame(
    {
        "id": 1e11 + 7.0 * np.arange(N),
        "sex": [1.0, 2, 2, 1, 9, 1] * 10,
        "pain": [0.0, 3, 4, 5, 6, 7, 8, 9, 10, 2] * 6,
        "mood": [1.0, 2, 3, 4, 8] * 12,
        "crp": np.r_[998, 997, np.linspace(1, 58, 58) * 1.25],
        "died": [1.0, 2, 2] * 20,
        "seen": [date(2020, 1, 1 + day % 30) if day else None for day in range(N)],
    }
)
LABELS = {
    "sex": {1: "Male", 2: "Female", 9: "Withheld"},
    "pain": {0: "No pain", 10: "Worst"},
    "mood": {1: "Never", 2: "Rarely", 3: "Often", 4: "Always", 8: "Don't know"},
    "crp": {998: "Lost sample"},
    "died": {1: "Yes", 2: "No"},
}
WORDS = CODES.replace(LABELS)
EXPECTED = pd.DataFrame(
    {
        "sex": CODES["sex"].replace(9, np.nan) - 1,
        "pain": CODES["pain"],
        "mood": CODES["mood"].replace(8, np.nan) - 1,
        "crp": CODES["crp"].where(CODES["crp"] < 900),
    }
)
SUFFIXES = [".sav", ".zsav", ".dta", ".xpt"]


def save(frame, path, **labelled):
    if path.suffix in (".sav", ".zsav"):
        pyreadstat.write_sav(frame, path, compress=path.suffix == ".zsav", **labelled)
    elif path.suffix == ".dta":
        pyreadstat.write_dta(frame, path, **labelled)
    elif path.suffix == ".xpt":
        pyreadstat.write_xport(frame, path, **labelled)
    else:
        frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def spss(tmp_path_factory):
    file = save(
        CODES,
        tmp_path_factory.mktemp("spss") / "cohort.sav",
        variable_value_labels=LABELS,
        column_labels={"crp": "CRP (mg/L)"},
        missing_ranges={"sex": [9], "crp": [{"lo": 990, "hi": 999}]},
    )
    return SimpleNamespace(file=file, table=read_table(file, id="id", outcome="died"))


def test_labels_kinds_missing_codes_dates_and_ids_come_from_the_file(spss):
    assert [(c.title, c.kind, c.levels) for c in spss.table.schema] == [
        ("sex", "binary", ("Male", "Female")),
        ("pain", "count", ()),
        ("mood", "ordinal", ("Never", "Rarely", "Often", "Always")),
        ("CRP (mg/L)", "continuous", ()),
    ]
    np.testing.assert_array_equal(spss.table.values, EXPECTED)
    assert spss.table.left_out["seen"] == "dates or times"
    assert list(map(str, spss.table.ids[:2])) == ["100000000000", "100000000007"]
    assert spss.table.notes == ('In "mood", "Don\'t know" was read as missing.',)


def test_other_columns_reach_the_analyses_with_their_labels(spss):
    assert spss.table.source_column("died")[:3].tolist() == ["Yes", "No", "No"]
    assert spss.table.source_column("sex").value_counts().to_dict() == {"Male": 30, "Female": 20}
    assert spss.table.source_column("pain")[:2].tolist() == [0, 3]
    assert spss.table.source.typed("died")[0] == "Yes"
    covariates = covariate_table(spss.table, ["sex", "crp"])
    assert covariates.schema.columns[0].levels == ("Female", "Male")
    assert np.isnan(covariates.values).sum(axis=0).tolist() == [10, 2]


def test_outcomes_and_treatments_are_named_by_label_or_code(tmp_path):
    frame = CODES[["died", "pain"]].assign(arm=[1, 1, 2, 2, 2] * 12, time=np.arange(N) + 1.5)
    labels = {"died": LABELS["died"], "arm": {1: "Drug", 2: "Usual"}}
    file, groups = save(frame, tmp_path / "a.dta", variable_value_labels=labels), [1, 2] * 30

    def estimates(table):
        return sub.outcomes(table, groups).effects["estimate"].tolist()

    def roles(event, control, alive):
        named = {"outcome": f"died={event}", "treatment": f"arm={control}"}
        return {**named, "survival": "time:died", "censored": f"died={alive}"}

    expected = estimates(Table(frame, **roles(1, 2, 2)))
    for names in ((1, 2, 2), ("yes", "usual", "no")):
        assert estimates(read_table(file, **roles(*names))) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("where", ["sex=female", "sex=2"])
def test_rows_are_chosen_by_label_or_code(spss, tmp_path, where):
    assert len(read_table(spss.file, where=where)) == 20
    for frame in (CODES, WORDS):
        assert len(read_for(save(frame, tmp_path / "a.csv"), spss.table.schema, where=where)) == 20


@pytest.mark.parametrize(
    ("frame", "name"),
    [(CODES, "a.csv"), (WORDS, "a.csv"), (CODES, "a.xpt"), (CODES, "a.zsav"), (CODES, "a.dta")],
)
def test_a_model_reads_the_same_patients_saved_without_labels(spss, tmp_path, frame, name):
    new = read_for(save(frame, tmp_path / name), spss.table.schema)
    np.testing.assert_array_equal(new.values, EXPECTED)
    assert (new.remarks, new.warnings) == (None, ())


def test_stata_with_other_codes_and_lettered_gaps_is_read_by_its_labels(spss, tmp_path):
    frame = CODES.assign(sex=CODES["sex"].map({1: 2, 2: 1, 9: "a"}))
    labels = {"sex": {1: "female", 2: "male", "a": "Withheld"}}
    file = save(
        frame, tmp_path / "a.dta", variable_value_labels=labels, missing_user_values={"sex": ["a"]}
    )
    np.testing.assert_array_equal(read_for(file, spss.table.schema).values, EXPECTED)
    schema = read_table(file, features="sex").schema
    exported = Table.conform(pd.DataFrame({"sex": ["1", ".a", "Withheld", "Male"]}), schema)
    np.testing.assert_array_equal(exported.values[:, 0], [0, np.nan, np.nan, 1])
    assert exported.remarks is None


@pytest.mark.parametrize("frame", [CODES, WORDS])
def test_a_model_trained_without_labels_reads_the_labelled_file(spss, frame):
    trained = Table(frame, features="sex,died", missing_codes="sex=9,Withheld")
    np.testing.assert_array_equal(read_for(spss.file, trained.schema).values, trained.values)
    np.testing.assert_array_equal(Table.conform(spss.table, trained.schema).values, trained.values)


def test_a_code_with_a_new_label_is_never_taken_for_the_models_level(spss, tmp_path):
    labels = {"sex": {1: "Male", 2: "Other", 9: "Withheld"}}
    file = save(CODES, tmp_path / "a.sav", variable_value_labels=labels)
    with pytest.raises(InputError, match=r"New to the model: 2 \(Other\)"):
        read_for(file, spss.table.schema)
    new = read_for(file, spss.table.schema, convert="sex=none")
    assert np.isnan(new.values[1, 0])
    assert "never seen in training for 20" in new.warnings[0]


def test_spss_orders_a_scale_and_a_label_excuses_no_suspicious_code(tmp_path):
    labels = {"mood": {1: "Flat", 2: "Dull", 3: "Fine", 4: "Sunny"}, "crp": {999: "Lost"}}
    frame = CODES[["mood", "crp"]].replace({8: 1, 998: 999, 997: 999})
    file = save(
        frame,
        tmp_path / "a.sav",
        variable_value_labels=labels,
        variable_measure={"mood": "ordinal"},
    )
    with pytest.raises(InputError, match='999 in "crp"'):
        read_table(file)
    table = read_table(file, missing_codes="Lost")
    assert [column.kind for column in table.schema] == ["ordinal", "continuous"]
    assert np.isnan(table.values[:, 1]).sum() == 2


def test_statas_short_floats_and_numbered_factors_are_the_numbers_typed(tmp_path):
    frame = pd.DataFrame(
        {"wbc": np.float32([3.7, 6.1, 0.3]), "dose": pd.Categorical(["5", "20", "5"], ["5", "20"])}
    )
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    table = read_table(tmp_path / "a.dta", continuous="dose")
    assert table.values.tolist() == [[3.7, 5], [6.1, 20], [0.3, 5]]


@pytest.mark.parametrize(
    ("name", "form", "per_hour", "start"),
    [
        ("a.sav", "DATETIME20", 3600, 1.38e10),
        ("a.sav", "TIME8", 3600, 0),
        ("a.dta", "%tcDDmonCCYY_HH:MM", 3.6e6, 1.9e12),
        ("a.dta", "%tdDD/NN/CCYY", 1 / 24, 22_000),
        ("a.xpt", "E8601DT19.", 3600, 1.9e9),
    ],
)
def test_a_long_files_times_are_read_in_their_display_format(tmp_path, name, form, per_hour, start):
    hours = np.array([0, 24, 48] * 2)
    frame = pd.DataFrame({"id": [1, 1, 1, 2, 2, 2], "t": start + per_hour * hours})
    file = save(frame.assign(hr=60.0 + hours), tmp_path / name, variable_format={"t": form})
    assert sub.read_trajectories(file, id="id", time="t").times.tolist() == hours.tolist()


def test_an_event_log_and_its_patients_are_joined_by_their_labels(tmp_path):
    log = pd.DataFrame({"id": [1, 1, 2, 2], "t": [0, 1] * 2, "what": 1, "x": [70, 80, 90, 5]})
    labels = {"id": {1: "A", 2: "B"}, "what": {1: "score"}, "x": {5: "Not done"}}
    known = pd.DataFrame({"id": [1, 2], "sex": [1, 2]})
    cohort = sub.read_trajectories(
        save(log, tmp_path / "log.dta", variable_value_labels=labels),
        patients=save(
            known,
            tmp_path / "known.dta",
            variable_value_labels={"id": {1: "B", 2: "A"}, "sex": LABELS["sex"]},
        ),
        **{"id": "id", "time": "t", "variable": "what", "value": "x"},
    )
    assert (cohort.schema.names, cohort.values.ravel().tolist()) == (("score",), [70, 80, 90])
    assert cohort.patients.source_column("sex").tolist() == ["Female", "Male"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_damaged_files_give_a_table_or_a_clear_error(tmp_path, suffix):
    file, rng = save(CODES[["id", "pain"]], tmp_path / f"a{suffix}"), np.random.default_rng(1)
    intact = file.read_bytes()
    for damaged in (intact[:-30], b"id,x\n1,2\n"):
        file.write_bytes(damaged)
        with pytest.raises(InputError, match=rf"a\{suffix}.*(cut short|damaged)"):
            read_table(file)
    for _ in range(4):
        data = np.frombuffer(intact, np.uint8).copy()
        data[rng.integers(len(data), size=4)] = rng.integers(256, size=4)
        file.write_bytes(data.tobytes())
        try:
            assert not np.isinf(read_table(file).values).any()
        except InputError as error:
            assert file.name in str(error)  # noqa: PT017


def test_a_crash_of_the_c_reader_is_an_error_about_the_file(spss, monkeypatch):
    monkeypatch.setattr(statistical, "_READER", "import os; os._exit(139)")
    with pytest.raises(InputError, match=r"cohort\.sav: it is damaged"):
        read_table(spss.file)


RAW_EXPORT = pd.DataFrame(
    {
        "redcap_event_name": ["baseline_arm_1", "baseline_arm_2"] * 6,
        "sex": [1, 2, 2] * 4,
        "race___1": [0, 1, 1, 0] * 3,
        "chemo_complete": [0, 0, 1] * 4,
        "intake_complete": [2, 2, 0] * 4,
    }
)


def test_redcaps_checkboxes_are_binary_and_its_bookkeeping_is_left_out():
    table = Table(RAW_EXPORT)
    assert table.schema.names == ("sex", "race___1", "chemo_complete")
    worded = RAW_EXPORT.replace({"race___1": {0: "Unchecked", 1: "Checked"}})
    for one, other in ((RAW_EXPORT, worded), (worded, RAW_EXPORT)):
        np.testing.assert_array_equal(Table.conform(one, Table(other).schema).values, table.values)


def test_redcaps_export_with_labels_repeats_its_form_status(tmp_path):
    rows = "Arm 1,Checked,Complete,Incomplete\nArm 2,Unchecked,Unverified,Complete\n" * 3
    (tmp_path / "a.csv").write_text(f"Event Name,Race (choice=Asian),Complete?,Complete?\n{rows}")
    table = read_table(tmp_path / "a.csv")
    assert (table.schema.names, table.values[:2, 0].tolist()) == (("Race (choice=Asian)",), [1, 0])
    assert len(read_table(tmp_path / "a.csv", where="Race (choice=Asian)=Checked")) == 3


def test_redcaps_data_dictionary_is_a_codebook():
    dictionary = {
        "Variable / Field Name": ["sex", "chemo_complete"],
        "Field Type": ["radio", "yesno"],
        "Field Label": ["<b>Sex</b>", "Finished"],
        "Choices, Calculations, OR Slider Labels": ["1, Male | 2, Female, at birth", None],
    }
    sex, _, chemo = Table(RAW_EXPORT, codebook=pd.DataFrame(dictionary)).schema
    assert (sex.title, sex.levels) == ("Sex", ("Male", "Female, at birth"))
    assert chemo.levels == ("No", "Yes")


@pytest.mark.reference
def test_real_files_have_their_documented_counts(data_folder):
    folder = data_folder / "as_saved"
    trial = read_table(folder / "indo_rct_pep.dta")
    events = pd.crosstab(trial.source_column("group"), trial.source_column("outcome"))["yes"]
    assert events.to_dict() == {"indomethacin": 27, "placebo": 52}  # Elmunzer et al., 2012
    meningitis = read_table(folder / "abm.dta", features="age,sex").source_column("abm")
    assert meningitis.fillna(-1).value_counts().to_dict() == {0: 284, 1: 217, -1: 80}
    electric = read_table(folder / "electric.sav", id="CASEID")
    assert electric.source_column("DAYOFWK").nunique() == 7
    assert set(electric.frame["FAMHXCVR"]) == {"YES", "NO"}
    assert read_table(folder / "whas500.sas7bdat", id="ID").source_column("FSTAT").sum() == 215
    assert len(read_table(folder / "tb_trial.xlsx", sheet="A participants")) == 107
    with pytest.raises(InputError, match="8 sheets"):
        read_table(folder / "tb_trial.xlsx")
    with pytest.raises(InputError, match='both called "BP"'):
        read_table(folder / "messy_bp.xlsx")
