import numpy as np
import pandas as pd
import pytest

import subphenotype as sub
from subphenotype.study.config.study_file import read_study


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    frame = sub.datasets.with_subgroups(n=100, p=3, k=2, separation=10).frame.assign(
        name=[f"{n:03}" for n in range(100)],
        family=[f"F{n // 2}" for n in range(100)],
        sex=rng.choice([1, 2], 100),
        grade=rng.choice(["low", "mid", "high", None], 100),
        visits=rng.poisson(4, 100),
    )
    codebook = pd.DataFrame({"Variable": ["sex"], "Label": ["=Sex"], "Code": ["1=Male; 2=Female"]})
    roles = {"ordinal": "grade=low<mid<high<top", "weights": {"x1": 2}, "codebook": codebook}
    cohort = sub.Table(frame, id="name", group="family", **roles)
    return sub.discover(cohort, method="famd-kmeans", k=2, null_draws=19, repeats=5)


def test_a_folder_written_from_python_can_read_its_cohort_again(study, tmp_path):
    study.write(tmp_path / "out")
    settings, cohort = read_study(tmp_path / "out/study.toml"), study.cohort.features
    again = sub.read_table(settings.data, **settings.keywords)
    assert again.summary.equals(cohort.summary)
    assert again.schema.weights.tolist() == cohort.schema.weights.tolist()
    for part in ("values", "ids", "groups"):
        np.testing.assert_array_equal(getattr(again, part), getattr(cohort, part))


def test_names_reach_the_tables_the_figures_and_the_study_file(study, tmp_path):
    study.rename({1: "Inflamed"}).write(tmp_path / "out")
    for name in ("tables/clusters", "tables/profiles", "patient-level/assignments"):
        table = pd.read_csv(tmp_path / f"out/{name}.csv", dtype=str)
        assert set(table["name"]) == {"Inflamed", "Cluster 2"}
    assert table["input_name"][7] == "007"
    assert read_study(tmp_path / "out/study.toml").names == {1: "Inflamed"}
    assert sub.load(next(tmp_path.glob("out/models/*"))).titles == ("Inflamed", "Cluster 2")
    assert "Inflamed" in (tmp_path / "out/report.html").read_text()
    assert any("Inflamed" in path.read_text() for path in tmp_path.glob("out/figures/*.svg"))
    assert study.solutions[0].model.names == ()


def test_a_file_that_may_be_the_input_is_never_overwritten(study, tmp_path):
    study.write(tmp_path / "out")
    (tmp_path / "out/cohort.csv").write_text("mine")
    study.write(tmp_path / "out", overwrite=True)
    assert (tmp_path / "out/cohort.csv").read_text() == "mine"
