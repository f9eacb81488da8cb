from dataclasses import replace
from pathlib import Path

import pytest

import subphenotype as sub
from subphenotype.workflows.settings import Settings
from subphenotype.workflows.study_file import read_study, study_text


def test_settings_come_back_from_their_file(tmp_path):
    settings = Settings(
        data=tmp_path / "my cohort.xlsx",
        sheet=2,
        features=["a, b", 'c "d"'],
        missing_codes="-1,x=9",
        k="2:4",
        set="tails=None,5,scaling=none,tolerance=1e-7",
        names={2: "Größer, 1=1"},
        seed=2**63 - 1,
    )
    (tmp_path / "study.toml").write_text(study_text(settings, tmp_path), encoding="utf-8")
    assert read_study(tmp_path / "study.toml") == settings


def test_a_method_built_in_python_is_not_mistaken_for_a_named_one(tmp_path):
    settings = replace(Settings(data="a.csv"), method=sub.method("kmeans", starts=1))
    (tmp_path / "study.toml").write_text(study_text(settings, Path()))
    with pytest.raises(sub.InputError, match="built in Python"):
        read_study(tmp_path / "study.toml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("k = 3", "names no data"),
        ("data = 3", "data takes text"),
        ("data = cohort.csv", "not a study file"),
        ('data = "a"\nnull-draws = 99', 'Did you mean "null_draws"?'),
        ('data = "a"\nid = ["a", "b"]', "id takes text"),
        ('data = "a"\nfeatures = true', "features takes a list"),
        ('data = "a"\nrepeats = 2.5', "whole number"),
        ('data = "a"\nchecks = false', "checks"),
        ('data = "a"\nnames = {first = "A"}', "NUMBER=NAME"),
        ('data = "a"\nset = {starts = {low = 1}}', "--set takes"),
    ],
)
def test_a_slip_in_the_file_is_named(tmp_path, text, cause):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(sub.InputError, match=r"study\.toml") as caught:
        read_study(tmp_path / "study.toml")
    assert cause in str(caught.value)
