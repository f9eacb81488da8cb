import shutil
from pathlib import Path

import pandas as pd
import pytest

import subphenotype as sub


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_assign_gives_training_patients_their_rows_of_the_folder(cli, results):
    done = cli("assign", results, "cohort.csv", "--out", "new.csv")
    assert "Assigned 120 of 120" in done.out
    assert "% good" in done.out
    new = read("new.csv")
    pd.testing.assert_frame_equal(new, read(results / "patient-level/assignments.csv")[new.columns])


def test_kept_columns_come_back_as_typed_whatever_they_are_called(cli, results, patients):
    frame = patients.rename(columns={"patient": "cluster"}).assign(fit="0.50", **{"=A1": "-3"})
    frame.to_csv("odd.csv", index=False)
    options = ["--id", "cluster", "--where", "ward=north", "--keep-columns"]
    assert cli("assign", results, "odd.csv", "--out", "new.csv", *options).status == 0
    new = read("new.csv")
    assert new["input_cluster"][:3].tolist() == ["007", "'=1+1", "PT0001X"]
    assert set(new["cluster"]) == {"1", "2"}
    assert (set(new["input_fit"]), set(new["'=A1"])) == ({"0.50"}, {"-3"})
    assert new["x1"].tolist() == read("odd.csv")["x1"][::2].tolist()


def test_rows_are_numbered_when_the_id_is_absent(cli, results, patients):
    patients.drop(columns="patient").to_csv("bare.csv", index=False)
    cli("assign", results, "bare.csv", "--out", "new.csv")
    assert read("new.csv")["row"].tolist() == [str(row) for row in range(1, 121)]


def test_assign_warns_of_unseen_levels(cli, patients):
    sub.method("famd-kmeans").fit(sub.Table(patients, id="patient")).save("model.zip")
    moved = patients.assign(ward=patients["ward"].mask(patients.index < 12, "east"))
    moved.to_csv("moved.csv", index=False)
    done = cli("assign", "model.zip", "moved.csv", "--out", "new.csv")
    assert 'Warning: "ward" has a level never seen in training for 12' in done.out


def test_assign_refuses_what_would_lose_or_misread_data(cli, refused, results, patients):
    Path("old.csv").write_text("mine")
    Path("link.csv").symlink_to("cohort.csv")
    Path("cut.zip").write_bytes(next(results.glob("models/*")).read_bytes()[:500])
    patients.drop(columns="x2").to_csv("short.csv", index=False)
    assign = ("assign", results, "cohort.csv", "--out")
    assert "--overwrite" in refused(*assign, "old.csv")
    assert "own input" in refused(*assign, "link.csv", "--overwrite")
    assert "Cannot write" in refused(*assign, "absent/new.csv")
    assert "writes CSV" in refused(*assign, "new.xlsx")
    assert "damaged" in refused("assign", "cut.zip", "cohort.csv", "--out", "new.csv")
    assert "not a results folder" in refused("assign", ".", "cohort.csv", "--out", "new.csv")
    assert '"x2"' in refused("assign", results, "short.csv", "--out", "new.csv")
    assert cli(*assign, "old.csv", "--overwrite").status == 0
    assert len(read("old.csv")) == 120


def test_names_travel_with_the_model(cli, results):
    shutil.copy(next(results.glob("models/*2.zip")), "model.zip")
    assert cli("rename", "model.zip", "1=Inflamed").status == 0
    assert sub.load("model.zip").titles == ("Inflamed", "Cluster 2")
    assert cli("rename", "model.zip", "2=Quiet").status == 0
    cli("assign", "model.zip", "cohort.csv", "--out", "new.csv")
    new = read("new.csv")
    assert set(zip(new["cluster"], new["name"], strict=True)) == {("1", "Inflamed"), ("2", "Quiet")}
    cli("rename", "model.zip", "1=", "2=")
    assert sub.load("model.zip").names == ()


def test_renaming_reaches_a_model_and_its_surrogate(cli, quick):
    cli("discover", "cohort.csv", "--method", "gower-pam", "--k", "2", *quick[4:], "--out", "out")
    assert cli("rename", next(Path("out/models").glob("gower*")), "2=Quiet").status == 0
    assert [sub.load(path).names for path in Path("out").rglob("gower*.zip")] == [("", "Quiet")] * 2


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["3=Late"], "no cluster 3"),
        (["0=Noise"], "no cluster 0"),
        (["1=A", "2=a"], "Two clusters"),
        (["1=Cluster 2"], "Two clusters"),
        (["1=A", "1=B"], "two names"),
        (["Inflamed"], "NUMBER=NAME"),
    ],
)
def test_bad_names_leave_the_model_as_it_was(refused, results, names, cause):
    shutil.copy(next(results.glob("models/*2.zip")), "model.zip")
    assert cause in refused("rename", "model.zip", *names)


@pytest.mark.parametrize("min_points", [10, 100])
def test_assign_accounts_for_noise(cli, min_points):
    frame = sub.datasets.with_subgroups(120, 4, k=2, separation=10).frame
    sub.method("hdbscan", min_points=min_points).fit(frame).save("model.zip")
    (frame.head(3) + 500).to_csv("new.csv", index=False)
    done = cli("assign", "model.zip", "new.csv", "--convert", "none", "--out", "out.csv")
    assert done.status == 0, done.err
    assert "In no cluster (0): 3" in done.out
