from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

import subphenotype as sub
from subphenotype.io.locations import path_from
from subphenotype.study.config.settings import Settings
from subphenotype.study.config.study_file import read_study, study_text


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
    (tmp_path / "study.toml").write_text(
        study_text(settings, partial(path_from, tmp_path)), encoding="utf-8"
    )
    assert read_study(tmp_path / "study.toml") == settings


def test_a_method_built_in_python_is_not_mistaken_for_a_named_one(tmp_path):
    settings = replace(Settings(data="a.csv"), method=sub.method("kmeans", starts=1))
    (tmp_path / "study.toml").write_text(study_text(settings, partial(path_from, Path())))
    with pytest.raises(sub.InputError, match="built in Python"):
        read_study(tmp_path / "study.toml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("k = 3", "names no data"),
        ("data = 3", "`data` takes text"),
        ("data = cohort.csv", "not a study file"),
        ('data = "a"\nnull-draws = 99', 'Did you mean "null_draws"?'),
        ('data = "a"\nid = ["a", "b"]', "`id` takes text"),
        ('data = "a"\nfeatures = true', "`features` takes a list"),
        ('data = "a"\nrepeats = 2.5', "whole number"),
        ('data = "a"\nchecks = false', "checks"),
        ('data = "a"\nnames = {first = "A"}', "NUMBER=NAME"),
        ('data = "a"\nset = {starts = {low = 1}}', "`set` takes"),
    ],
)
def test_a_slip_in_the_file_is_named(tmp_path, text, cause):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(sub.InputError, match=r"study\.toml") as caught:
        read_study(tmp_path / "study.toml")
    assert cause in str(caught.value)


WHOLE = """data = "a.csv"
[columns]
id = "patient"
survival = ["time:status"]
weights = { age = 2 }
[methods]
k = "2:4"
set = { starts = [5, 10] }
names = { 1 = "Hot" }
[[validation]]
data = "b.csv"
where = { year = 2021 }
[trial.drug]
data = "c.xlsx"
sheet = 2
treatment = "arm"
outcome = "response"
"""
KEYS = st.sampled_from([*(field.name for field in fields(Settings)), "name", "where_file", "x"])
TEXTS = st.sampled_from(["", "none", "a.csv", "~nobody/a", "\0", "1:", "a=b", "x" * 5000])
VALUES = st.recursive(
    TEXTS | st.text(max_size=4) | st.integers() | st.floats() | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "study.toml"


def is_refused_or_survives_saving(file):
    try:
        settings = read_study(file)
    except sub.InputError as error:
        return "study.toml" in str(error)
    path_of = partial(path_from, file.parent)
    file.write_text(text := study_text(settings, path_of), encoding="utf-8")
    return study_text(read_study(file), path_of) == text


def test_tables_group_keys_and_give_cohorts(file):
    file.write_text(WHOLE)
    settings = read_study(file)
    assert (settings.id, settings.k) == ("patient", (2, 3, 4))
    external, trial = settings.cohorts["validation/b"], settings.cohorts["trial/drug"]
    assert (external.data, external.where) == (str(file.parent / "b.csv"), ("year=2021",))
    assert (external.survival, trial.survival, trial.sheet) == (("time:status",), (), "2")


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.integers(0, len(WHOLE)), st.integers(0, 30), st.binary(max_size=3))
def test_damaged_text_gives_only_a_clear_error(file, start, length, patch):
    file.write_bytes(WHOLE[:start].encode() + patch + WHOLE[start + length :].encode())
    assert is_refused_or_survives_saving(file)


@settings(max_examples=600, deadline=None, derandomize=True)
@given(st.booleans(), KEYS, VALUES)
def test_any_value_under_any_key_gives_only_a_clear_error(file, in_cohort, key, value):
    keys = {"data": "a.csv", "validation": {"b": {"data": "b.csv"}}}
    (keys["validation"]["b"] if in_cohort else keys)[key] = value
    file.write_text(tomli_w.dumps(keys), encoding="utf-8")
    assert is_refused_or_survives_saving(file)
