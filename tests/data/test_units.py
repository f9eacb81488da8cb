"""A model never places, with confidence, data unlike what it was trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import subphenotype as sub
from subphenotype.core.errors import InputError
from subphenotype.data.units.cohorts import RowSample


def ward(seed, n=300):
    """Two groups, in mg/dL, Celsius and percent."""
    rng = np.random.default_rng(seed)
    ill = rng.random(n) < 0.3
    return pd.DataFrame(
        {
            "id": np.arange(n),
            "age": rng.normal(60, 10, n).round(),
            "creatinine": rng.lognormal(1.1 * ill, 0.25).round(2),
            "temp": rng.normal(36.8 + 1.6 * ill, 0.35).round(1),
            "marker": (100 * rng.beta(8 + 20 * ill, 10)).round(1),
        }
    )


def fitted(frame):
    return sub.method("kmeans", k=2).fit(sub.Table(frame, id="id"))


@pytest.fixture(scope="module")
def model():
    return fitted(ward(0))


OTHER_UNITS = [
    ("creatinine", lambda v: v * 88.4, "umol/L", "/88.4"),
    ("temp", lambda v: v * 1.8 + 32, "Fahrenheit", "F-to-C"),
    ("marker", lambda v: v / 100, "percentages and fractions", "x100"),
    ("age", lambda v: v * 12, "months", "/12"),
]


@pytest.mark.parametrize(("column", "change", "unit", "remedy"), OTHER_UNITS)
def test_a_cohort_in_another_unit_is_refused_with_a_remedy_that_works(
    model, column, change, unit, remedy
):
    right = ward(1)
    wrong = right.assign(**{column: change(right[column])})
    for given in (wrong, sub.Table(wrong, id="id")):
        advised = "xFACTOR" if column == "marker" else remedy  # whose name tells no unit
        with pytest.raises(InputError, match=f'"{column}".*{unit}.*convert="{column}={advised}"'):
            model.assign(given)
        converted = model.assign(given, convert={column: remedy})
        np.testing.assert_array_equal(converted.labels, model.assign(right).labels)
    assert (model.assign(wrong, convert=f"{column}=none").labels > 0).all()


@pytest.mark.parametrize(("column", "change"), [case[:2] for case in OTHER_UNITS])
def test_a_few_rows_in_another_unit_get_no_cluster_alone_or_among_others(model, column, change):
    right = ward(1)
    mixed = right.assign(**{column: right[column].mask(right.index < 30, change)})
    table = model.assign(mixed).table
    assert table["cluster"][:30].isna().all()
    assert table["reason"][:30].str.contains(f"unlike any training patient: {column}").all()
    pd.testing.assert_frame_equal(table[30:], model.assign(right).table[30:], check_dtype=False)
    for size in (1, 3):
        assert (
            model.assign(mixed[:size]).table["reason"].tolist() == table["reason"][:size].tolist()
        )


def test_a_model_in_the_larger_numbers_refuses_the_smaller():
    training, new = ward(0), ward(1)
    model = fitted(training.assign(creatinine=88.4 * training["creatinine"]))
    with pytest.raises(InputError, match=r"in mg/dL.*creatinine=x88\.4"):
        model.assign(new)
    assert model.assign(new[:1]).labels.tolist() == [-1]


def test_99_is_blamed_only_where_it_stands_apart(model):
    new = ward(1)
    fahrenheit = new.assign(temp=(1.8 * new["temp"] + 32).mask(new.index == 0, 99))
    with pytest.raises(InputError, match="Fahrenheit") as refusal:
        model.assign(fahrenheit)
    assert "codes for missing" not in str(refusal.value)
    assert model.assign(fahrenheit[:3]).labels.tolist() == [-1] * 3
    with pytest.raises(InputError, match="codes for missing: 99"):
        model.assign(new.assign(temp=new["temp"].mask(new.index == 0, 99)))
    with pytest.raises(InputError, match="codes for missing: 999"):
        model.assign(fahrenheit.replace(99.0, 999.0), convert="temp=F-to-C")


def test_an_older_or_sicker_cohort_is_placed(model):
    new = ward(1, n=2000)
    for cohort in (
        new.assign(age=new["age"] + 25),
        new.assign(creatinine=new["creatinine"] * 1.5, temp=new["temp"] + 1),
        *(new.nlargest(200, name) for name in ("age", "creatinine", "temp", "marker")),
        new.nsmallest(200, "marker"),
    ):
        assert (model.assign(cohort).labels > 0).all()


@pytest.mark.parametrize("shift", [2, 4])
def test_a_shift_in_standard_scores_is_not_taken_for_a_factor(shift):
    training, new = (ward(seed).assign(age=lambda f: (f["age"] - 59.5) / 10) for seed in (0, 1))
    assert (fitted(training).assign(new.assign(age=new["age"] + shift)).labels > 0).all()


def test_every_training_patient_is_placed_and_no_extreme_value_is_kept():
    training = ward(0)
    training.loc[0, "creatinine"], training.loc[1, "marker"] = 41.37, 0.123
    model = fitted(training)
    np.testing.assert_array_equal(model.assign(training).labels, model.labels)
    for column in (c for c in model.schema if c.name in ("creatinine", "marker")):
        ends = training[column.name].agg(["min", "max"])
        assert not np.isin([*column.usual, column.floor], ends).any()


def test_a_model_saved_without_usual_values_is_protected_by_its_training_summary(tmp_path):
    training, new = ward(0), ward(1)
    model = fitted(training.assign(creatinine=88.4 * training["creatinine"]))
    columns = tuple(replace(column, usual=(), floor=0.0) for column in model.schema)
    replace(model, schema=replace(model.schema, columns=columns)).save(tmp_path / "m.zip")
    loaded = sub.load(tmp_path / "m.zip")
    with pytest.raises(InputError, match=r"creatinine=x88\.4"):
        loaded.assign(new)
    expected = model.assign(new, convert="creatinine=x88.4").labels
    np.testing.assert_array_equal(loaded.assign(new, convert="creatinine=x88.4").labels, expected)


@pytest.mark.parametrize("convert", ["temp", "temp=/0", "temp=K", "tmep=x2", "temp=x2,temp=x3"])
def test_a_conversion_that_cannot_be_read_is_refused(model, convert):
    with pytest.raises(InputError, match="`convert`"):
        model.assign(ward(1), convert=convert)


def test_a_sample_of_parts_is_evenly_spaced():
    sample, rows = RowSample(columns=100_000), np.arange(1000.0)[:, None]
    sample.values = rows[:0]
    for part in np.array_split(rows, 7):
        sample.add(part)
    np.testing.assert_array_equal(sample.values, rows[::8])


def records(seed, times=range(8), n=60):
    rng = np.random.default_rng(seed)
    frame = pd.MultiIndex.from_product([range(n), times], names=["id", "t"]).to_frame(index=False)
    rise = frame["id"] % 2 * np.minimum(frame["t"], 8)
    return frame.assign(lactate=rng.normal(2, 0.2, len(frame)) + rise / 2)


@pytest.fixture(scope="module")
def curves():
    cohort = sub.read_trajectories(records(0), id="id", time="t", window="0:8")
    return sub.method("gbtm", k=2).fit(cohort)


@pytest.mark.parametrize(("factor", "remedy"), [(60, "/60"), (1 / 24, "x24")])
def test_times_in_another_unit_are_refused(curves, factor, remedy):
    right = records(1)
    wrong = right.assign(t=right["t"] * factor)
    for given in (wrong, wrong[:8], sub.read_trajectories(wrong, id="id", time="t", window="0:8")):
        with pytest.raises(InputError, match=f"hours.*convert=.t={remedy}"):
            curves.assign(given)
    expected = curves.assign(right).labels
    np.testing.assert_array_equal(curves.assign(wrong, convert=f"t={remedy}").labels, expected)
    assert (curves.assign(wrong, convert="t=none").labels > 0).all()
    mixed = curves.assign(pd.concat([wrong[:16], right[16:]]))
    assert mixed.labels.tolist() == [-1, -1, *expected[2:]]
    assert "another unit" in mixed.table["reason"][0]


def test_a_channel_in_another_unit_is_refused(curves):
    new = records(1)
    with pytest.raises(InputError, match=r"lactate=/9\.01"):
        curves.assign(new.assign(lactate=9.01 * new["lactate"]))


@pytest.mark.parametrize("times", [np.arange(0, 8, 1 / 12), range(100), range(2), range(0, 8, 4)])
def test_denser_longer_shorter_and_sparser_records_are_placed(curves, times):
    assert (curves.assign(records(1, times)).labels > 0).all()


def visits_of(baseline, times):
    later = (ward(seed, len(baseline)).assign(t=t) for seed, t in enumerate(times, 5))
    return pd.concat(later, ignore_index=True)


def test_visits_in_another_unit_are_refused_and_one_wild_visit_is_unassigned(model):
    baseline = ward(0)
    right = visits_of(baseline, [1, 2])
    wrong = right.assign(creatinine=88.4 * right["creatinine"])
    with pytest.raises(InputError, match=r"convert=.creatinine=/88\.4"):
        sub.follow_up(model, wrong, "t", baseline)
    converted = sub.follow_up(model, wrong, "t", baseline, convert="creatinine=/88.4")
    assert converted.headline() == sub.follow_up(model, right, "t", baseline).headline()
    uses = sub.follow_up(model, pd.concat([wrong[:1], right[1:]]), "t", baseline).visits["use"]
    assert (uses == "unlike any training patient").tolist() == [True] + [False] * 599


def test_visits_in_weeks_that_go_on_after_events_in_days_are_refused(model):
    baseline = ward(0)
    event = baseline["id"] % 50 == 0
    baseline = baseline.assign(end=np.where(event, 70, 84), relapse=event.astype(int))
    with pytest.raises(InputError, match="`visit_scale`"):
        sub.follow_up(model, visits_of(baseline, [4, 8, 12]), "t", baseline, survival="end:relapse")


def test_clusters_that_nobody_lies_near_do_not_replicate():
    frame = sub.datasets.with_subgroups(n=300, p=4, k=2, separation=8).frame
    frame["level"] = np.random.default_rng(0).normal(size=300)
    model = sub.method("kmeans", k=2).fit(frame[:150])
    moved = frame[150:].assign(level=frame["level"][150:] + 7)
    found = sub.validate(model, moved, null_draws=39, jobs=1)
    assert found.replication["found_again"].all()
    assert not found.replication["replicates"].any()
    assert "only 0% of these patients lie near" in found.headline()
