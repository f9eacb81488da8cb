"""A file is read as the program that saved it shows it."""

import gzip
from datetime import date
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from subphenotype import InputError, read_table, read_trajectories
from subphenotype.io import statistical
from subphenotype.io.files import read_parts, read_source
from subphenotype.io.statistical import date_reader

N = 24
COHORT = pd.DataFrame({"age": 40.5 + 1.5 * np.arange(N), "sex": ["F", "M", "M"] * 8})
DAY = (date(2015, 2, 3) - date(1960, 1, 1)).days


# Stata's counts are those of its manual: 1960m1, 1960q1, 1960h1 and 1960w1 are 0.
@pytest.mark.parametrize(
    ("program", "forms", "number", "shown"),
    [
        ("Stata", "%tm %-tmMon_CCYY", 661, "2015-02-01 00:00:00"),
        ("Stata", "%tm", -1, "1959-12-01 00:00:00"),
        ("Stata", "%tq", 221, "2015-04-01 00:00:00"),
        ("Stata", "%th", 111, "2015-07-01 00:00:00"),
        ("Stata", "%tw", 55 * 52 + 51, "2015-12-24 00:00:00"),
        ("SAS", "YEAR4. QTR. MONNAME3. WEEKU. YYQRS8. DEUDFDD10. NLDATEYM.", DAY, "2015-02-03"),
        ("SAS", "DTMONYY7. DTYEAR. NLDATMYQ. EURDFDT. E8601LX.", DAY * 86400, "2015-02-03"),
        ("SAS", "MMSS8.2 HOUR. NLTIME. E8601LZ.", 3725, "1:02:05"),
    ],
)
def test_a_display_format_gives_the_date_that_its_program_shows(program, forms, number, shown):
    for form in forms.split():
        read, blank = date_reader(program, form)(np.array([number, np.nan])).to_pylist()
        assert (read[: len(shown)], blank) == (shown, None), form


@pytest.mark.parametrize(
    ("write", "name", "dates", "plain"),
    [
        (pyreadstat.write_dta, "a.dta", ["%tm", "%tq", "%tw", "%ty", "%tbtrading"], "%tg"),
        (pyreadstat.write_xport, "a.xpt", ["YEAR4.", "DOWNAME.", "DTYEAR."], "BEST12."),
        (pyreadstat.write_sav, "a.sav", ["MONTH3", "WKDAY3", "QYR8"], "F8.2"),
    ],
)
def test_a_column_in_any_date_format_is_no_feature(tmp_path, write, name, dates, plain):
    forms = {f"d{at}": form for at, form in enumerate(dates)}
    frame = COHORT[["age"]].assign(**dict.fromkeys(forms, 1.0 + np.arange(N) % 7))
    write(frame, tmp_path / name, variable_format=forms | {"age": plain})
    assert read_table(tmp_path / name).left_out == dict.fromkeys(forms, "dates or times")


def test_statas_years_still_select_rows_and_can_be_asked_for(tmp_path):
    frame = COHORT.assign(year=[2014.0, 2015, 2016] * 8)
    pyreadstat.write_dta(frame, tmp_path / "a.dta", variable_format={"year": "%ty"})
    table = read_table(tmp_path / "a.dta", where="year=2015:2016", features="age,year")
    assert (len(table), table.schema.names) == (16, ("age", "year"))


@pytest.mark.parametrize(
    ("write", "name", "encoding", "word"),
    [
        (pyreadstat.write_xport, "a.xpt", "latin_1", "µg/L"),
        (
            lambda frame, path: pyreadstat.write_dta(frame, path, version=12),
            "a.dta",
            "cp1251",
            "муж.",
        ),
    ],
)
def test_the_encoding_applies_to_a_statistical_file(tmp_path, write, name, encoding, word):
    file = tmp_path / name
    write(COHORT.replace({"M": "QQQQ"}), file)
    file.write_bytes(file.read_bytes().replace(b"QQQQ", word.encode(encoding)))
    assert read_table(file, encoding=encoding).schema.columns[1].levels == ("F", word)
    if name == "a.xpt":
        with pytest.raises(InputError, match='encoding="cp1252"'):
            read_table(file)


@pytest.mark.parametrize(
    ("write", "name"), [(pyreadstat.write_sav, "a.sav"), (pyreadstat.write_dta, "a.dta")]
)
def test_a_file_that_declares_utf8_keeps_it_beside_a_windows_codebook(tmp_path, write, name):
    write(COHORT.replace({"M": "Männlich"}), tmp_path / name)
    (tmp_path / "book.csv").write_text("Variable,Label\nage,Âge\n", encoding="cp1252")
    table = read_table(tmp_path / name, codebook=tmp_path / "book.csv", encoding="cp1252")
    age, sex, *_ = table.schema.columns
    assert (age.label, sex.levels) == ("Âge", ("F", "Männlich"))


def catalog_beside(tmp_path):
    (tmp_path / "formats.sas7bcat").write_bytes(b"not a catalog")
    return tmp_path / "a.sas7bdat"


def test_a_sas_formats_width_is_no_part_of_its_name(tmp_path, monkeypatch):
    catalog = SimpleNamespace(value_labels={"$SEX.": {"1": "Male"}, "T2D_F": {1: "Yes"}})
    monkeypatch.setattr(statistical, "_parsed", lambda *_: iter([catalog]))
    meta = SimpleNamespace(variable_to_label={"sex": "$SEX6.", "t2d": "t2d_f8.2"})
    labels = statistical._catalog_labels(catalog_beside(tmp_path), meta, None)
    assert labels == {"sex": {"1": "Male"}, "t2d": {1: "Yes"}}


def test_a_damaged_catalog_stops_only_the_data_that_use_it(tmp_path):
    file, forms = (
        catalog_beside(tmp_path),
        {"a": "BEST12.", "b": "$1.", "c": "YYMMDD10.", "d": "8.2"},
    )
    assert statistical._catalog_labels(file, SimpleNamespace(variable_to_label=forms), None) == {}
    with pytest.raises(InputError, match=r'labels of "sex" from formats\.sas7bcat'):
        statistical._catalog_labels(
            file, SimpleNamespace(variable_to_label=forms | {"sex": "SEX."}), None
        )


@pytest.mark.parametrize(
    ("name", "saved", "named"),
    [("a.txt", "utf-16-le", None), ("a.txt.gz", "utf-16-be", None), ("a.txt", "utf-8", "cp1252")],
)
def test_a_byte_order_mark_says_the_encoding(tmp_path, name, saved, named):
    data = ("\ufeff" + COHORT.replace({"M": "Mä"}).to_csv(sep="\t", index=False)).encode(saved)
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    (part,) = read_parts(tmp_path / name, None, None, None, named)
    assert list(part.columns) == ["age", "sex"]
    assert part.columns["sex"].to_pylist() == ["F", "Mä", "Mä"] * 8


@pytest.mark.parametrize(("separator", "quote"), [("\t", '"'), (" ", '"'), (",", "")])
def test_rs_row_names_have_no_cell_in_the_header(tmp_path, separator, quote):
    rows = [["'id'", "'age'", "'sex'"]]
    rows += [
        [f"'{3 * at + 1}'", f"'P{at}'", str(age), f"'{sex}'"]
        for at, age, sex in COHORT.itertuples()
    ]
    (tmp_path / "a.txt").write_text("\n".join(map(separator.join, rows)).replace("'", quote))
    table = read_table(tmp_path / "a.txt", id="id")
    assert (table.ids[1], table.schema.names) == ("P1", ("age", "sex"))
    assert table.values[:, 0].tolist() == COHORT["age"].tolist()


def test_a_stray_separator_in_every_row_makes_no_row_names(tmp_path):
    rows = [f"{at + 1},{50 + at % 9},3,{at}" for at in range(N)]
    (tmp_path / "a.csv").write_text("\n".join(["id,age,crp", *rows]))
    with pytest.raises(InputError, match="the header has 3 cells but this row has 4"):
        read_table(tmp_path / "a.csv")


def test_parquet_keeps_the_kind_and_order_of_categories(tmp_path):
    frame = pd.DataFrame(
        {
            "group": pd.Categorical([3, 1, 2] * 8),
            "dose": pd.Categorical([100, 5, 20, None] * 6, ordered=True),
            "grade": pd.Categorical(list("amz") * 8, list("zma"), ordered=True),
        }
    )
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=7)
    assert [(c.kind, c.levels) for c in read_table(tmp_path / "a.parquet").schema] == [
        ("nominal", ("1", "2", "3")),
        ("ordinal", ("5", "20", "100")),
        ("ordinal", ("z", "m", "a")),
    ]


def test_parquets_short_floats_bytes_and_endless_dates(tmp_path):
    columns = {
        "albumin": pa.array([99.9, *np.arange(1, N) / 10], pa.float32()),
        "sex": pa.array(COHORT["sex"]).cast(pa.binary()),
        "until": pa.array([2**31 - 1] * N, pa.date32()),
        "seen": pa.array([2**63 - 1, *range(N - 1)], pa.timestamp("us", "Europe/Berlin")),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet", missing_codes="99.9")
    np.testing.assert_array_equal(table.values[:3, 0], [np.nan, 0.1, 0.2])
    assert table.schema.columns[1].levels == ("F", "M")
    assert table.left_out == dict.fromkeys(["until", "seen"], "dates or times")


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.append(["id", "age", "sex"])
    for row in COHORT.itertuples():
        book.active.append(row)
    return book


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(tmp_path, book, state):
    old = book.create_sheet("old", 0)
    old.append(["a", "b"])
    old.append([1, 2])
    old.sheet_state, book.active = state, 1
    book.save(file := tmp_path / "a.xlsx")
    assert [len(read_source(file, sheet)) for sheet in (None, 1, "old")] == [N, N, 1]
    with pytest.raises(InputError, match='Hidden sheets are read only by name: "old"'):
        read_source(file, 2)


def test_hidden_rows_and_columns_are_named(tmp_path, book):
    book.active.row_dimensions.group(4, 5, hidden=True)
    book.active.column_dimensions["C"].hidden = True
    book.create_sheet("empty", 0).row_dimensions[9].hidden = True
    book.save(file := tmp_path / "a.xlsx")
    table = read_table(file)
    rows, columns = table.notes
    assert len(table) == N
    assert "were read too: 4, 5." in rows
    assert 'were read too: "sex".' in columns
    records = pd.DataFrame({"id": [0, 0, 1, 1], "t": [0, 1] * 2, "hr": [70, 80, 90, 95]})
    assert (
        f'a.xlsx, sheet "Sheet": {rows}'
        in read_trajectories(records, id="id", time="t", patients=file).notes
    )


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path, book):
    book.active.merge_cells("C2:C4")
    book.active.merge_cells("B6:C6")
    for column in "ABC":  # one patient, two rows high
        book.active.merge_cells(f"{column}8:{column}9")
    book.save(file := tmp_path / "a.xlsx")
    table = read_table(file, id="id")
    assert len(table) == N - 1
    np.testing.assert_array_equal(table.values[:5, 1], [0, 0, 0, 0, np.nan])
    assert "merged across columns in rows 6." in table.notes[1]


def test_opendocument_merges_and_hides_as_excel_does(tmp_path):
    def cell(text, more=""):
        start = f'<table:table-cell office:value-type="string"{more}>'
        return f"{start}<text:p>{text}</text:p></table:table-cell>"

    rows = [
        ("", cell("id") + cell("site")),
        ("", cell("a") + cell("North", ' table:number-rows-spanned="2"')),
        (' table:visibility="filter"', cell("b") + "<table:covered-table-cell/>"),
        (' table:number-rows-repeated="1048000"', "<table:table-cell/>"),
    ]
    body = "".join(f"<table:table-row{more}>{cells}</table:table-row>" for more, cells in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    source = read_source(tmp_path / "a.ods")
    assert source.columns["site"].to_pylist() == ["North", "North"]
    assert "were read too: 3." in source.notes[0]
