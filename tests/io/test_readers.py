"""Files as people save them give the clean file's table, or a message that names the cause."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

from subphenotype import InputError, inspect_table, read_table
from subphenotype.core import limits
from subphenotype.io.readers import read_for

CLEAN = (
    "id,cost,bili,sex\n007,1234.5,0.7,Male\n7,88,-1.25,Female\n12,2500,,Male\n3,910.25,3.1,Female\n"
)
VALUES = [[1234.5, 0.7, 1], [88, -1.25, 0], [2500, np.nan, 1], [910.25, 3.1, 0]]
SEMICOLONS = CLEAN.replace(",", ";")
HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", " "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",")
    .replace("1234", "1.234")
    .replace("2500", "2.500"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("2500", '"2,500"'),
    "thousands spaces": CLEAN.replace("2500", "2\u00a0500"),
    "byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "separator line": "sep=;\n" + SEMICOLONS,
    "blank rows": CLEAN.replace("\n7,", "\n\n,,,\n  \n7,") + ",,,\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "separator after each row": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "titles": "My cohort\nExported,2024-01-05\n\n" + CLEAN,
    "padded titles": "My cohort,,,\n,Baseline,,\n" + CLEAN,
    "totals": CLEAN + "Total,4732.75,2.55,\n",
    "stray spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",Male", ', "Male"'),
    "letter case": CLEAN.replace("id", "ID").replace(",,Male", ",#N/A,male"),
    "minus sign": CLEAN.replace("-", "\u2212"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="cohort.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def assert_clean(table):
    assert table.ids.tolist() == ["007", "7", "12", "3"]
    assert table.schema.names == ("cost", "bili", "sex")
    np.testing.assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize("way", SAVED)
def test_a_text_file_saved_any_way_gives_the_clean_table(saved, way):
    assert_clean(read_table(saved(SAVED[way]), id="id"))


def test_gzip_excel_and_parquet_give_the_clean_table(saved, tmp_path):
    frame = pd.read_csv(saved(CLEAN), dtype={"id": str})
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    frame.set_index("id").to_parquet(tmp_path / "a.parquet")
    saved(gzip.compress(CLEAN.encode()), "a.CSV.gz")
    for name in ("a.xlsx", "a.parquet", "a.CSV.gz"):
        assert_clean(read_table(tmp_path / name, id="id"))


def test_a_workbook_with_several_filled_sheets_asks_which(saved, tmp_path):
    frame = pd.read_csv(saved(CLEAN), dtype={"id": str})
    for name, other in [("one.xlsx", pd.DataFrame()), ("two.xlsx", frame.head(1))]:
        with pd.ExcelWriter(tmp_path / name) as book:
            other.to_excel(book, sheet_name="Notes", index=False)
            frame.to_excel(book, sheet_name="Data", index=False)
    assert_clean(read_table(tmp_path / "one.xlsx", id="id"))
    assert_clean(read_table(tmp_path / "two.xlsx", sheet="data", id="id"))
    with pytest.raises(InputError, match=r'"Notes", "Data".*`sheet`'):
        read_table(tmp_path / "two.xlsx")
    with pytest.raises(InputError, match='Did you mean "Data"'):
        read_table(tmp_path / "two.xlsx", sheet="Dta")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\n \n", "is empty"),
        ("a.csv", HEADER, "no rows of data"),
        ("a.csv", BODY, "where the column names should be"),
        ("a.csv", CLEAN.replace("88,", "88,,"), "row 3: the header has 4 cells but this row has 5"),
        ("a.csv", CLEAN[:-12], "row 5: the header has 4 cells"),
        ("a.csv", CLEAN.replace("0.7,Male", '0.7,"Male'), "row 2: a quote is left open"),
        ("a.csv", CLEAN.replace("bili", "cost"), 'columns 2 and 3 are both called "cost"'),
        ("a.csv", CLEAN.replace("0.7", '"0,7"'), "marks decimals"),
        ("a.csv", CLEAN.replace("0.7", '"1,500"'), "marks decimals"),
        ("a.csv", "x;y\n1.234;5\n950;6\n", "decimals or thousands"),
        ("a.csv", "x;y\n1,234;5\n950;6\n", "marks decimals"),
        ("a.csv", CLEAN.replace("Male", "Männlich").encode("cp1252"), "CSV UTF-8"),
        ("a.csv", CLEAN.encode("utf-16-le"), "CSV UTF-8"),
        ("a.csv", bytes(range(256)), "not UTF-8 text"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cut short"),
        ("a.xlsx", CLEAN, "not a workbook"),
        ("a.parquet", CLEAN, "not Parquet"),
        ("a.docx", CLEAN, "not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_file_gets_a_message_with_its_name_and_the_cause(saved, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{re.escape(cause)}"):
        read_table(saved(content, name))


def test_a_folder_or_a_missing_file_is_refused(saved, tmp_path):
    saved(CLEAN)
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)
    with pytest.raises(InputError, match=r'Did you mean "cohort\.csv"'):
        read_table(tmp_path / "cohrt.csv")


def test_files_past_a_limit_are_refused(saved, monkeypatch):
    with pytest.raises(InputError, match="100,001 columns"):
        read_table(saved("a," * limits.MAX_COLUMNS + "b\n"))
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="more than 3 rows"):
        read_table(saved(CLEAN))


def test_messages_count_rows_as_a_spreadsheet_does(saved):
    text = 'Title\n\nid,x,note\na,1.5,"two\nlines"\n\n \nb,low,\na,2.5,\nc,0.3,\n'
    with pytest.raises(InputError, match=r'(?s)rows 4, 8.*"low" in row 7'):
        read_table(saved(text), id="id")


def test_damaged_text_gives_a_table_or_a_clear_error(saved):
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(300):
        data = bytearray(rng.choice(list(SAVED.values())).encode())
        for at in rng.integers(len(data), size=3):
            data[at] = rng.choice(list(b'",;\n\r\t\0 .-e9\xff'))
        try:
            assert np.isfinite(np.nan_to_num(read_table(saved(bytes(data))).values)).all()
        except InputError:
            refused += 1
    assert 0 < refused < 300


def test_inspecting_shows_problems_instead_of_stopping(saved):
    path = saved("id,x,y\na,1.5,-9999\nb,low,3.5\na,2.5,4.1\nd,0.4,2.2\n")
    result = inspect_table(path, id="id")
    assert result.columns["problem"].tolist() == [
        'not numbers: "low"',
        "suspicious code: -9999",
        "",
    ]
    assert len(result.problems) == 3
    assert "repeated, in rows 2, 4" in repr(result)


def test_new_patients_are_read_by_the_schema_with_their_own_options(saved):
    schema = read_table(saved(CLEAN), id="id").schema
    path = saved("mrn;year;sex;bili;cost\nA;2020;male;1,5;-9999\nB;2021;male;2;10\n", "new.csv")
    with pytest.raises(InputError, match=r'new\.csv.*-9999 in "cost"'):
        read_for(path, schema)
    new = read_for(path, schema, missing_codes=["-9999"], where=["year=2020"], id="mrn")
    np.testing.assert_array_equal(new.values, [[np.nan, 1.5, 1]])
    assert (new.ids.tolist(), new.id_column, new.schema) == (["A"], "mrn", schema)


def test_new_patients_without_ids_keep_their_places_when_one_has_no_values(saved):
    schema = read_table(saved(CLEAN), id="id").schema
    new = read_for(saved("cost,bili,sex\n90,1,Male\n,,\n95,2,Male\n,,\n"), schema)
    np.testing.assert_array_equal(new.values[:, 0], [90, np.nan, 95, np.nan])


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("a,b\n,\n1.5,2\n,\n3.5,5\n,\n", [np.nan, 1.5, np.nan, 3.5, np.nan]),
        ("Title\n\na,b,c\n1.5,2,1\n,,\n3.5,5,2\n\n\n", [1.5, np.nan, 3.5]),
        ("a,b\n1.5,2\n\n3.5,5\n", [1.5, 3.5]),
        ("a,b\n1.5,2\n,\n3.5,5\n" + ",\n" * 50, [1.5, np.nan, 3.5]),
        ("a,b\n1.5,2\n,\n3.5,5\n,\nTotal,7\n", [1.5, np.nan, 3.5]),
    ],
)
def test_a_cohort_without_ids_keeps_its_blank_patients_but_not_its_padding(saved, text, first):
    np.testing.assert_array_equal(read_table(saved(text)).source_column("a"), first)


@pytest.mark.reference
@pytest.mark.parametrize("name", ["pbc.csv", "support2.csv.gz", "wdbc_missing.csv", "actg175.csv"])
def test_real_cohorts_need_no_options_and_agree_with_pandas(data_folder, name):
    table = read_table(data_folder / name)
    measured = [column.name for column in table.schema if not column.levels]
    expected = pd.read_csv(data_folder / name)[measured]
    np.testing.assert_allclose(table.frame[measured], expected, rtol=1e-12)


@pytest.mark.reference
def test_physionets_code_is_found_and_its_second_set_conforms(data_folder):
    # The columns and counts are those of the data's own description.
    first, second = (data_folder / f"physionet2012/set_{s}_patients.csv" for s in "ab")
    flagged = inspect_table(first).columns.query("problem != ''")["column"]
    assert set(flagged) == {
        "sex",
        "weight",
        "height",
        "saps1",
        "sofa",
        "length_of_stay",
    }
    schema = read_table(first, id="patient_id", missing_codes="-1").schema
    gaps = read_for(second, schema).frame.isna().sum()
    assert gaps[["sex", "weight", "height"]].tolist() == [5, 347, 1930]
