"""However a file is cut into parts, assign writes and says what it would of the whole."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import subphenotype as sub
from subphenotype.io import delimited, files
from subphenotype.io import files as parquet
from subphenotype.io.readers import read_for
from subphenotype.io.table_writers import write_csv

N = 200
ASSIGN = ("assign", "model.zip")


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": [f"P{n}" for n in range(N)], "a": rng.integers(20, 90, N) * 1.0})
    frame["b"] = np.where(np.arange(N) < 150, frame["a"] % 30, rng.normal(15, 5, N).round(2))
    frame["ward"] = rng.choice(["north", "south"], N)
    model = sub.method("famd-kmeans", k=2).fit(sub.Table(frame, id="id"))
    frame.loc[[5, 120], "ward"] = "east"
    frame.loc[60:130, "b"] = np.nan
    return frame.assign(remark=rng.choice(["", 'two\n"lines"', "=1"], N)), model


@pytest.fixture
def frame(cli, cohort):
    cohort[1].save("model.zip")
    return cohort[0].copy()


@pytest.fixture
def cut(monkeypatch):
    def into_parts():
        monkeypatch.setattr(delimited, "BLOCK", 450)
        monkeypatch.setattr(delimited, "_BLOCK_PER_COLUMN", 1)
        monkeypatch.setattr(parquet, "PARQUET_CELLS", 1)
        monkeypatch.setattr(parquet, "_MIN_ROWS", 30)

    return into_parts


def text(frame, **options):
    return frame.to_csv(index=False, float_format="%g", **options)


def with_blank_rows(frame):
    return text(frame.drop(columns="id").reindex([*range(99), *[-1] * 100, *range(99, N), -1]))


FILES = {
    "plain.csv": text,
    "zipped.csv.gz": lambda frame: gzip.compress(text(frame).encode()),
    "late decimal commas.csv": lambda frame: text(frame, sep=";", decimal=","),
    "title and total.csv": lambda frame: f"Cohort\n\n{text(frame)},,,,\nTotal,9,9,,\n" + "\n" * 600,
    "blank patients.csv": with_blank_rows,
    "late unnamed column.csv": lambda frame: text(frame.assign(**{"": [""] * 190 + ["x"] * 10})),
    "table.parquet": lambda frame: frame.drop(columns="id").to_parquet(),
}


@pytest.mark.parametrize("options", [["--keep-columns"], ["--where", "ward=east,north"]])
@pytest.mark.parametrize("name", FILES)
def test_parts_give_the_whole_files_output_and_summary(cli, cohort, frame, cut, name, options):
    content, model = FILES[name](frame), cohort[1]
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    table = read_for(name, model.schema, where=options[1:])
    write_csv(model.assign(table, keep_columns=len(options) == 1).table, "expected.csv")
    whole = cli(*ASSIGN, name, "--out", "out.csv", *options)
    cut()
    assert len(list(files.read_parts(name, None, "id", None))) > 3
    parts = cli(*ASSIGN, name, "--out", "out.csv", "--overwrite", "--jobs", "2", *options)
    assert (parts.status, parts.out) == (0, whole.out)
    assert "never seen in training for 2 of" in parts.out
    assert Path("out.csv").read_bytes() == Path("expected.csv").read_bytes()


@pytest.mark.parametrize(
    ("column", "value", "name", "message"),
    [
        ("a", "low", "new.csv", '"low" in row 182'),
        ("a", "low", "new.parquet", '"low" in row 181'),
        ("a", "-9999", "new.csv", '-9999 in "a"'),
        ("id", "P3", "new.csv", '"P3" is repeated, in rows 5, 182. Keep one row per patient.'),
        ("id", "P3", "new.parquet", '"P3" is repeated, in rows 4, 181'),
        ("id", "", "new.csv", "blank in row 182"),
    ],
)
def test_a_late_fault_is_placed_and_leaves_nothing(
    refused, frame, cut, column, value, name, message
):
    frame[column] = frame[column].astype(str)
    frame.loc[180, column] = value
    frame.to_parquet(name) if name.endswith("parquet") else frame.to_csv(name, index=False)
    Path("out.csv").write_text("earlier results")
    cut()
    assert message in refused(*ASSIGN, name, "--out", "out.csv", "--overwrite")


def test_a_file_cut_short_or_a_condition_nobody_meets_leaves_nothing(refused, frame, cut):
    Path("a.csv.gz").write_bytes(gzip.compress(text(frame).encode())[:-20])
    Path("a.csv").write_text(text(frame) + "P999,1\n")
    Path("b.csv").write_text(text(frame))
    cut()
    assert "cut short" in refused(*ASSIGN, "a.csv.gz", "--out", "out.csv")
    assert "row 202: the header has 5 cells" in refused(*ASSIGN, "a.csv", "--out", "out.csv")
    assert "no row has" in refused(*ASSIGN, "b.csv", "--out", "out.csv", "--where", "ward=west")


def test_different_ids_with_one_hash_are_different_patients(cli, frame, cut):
    frame.assign(id=[-1, *range(N - 2), -2]).to_parquet("new.parquet")  # hash(-1) == hash(-2)
    cut()
    assert "Assigned 200 of 200" in cli(*ASSIGN, "new.parquet", "--out", "out.csv").out
