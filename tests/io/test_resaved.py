"""A table, a long file and the files beside them, each saved again in every usual way."""

import gzip

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from subphenotype import InputError, Table, read_table, read_trajectories

DAYS = pd.date_range("2024-03-13 08:00", periods=12, freq="12h")
FRAMES = {
    "table": pd.DataFrame(
        {
            "id": range(101, 113),
            "bili": np.arange(12) * 0.5 + 0.25,
            "sex": [1, 2, 2, 9] * 3,
            "ward": ["Süd", "Nord"] * 6,
            "seen": DAYS,
        }
    ),
    "long": pd.DataFrame(
        {"id": np.repeat([101, 102], 6), "seen": DAYS, "hr": np.arange(12) + 70.5}
    ),
    "codebook": pd.DataFrame(
        {
            "Variable": ["sex", "bili"],
            "Label": ["Sex", "µmol"],
            "Code": ["1=Male; 2=Female", ""],
            "MissingCode": [9, 0.75],
        }
    ),
    "limits": pd.DataFrame({"channel": ["hr"], "low": [71.25], "high": [80.75]}),
}
ALGORITHMS = {
    "semicolons.csv": lambda f, path: f.to_csv(path, index=False, sep=";", decimal=","),
    "windows.csv": lambda f, path: f.to_csv(
        path, index=False, encoding="utf-8-sig", lineterminator="\r\n", date_format="%d.%m.%Y %H:%M"
    ),
    "american.tsv.gz": lambda f, path: f.to_csv(
        path, index=False, sep="\t", date_format="%m/%d/%y %I:%M %p"
    ),
    "shouted.csv": lambda f, path: f.rename(columns=lambda name: f" {name.upper()} ").to_csv(
        path, index=False, date_format="%d-%b-%Y %H:%M"
    ),
    "titled.csv": lambda f, path: path.write_text(f"Export\n\n{f.to_csv(index=False)}\n", "utf-8"),
    "lowered.xlsx": lambda f, path: f.to_excel(path, index=False, startrow=3),
    "spss.sav": pyreadstat.write_sav,
    "stata.dta": pyreadstat.write_dta,
    "sas.xpt": pyreadstat.write_xport,
    "arrow.parquet": lambda f, path: f.to_parquet(path),
}


def results(files, **given):
    table = read_table(
        files["table"], id="id", codebook=files["codebook"], where="seen=2024-03-14:", **given
    )
    long = read_trajectories(
        files["long"],
        id="id",
        time="seen",
        limits=files["limits"],
        patients=files["table"],
        **given,
    )
    known = long.patients.source_column("bili")
    columns = [(column.label, column.levels) for column in table.schema]
    return table.values, list(map(str, table.ids)), columns, long.values, long.times, known.tolist()


def saved(folder, way):
    files = {name: folder / f"{name} {way}" for name in FRAMES}
    for name, file in files.items():
        ALGORITHMS[way](FRAMES[name], file)
    return files


@pytest.mark.parametrize("way", ALGORITHMS)
def test_every_file_saved_any_way_gives_the_clean_result(tmp_path, way):
    values, ids, columns, readings, times, known = results(saved(tmp_path, way))
    assert columns == [("µmol", ()), ("Sex", ("Male", "Female")), ("", ("Nord", "Süd"))]
    assert ids == [str(id) for id in range(103, 113)]
    np.testing.assert_array_equal(values[:3], [[1.25, 1, 1], [1.75, np.nan, 0], [2.25, 0, 1]])
    assert readings.ravel().tolist() == list(np.arange(1, 11) + 70.5)
    assert times.tolist() == [12, 24, 36, 48, 60, 0, 12, 24, 36, 48]
    assert known == FRAMES["table"]["bili"].tolist()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
@pytest.mark.parametrize("name", ["table", "codebook"])
def test_a_windows_encoding_is_named_and_never_guessed(tmp_path, name, encoding):
    files = saved(tmp_path, "titled.csv")
    FRAMES[name].to_csv(files[name], index=False, encoding=encoding)
    with pytest.raises(InputError, match=f'{name} titled.csv is not UTF-8.*encoding="cp1252"'):
        results(files)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding_serves_every_text_file(tmp_path, encoding):
    files = saved(tmp_path, "titled.csv")
    expected = results(files)
    for file in files.values():
        file.write_text(file.read_text("utf-8").replace("Export", "Übersicht"), encoding)
    np.testing.assert_equal(results(files, encoding=encoding), expected)


def test_utf_8_may_be_named_for_a_file_from_excel(tmp_path):
    files = saved(tmp_path, "windows.csv")
    np.testing.assert_equal(results(files, encoding="utf-8"), results(files))


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [
        ("utf-16", "is not utf-16 text"),
        ("ascii", "is not ascii text"),
        *((name, "takes a name such as") for name in ("windoze", "hex", "", "a\0")),
    ],
)
def test_a_wrong_encoding_is_refused(tmp_path, encoding, cause):
    with pytest.raises(InputError, match=cause):
        results(saved(tmp_path, "titled.csv"), encoding=encoding)


def test_one_workbook_serves_every_option_by_the_names_of_its_sheets(tmp_path):
    file = tmp_path / "study.xlsx"
    with pd.ExcelWriter(file) as book:
        for name, frame in FRAMES.items():
            frame.to_excel(book, sheet_name=name.title(), index=False)
    assert read_table(file, "table", codebook=file).frame["sex"][0] == "Male"
    assert len(read_trajectories(file, "long", id="id", time="seen", limits=file).values) == 10
    with pytest.raises(InputError, match='Name the one for `patients` "patients"'):
        read_trajectories(file, "long", id="id", time="seen", patients=file)


def test_a_workbook_may_have_notes_and_decimal_commas_typed_as_text(tmp_path):
    frame = FRAMES["table"][["bili"]].assign(typed=[f"{n},5" for n in range(12)])
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Read me": ["Exported in May"]}).to_excel(book, sheet_name="A", index=False)
        frame.to_excel(book, sheet_name="B", index=False)
    assert read_table(tmp_path / "a.xlsx").values[:2].tolist() == [[0.25, 0.5], [0.75, 1.5]]


def test_a_range_of_dates_that_could_be_read_two_ways_is_refused():
    frame = pd.DataFrame({"seen": ["01/02/2024", "03/04/2024"], "x": [1.5, 2.5]})
    with pytest.raises(InputError, match="whether the day or the month comes first"):
        Table(frame, where="seen=2024-01-01:2024-02-28")


def test_times_that_lost_their_date_format_are_refused():
    serial = FRAMES["long"].assign(seen=45364 + np.arange(12) / 2)
    with pytest.raises(InputError, match="a spreadsheet's day numbers"):
        read_trajectories(serial, id="id", time="seen")


def test_limits_may_be_infinite_and_those_of_no_channel_are_pointed_out():
    limits = pd.DataFrame({"channel": ["hr", "hart"], "low": [80, 1], "high": [np.inf, 2]})
    cohort = read_trajectories(FRAMES["long"], id="id", time="seen", limits=limits)
    assert cohort.values.ravel().tolist() == [80.5, 81.5]
    assert any('"hart"' in note for note in cohort.notes)


def test_a_repeated_id_among_the_patients_is_not_blamed_on_nesting():
    with pytest.raises(InputError, match=r"one row per patient in the file of `patients`\.$"):
        read_trajectories(FRAMES["long"], id="id", time="seen", patients=FRAMES["long"])


def test_a_time_given_as_text_is_read_or_refused():
    cohort = read_trajectories(FRAMES["long"], id="id", time="seen")
    assert cohort.until("20").times.tolist() == [0, 12, 0, 12]
    with pytest.raises(InputError, match="until takes a number"):
        cohort.until("soon")


@pytest.mark.parametrize("way", ["american.tsv.gz", "lowered.xlsx", "arrow.parquet", "titled.csv"])
def test_damaged_files_give_a_result_or_a_clear_error(tmp_path, way):
    files, rng, refused = saved(tmp_path, way), np.random.default_rng(0), 0
    if way.endswith(".gz"):  # its header holds the time of writing
        for file in files.values():
            file.write_bytes(gzip.compress(gzip.decompress(file.read_bytes()), mtime=0))
    for file in [*files.values()] * 10:
        intact = file.read_bytes()
        data = np.frombuffer(intact, np.uint8).copy()
        data[rng.integers(len(data), size=2)] = rng.integers(128, size=2)
        file.write_bytes(data[: rng.integers(len(data)) if rng.random() < 0.2 else None].tobytes())
        try:
            assert not np.isinf(results(files)[0]).any()
        except InputError:
            refused += 1
        file.write_bytes(intact)
    assert refused
