import runpy
from pathlib import Path

import subphenotype as sub

main = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "vignette.py"))["main"]


def test_the_vignette_recovers_the_simulated_groups_with_every_pipeline(capsys):
    table = main(["--repeats", "2"])
    assert len(table) == 10
    assert table[["training_ari", "projection_ari"]].min(axis=None) > 0.7
    assert capsys.readouterr().out.count("The advisory index favours") == 10


def test_the_vignette_saves_a_model_tables_and_figures(tmp_path):
    main(["--repeats", "2", "--method", "kmeans", "--out", str(tmp_path)])
    folder = tmp_path / "kmeans"
    assert sub.load(folder / "model.zip").k == 4
    assert (folder / "projection-assignments.csv").read_text().count("\n") == 161
    steps = {figure.name.split("-")[0] for figure in folder.glob("*.svg")}
    assert steps == {"explore", "model", "stability", "projection"}


def test_the_sepsis_example_finds_four_groups_by_three_methods(capsys):
    sepsis = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "sepsis.py"))["main"]
    assert [solution.k for solution in sepsis(["--patients", "200"]).solutions] == [4, 4, 4]
    assert capsys.readouterr().out.count("new patients") == 3
