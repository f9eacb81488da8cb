"""Categories coded otherwise than in training, and measurements in other or in two units."""

import numpy as np
import pandas as pd
import pytest

import subphenotype as sub
from subphenotype.cli.main import main
from subphenotype.core.errors import InputError
from subphenotype.data.schema import Column
from subphenotype.data.units.conversions import likely_conversions
from subphenotype.data.units.mixtures import other_unit


def clinic(seed, n=300):
    rng = np.random.default_rng(seed)
    ill = rng.random(n) < 0.4
    return pd.DataFrame(
        {
            "shock": 1 + (rng.random(n) < 0.1 + 0.8 * ill),
            "treated": 1 + (rng.random(n) < 0.9),
            "pain": rng.binomial(4, 0.25 + 0.5 * ill) + 1,
            "FiO2": (rng.binomial(4, 0.2 + 0.5 * ill) + 1) / 5,
            "ward": rng.choice(["medical", "surgical", "cardiac"], n),
            "PaO2": rng.lognormal(4.7 - 0.3 * ill, 0.25).round(),
            "HbA1c": rng.normal(6 + ill, 0.6).round(1),
            "Mg": rng.normal(2, 0.25, n).round(2),
        }
    )


@pytest.fixture(scope="module")
def model():
    return sub.method("famd-kmeans", k=2).fit(sub.Table(clinic(0), ordinal=["pain", "FiO2"]))


@pytest.mark.parametrize(
    ("column", "change", "remedy"),
    [
        ("shock", lambda v: v - 1, "+1"),
        ("treated", lambda v: v - 1, "+1"),  # only a tenth are unseen, and the rest inverted
        ("pain", lambda v: v + 1, "-1"),
        ("FiO2", lambda v: (v * 100).round(), "/100"),
        ("PaO2", lambda v: v / 7.5, "x7.5"),
        ("HbA1c", lambda v: (v - 2.15) * 10.929, "IFCC-to-NGSP"),
        ("Mg", lambda v: v / 2.43, "x2.43"),
    ],
)
def test_another_coding_or_unit_is_refused_with_a_remedy_that_works(model, column, change, remedy):
    right = clinic(1)
    wrong = right.assign(**{column: change(right[column])})
    for given in (wrong, sub.Table(wrong)):
        with pytest.raises(InputError) as refusal:
            model.assign(given)
        assert refusal.value.column == column
        assert f"--convert {column}={remedy}" in refusal.value.message.worded_for("command line")
        converted = model.assign(given, convert={column: remedy})
        np.testing.assert_array_equal(converted.labels, model.assign(right).labels)
    assert (model.assign(wrong, convert={column: "none"}).labels > 0).all()


def test_other_words_are_refused_with_both_codings_and_nothing_is_written(model, tmp_path, capsys):
    new = clinic(1).replace({"medical": "MICU", "surgical": "SICU"})
    with pytest.raises(InputError, match=r"MICU, SICU, cardiac; the model's are .*medical"):
        sub.validate(model, new)
    model.save(tmp_path / "model.zip")
    new.to_csv(tmp_path / "new.csv", index=False)
    files = [str(tmp_path / name) for name in ("model.zip", "new.csv", "out.csv")]
    assert main(["assign", *files[:2], "--out", files[2]]) != 0
    assert "--convert ward=none" in capsys.readouterr().err
    assert not (tmp_path / "out.csv").exists()


def test_a_glob_renumbers_the_categories_and_leaves_the_measurements(model):
    right = clinic(1)
    wrong = right.assign(pain=right["pain"] - 1)
    found = model.assign(wrong, convert="pa*=+1").table  # which also matches PaO2
    pd.testing.assert_frame_equal(found, model.assign(right).table)


def test_a_new_level_a_narrower_cohort_and_a_sicker_one_are_placed(model):
    new = clinic(1)
    for cohort in (
        new[:1].assign(ward="burns"),
        new.assign(ward=new["ward"].mask(new.index < 30, "burns")),
        new[(new["shock"] == 2) & (new["pain"] > 3)],
        new.assign(pain=new["pain"].replace({4: 6, 5: 7})),
    ):
        assert (model.assign(cohort).labels > 0).all()


@pytest.mark.parametrize(
    ("name", "advised"),
    [
        ("PaCO2", "x7.5"),
        ("meanPaO2", "x7.5"),
        ("pCO2_max", "x7.5"),
        ("SpO2", "x100"),
        ("Mg_1", "x2"),
    ],
)
def test_a_formula_is_known_however_it_is_capitalised(name, advised):
    assert advised in {each.text for each in likely_conversions(Column(name))}


def test_milligrams_are_not_magnesium():
    assert not likely_conversions(Column("dose_mg"))


def pressures(seed, n=40):
    frame = pd.MultiIndex.from_product([range(n), range(6)], names=["id", "t"]).to_frame(
        index=False
    )
    noise = np.random.default_rng(seed).normal(size=(2, len(frame)))
    return frame.assign(
        sbp=125 - 6 * frame["id"] % 12 * frame["t"] + 6 * noise[0], hr=80 + noise[1]
    )


def test_a_channel_that_the_limits_would_empty_is_refused_as_another_unit():
    cohort = sub.read_trajectories(pressures(0), id="id", time="t", window="0:6")
    model, right = sub.method("gbtm", k=2).fit(cohort), pressures(1)
    kpa = right.assign(sbp=right["sbp"] / 7.5)
    with pytest.raises(InputError, match=r"kPa.*sbp=x7\.5"):
        model.assign(kpa)
    expected = model.assign(right).labels
    np.testing.assert_array_equal(model.assign(kpa, convert="sbp=x7.5").labels, expected)
    with pytest.raises(InputError, match='"hr"'):
        model.assign(right.assign(hr=right["hr"] / 60))
    slips = right.assign(sbp=right["sbp"].mask(right["t"] == 0, 9999).mask(right["id"] < 15, 0))
    assert (model.assign(slips).labels[15:] > 0).all()


def one_population(n=300):
    rng = np.random.default_rng(2)
    return pd.DataFrame(
        {
            "temp": rng.normal(37, 0.6, n).round(1),
            "creatinine": rng.lognormal(0.1, 0.5, n).round(2),
            "crp": rng.lognormal(1, 0.3, n).round(1),
        }
    )


@pytest.mark.parametrize("rows", [8, 45, 150, 270])
@pytest.mark.parametrize(
    ("column", "change", "unit"),
    [("temp", lambda v: 1.8 * v + 32, "Fahrenheit"), ("creatinine", lambda v: 88.4 * v, "umol/L")],
)
def test_a_measurement_in_two_units_stops_a_study(column, change, unit, rows):
    frame = one_population()
    frame[column] = frame[column].mask(frame.index < rows, change)
    with pytest.raises(InputError, match=f"{min(rows, 300 - rows)} of 300 patients.*{unit}"):
        sub.Table(frame)
    assert column in sub.Table(frame, continuous=column).schema.names


def test_groups_that_patients_could_form_are_warned_of_and_a_long_tail_is_not():
    frame = one_population()
    assert not sub.Table(frame.assign(creatinine=frame["creatinine"] ** 3 + 0.3)).warnings
    frame["crp"] = frame["crp"].mask(frame.index < 60, 10 * frame["crp"])
    assert "mg/L and mg/dL" in sub.Table(frame).warnings[0]


def test_small_skewed_samples_are_not_taken_for_two_units():
    samples = np.random.default_rng(0).lognormal(0, 1.25, (200, 40))
    assert not any(other_unit(values, Column("glucose")) for values in samples)


def test_a_channel_in_two_units_stops_a_study():
    frame = pressures(0)
    frame["glucose"] = np.where(frame["id"] < 10, 18, 1) * frame["hr"] / 14
    with pytest.raises(InputError, match=r"10 of 40 patients.*mg/dL"):
        sub.read_trajectories(frame, id="id", time="t")
    assert len(sub.read_trajectories(frame, id="id", time="t", continuous="glucose")) == 40
