"""A row is a patient only where nothing in the table says otherwise."""

import numpy as np
import pandas as pd
import pytest

from subphenotype import InputError, Table, inspect_table, read_table
from subphenotype.io.readers import read_for

N = 40


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(30, 90, N),
            "crp": rng.lognormal(2, 0.5, N).round(1),
            "hb": rng.normal(12, 2, N).round(1),
            "sex": rng.choice(["F", "M"], N),
        }
    )


@pytest.fixture
def saved(tmp_path):
    def save(frame, above="", below=""):
        header, body = frame.to_csv(index=False, lineterminator="\n").split("\n", 1)
        path = tmp_path / "cohort.csv"
        path.write_text(f"{header}\n{above}{body}{below}", encoding="utf-8")
        return path

    return save


@pytest.mark.parametrize(
    "name",
    ["id", "patient_id", "USUBJID", "Subject", "MRN", "id_paciente", "Patientennummer", "twin_id"],
)
@pytest.mark.parametrize("ids", [np.arange(N) // 2, [f"P{j // 4}" for j in range(N)]])
def test_an_id_that_repeats_stops_and_each_remedy_works(frame, name, ids):
    visits = frame.assign(**{name: ids}, first=~pd.Series(ids).duplicated())
    with pytest.raises(InputError, match=f'"{name}" looks like an id') as refusal:
        Table(visits)
    assert all(way in refusal.value.remedy for way in ("group=", "`time`", "`where`", "exclude="))
    assert len(Table(visits, group=name)) == len(Table(visits, exclude=name)) == N
    assert len(Table(visits, where="first=True")) == len(set(ids))


def test_a_patient_repeats_even_if_each_visit_has_its_own_id(frame):
    visits = frame.assign(visit_id=np.arange(N), patient_id=np.arange(N) // 2)
    with pytest.raises(InputError, match='"patient_id" looks like an id'):
        Table(visits, id="visit_id", features="age,crp")


@pytest.mark.parametrize(
    ("columns", "roles"),
    [
        ({"site_id": np.arange(N) // 2}, {}),
        ({"family_id": np.arange(N) // 2, "code": np.arange(N)}, {"id": "code"}),
        ({"family_id": np.arange(N) // 2, "patient_id": np.arange(N)}, {}),
        ({"patient": np.arange(N) % 2, "PID": np.arange(N) % 2}, {}),
        ({"pt": 10 + np.arange(N) // 4}, {}),
        ({"mrn": [*range(N - 5), *[None] * 5]}, {}),
        ({"imputation": np.arange(N) % 2, "imp": np.arange(N) % 7 + 1}, {}),
    ],
)
def test_columns_that_only_resemble_repeats_are_not_refused(frame, columns, roles):
    assert len(Table(frame.assign(**columns), **roles)) == N


def test_one_mistyped_id_among_hundreds_is_a_warning(frame):
    cohort = pd.concat([frame] * 5).assign(subject=[1, *range(1, 5 * N)])
    assert "a few of its values repeat" in Table(cohort).warnings[0]


def test_inspect_lists_repeats_and_a_validation_cohort_is_refused_for_them(frame, saved):
    path, schema = saved(frame.assign(record_id=np.arange(N) // 2)), Table(frame).schema
    assert "40 rows have 20 different values" in inspect_table(path).problems[0]
    with pytest.raises(InputError, match='"record_id" looks like an id'):
        read_for(path, schema)
    assert len(read_for(path, schema, group="record_id")) == N


@pytest.mark.parametrize(
    ("name", "first"),
    [("Imputation_", 0), (".imp", 0), (".imp", 1), ("_mi_m", 0), ("_Imputation_", 1), ("imp", 1)],
)
def test_stacked_imputations_stop_even_if_their_number_is_excluded(frame, name, first):
    stacked = pd.concat(frame.assign(**{name: m}) for m in range(first, 4))
    with pytest.raises(InputError, match=r"stacked.*`imputed`"):
        Table(stacked, exclude=name)
    assert Table(stacked, where={name: first}).values.shape == frame.shape


def test_statas_imputations_side_by_side_are_no_features(frame):
    wide = frame.assign(_mi_miss=np.arange(N) % 2, _1_crp=frame["crp"], _2_crp=frame["crp"])
    assert Table(wide).schema.names == tuple(frame)


def _summary(frame, statistic, label="", digits=2):
    values = frame[["age", "crp", "hb"]].agg(statistic).round(digits)
    return ",".join([*map(str, values), label]) + "\n"


@pytest.mark.parametrize(
    "rows",
    [
        [("sum", "")],
        [("mean", "")],
        [("mean", ""), ("std", "")],
        [("sum", "Gesamt")],
        [("mean", "Mean"), ("std", "SD"), ("min", "Min"), ("max", "Max")],
        [("count", "N"), ("mean", "Mean (all)")],
    ],
)
def test_closing_summaries_are_no_patients(frame, saved, rows):
    path = saved(frame, below="".join(_summary(frame, *row) for row in rows))
    table = read_table(path)
    np.testing.assert_array_equal(table.values, Table(frame).values)
    assert f"{N + 2}" in table.notes[0]
    with pytest.raises(InputError, match=rf"totals .* in rows? {N + 1}"):
        Table(pd.read_csv(path))  # whose results must line up with its rows


@pytest.mark.parametrize("last", ["61,7.5,12.1,", "61,7.5,12.1,SD", "61,7.5,12.1,Max", "89,,,"])
def test_a_last_patient_who_resembles_a_summary_is_kept(frame, saved, last):
    assert len(read_table(saved(frame, below=last))) == N + 1


@pytest.mark.parametrize(
    ("above", "label"),
    [
        ("years,mg/L,g/dL,\n", "crp (mg/L)"),
        ("[a],[µmol/l],(%),M/F\n", "crp (µmol/l)"),
        ("-,mg/L,-,-\n", "crp (mg/L)"),
        ("-,-,-,\n", ""),
        (",x10^9/L,,\n", "crp (x10^9/L)"),
        ("Age,Protein,Haemoglobin,Sex\ny,mg/L,g/dL,\n", "Protein (mg/L)"),
        (
            "How old?,Your CRP?,Your Hb?,Sex?\n" + ",".join(['"{""ImportId"":1}"'] * 4) + "\n",
            "Your CRP?",
        ),
    ],
)
def test_rows_of_units_and_questions_become_labels(frame, saved, above, label):
    table = read_table(saved(frame, above))
    np.testing.assert_array_equal(table.values, Table(frame).values)
    assert table.schema.columns[1].label == label
    assert len(read_for(saved(frame, above), table.schema)) == N


def test_a_first_patient_without_numbers_is_no_row_of_units(frame, saved):
    assert len(read_table(saved(frame, "n/a,n/a,n/a,F\n"))) == N + 1
    assert len(read_table(saved(frame, "-,-,-,F\n"))) == N + 1
    with pytest.raises(InputError, match='"refused" in row 2'):
        read_table(saved(frame, "refused,refused,refused,F\n"))


@pytest.mark.parametrize("blank", ["", None, "NA"])
def test_where_without_a_value_selects_blanks(frame, blank):
    frame["form"] = [blank, "meds", "labs", blank] * (N // 4)
    assert Table(frame, where="form=").source_column("hb").tolist() == [
        hb for j, hb in enumerate(frame["hb"]) if j % 4 in (0, 3)
    ]
    assert len(Table(frame, where=["form=", "form=meds"])) == 3 * N // 4
    with pytest.raises(InputError, match="has no value"):
        Table(frame, where="form")


@pytest.mark.parametrize(
    ("boxes", "state", "words"),
    [
        (["pain___1", "pain___2"], "pain_complete", {}),
        (["Pain (choice=Head)", "Pain (choice=Back)"], "Complete?", {0: "Unchecked", 1: "Checked"}),
    ],
)
def test_the_boxes_of_an_unfilled_form_are_missing(saved, boxes, state, words):
    # Ticked; complete with no tick; incomplete with an entry; incomplete with a tick; unfilled.
    rows = [[1, 1, 5.5, 2], [0, 0, None, 2], [0, 0, 7.5, 0], [0, 1, None, 0], [0, 0, None, 0]]
    export = pd.DataFrame(rows * 4, columns=[*boxes, "score", state])
    if words:
        export[boxes] = export[boxes].map(words.get)
        export[state] = export[state].map({0: "Incomplete", 2: "Complete"})
    export.insert(0, "record_id", range(20))
    table = Table(export, id="record_id")
    new = Table.conform(export, table.schema), read_for(saved(export), table.schema)
    for read in (table, read_table(saved(export)), *new):
        np.testing.assert_array_equal(read.values[:5, 1], [1, 0, 0, 1, np.nan])


def _visits(n=30, each=4):
    """Patients who differ more than one patient's visits do."""
    rng = np.random.default_rng(1)
    values = rng.normal(size=(n, 4)).repeat(each, 0) + rng.normal(0, 0.4, (n * each, 4))
    return pd.DataFrame(values.round(2), columns=list("abcd")), np.arange(n).repeat(each) * 3 + 10


@pytest.mark.parametrize(
    "name", ["hospital_number", "Study Number", "case", "Pt #", "patient_nbr", "NACCID", "IPP", "x"]
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_an_id_under_any_name_is_known_by_its_patients_rows(name, shuffled):
    visits, ids = _visits()
    visits.insert(0, name, ids)
    visits = visits.sample(frac=1, random_state=0) if shuffled else visits
    with pytest.raises(InputError, match=f'"{name}" looks like an id.*120 rows have 30 different'):
        Table(visits)
    assert len(Table(visits, group=name)) == len(Table(visits, exclude=name)) == 120


def test_a_name_that_repeats_in_runs_stops_but_namesakes_do_not(frame):
    names = [f"{first} {last}" for first in "ABCD" for last in "VWXYZ"]
    with pytest.raises(InputError, match='"Patient Name" looks like an id'):
        Table(frame.assign(**{"Patient Name": np.repeat(names, 2)}))
    assert len(Table(frame.assign(name=np.random.default_rng(0).choice(names, N)))) == N


@pytest.mark.parametrize("name", ["age", "total"])
def test_a_cohort_sorted_by_its_first_measurement_is_no_file_of_visits(name):
    rng = np.random.default_rng(2)
    score = np.sort(rng.integers(20, 80, 400))
    cohort = pd.DataFrame({name: score, **{c: score + rng.normal(0, 4, 400) for c in "abcd"}})
    assert len(Table(cohort.assign(pt=rng.integers(60, 120, 400)))) == 400


@pytest.mark.parametrize("levels", [["patient_id"], ["patient_id", "visit"]])
def test_an_id_that_repeats_in_the_index_stops(levels):
    visits, ids = _visits()
    visits = visits.assign(patient_id=ids, visit=[1, 2, 3, 4] * 30).set_index(levels)
    with pytest.raises(InputError, match='"patient_id" looks like an id'):
        Table(visits)
    assert len(Table(visits, where="visit=1")) == 30
    assert not set(levels) & set(Table(visits, group="patient_id").schema.names)


def test_an_index_of_sites_and_patients_is_neither_refused_nor_a_feature(frame):
    indexed = frame.assign(stratum=np.arange(N) % 3, patient_id=np.arange(N))
    table = Table(indexed.set_index(["stratum", "patient_id"]))
    np.testing.assert_array_equal(table.values, Table(frame).values)


@pytest.mark.parametrize(("name", "prefix"), [("patient_id", ""), ("ID", "P")])
def test_an_id_typed_only_on_each_patients_first_row_stops(frame, saved, name, prefix):
    frame.insert(0, name, [f"{prefix}{j}" if j % 4 == 0 else None for j in range(N)])
    with pytest.raises(InputError, match="only in each patient's first row: 40 rows have 10 ids"):
        read_table(saved(frame))
    assert len(Table(frame.assign(code=np.arange(N)), id="code")) == N


@pytest.mark.parametrize(("name", "order"), [("m", ["m"]), ("dataset", ["row", "dataset"])])
def test_stacked_imputations_are_known_by_their_blocks_under_any_name(frame, name, order):
    rng = np.random.default_rng(3)
    drawn = (frame["crp"].mask(frame.index % 5 == 0, rng.normal(8, 2, N)) for _ in range(3))
    parts = (frame.assign(crp=crp, **{name: m}) for m, crp in enumerate(drawn, 1))
    stacked = pd.concat(parts).rename_axis("row").sort_values(order, kind="stable")
    with pytest.raises(InputError, match=f'"{name}" numbers imputations'):
        Table(stacked.reset_index(drop=True))


def test_matched_controls_are_no_imputation_of_their_cases(frame):
    controls = frame.assign(crp=frame["crp"].to_numpy()[::-1], hb=frame["hb"].to_numpy()[::-1])
    assert len(Table(pd.concat([frame.assign(set=1), controls.assign(set=2)]))) == 2 * N


@pytest.mark.parametrize(
    ("statistic", "label"), [("sum", "Total"), ("mean", "Mean"), ("mean", "Cohort"), ("sum", "")]
)
def test_a_summary_above_the_patients_stops(frame, saved, statistic, label):
    with pytest.raises(InputError, match=r"totals or other summaries, and no patient, in row 2\."):
        read_table(saved(frame, above=_summary(frame, statistic, label)))


@pytest.mark.parametrize(("statistic", "label"), [("sum", "Subtotal"), ("mean", "Mean controls")])
def test_summaries_between_groups_of_patients_stop(frame, saved, statistic, label):
    first, second = frame[:20], frame[20:]
    rest = second.to_csv(index=False, header=False, lineterminator="\n")
    below = _summary(first, statistic, label) + rest + _summary(second, statistic, label)
    with pytest.raises(InputError, match="summaries, and no patient, in rows 22, 43"):
        read_table(saved(first, below=below))


@pytest.mark.parametrize("label", ["All patients", "Cohort"])
@pytest.mark.parametrize("footnotes", ["", '"Source: EHR, 2024",,,\n', "Notes:,,,\n*fasting,,,\n"])
def test_footnotes_and_the_summary_above_them_are_skipped(frame, saved, label, footnotes):
    table = read_table(saved(frame, below=_summary(frame, "mean", label) + footnotes))
    np.testing.assert_array_equal(table.values, Table(frame).values)
    assert ("footnotes" in table.notes[-1]) == bool(footnotes)


@pytest.mark.parametrize("pattern", ["P{}", "Patient {}"])
def test_patients_with_only_an_id_or_with_a_level_called_total_are_kept(frame, saved, pattern):
    frame.insert(0, "id", [pattern.format(j) for j in range(N)])
    frame["sex"] = ["Total", "Partial", "Partial", "Partial", "Partial"] * (N // 5)
    assert len(read_table(saved(frame, below=f"{pattern.format(N)},,,,\n"), id="id")) == N + 1
