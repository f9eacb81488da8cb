"""What every method of a continuum must do, as those of clusters do."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import subphenotype as sub
from subphenotype.study.methods import CONTINUA

N = 150
FORMS = [(name, robust) for name in CONTINUA for robust in (False, True)]

pytestmark = pytest.mark.parametrize("form", FORMS, ids=str)


def cohort():
    """Two dimensions, every kind of column, and missing values."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(N, 2))[:, np.arange(10) % 2] * 1.5 + rng.normal(size=(N, 10))
    frame = pd.DataFrame(100 + 5 * signal[:, :5]).add_prefix("lab")
    frame["crp"] = np.exp(signal[:, 5] / 2)
    frame["visits"] = rng.poisson(np.exp(signal[:, 6] / 3))
    frame["smoker"] = np.where(signal[:, 7] > 0, "yes", "no")
    frame["grade"] = pd.cut(signal[:, 8], [-99, -1, 1, 99], labels=["mild", "fair", "severe"])
    frame["ward"] = np.array(["red", "green", "blue"])[np.digitize(signal[:, 9], [-1, 1])]
    return frame.mask(rng.random(frame.shape) < 0.05)


@cache
def fitted(form):
    method, frame = sub.method(form[0], robust=form[1]), cohort()
    return method, frame, method.fit(frame)


def placed(model, frame):
    return model.assign(frame).table.iloc[:, 1:].reset_index(drop=True)


def assert_same(left, right):
    assert_frame_equal(left, right.reset_index(drop=True), check_dtype=False, rtol=1e-6, atol=1e-6)


def test_shuffling_rows_and_columns_keeps_the_scores(form):
    method, frame, model = fitted(form)
    rng = np.random.default_rng(1)
    shuffled = method.fit(frame.iloc[rng.permutation(N), rng.permutation(frame.shape[1])])
    assert_same(placed(shuffled, frame), placed(model, frame))


def test_a_change_of_unit_keeps_the_scores(form):
    method, frame, model = fitted(form)
    other = frame.assign(lab0=frame["lab0"] * 88.4)
    scores = placed(method.fit(other), other).filter(like="score")
    assert_same(scores, placed(model, frame).filter(like="score"))


def test_a_patient_is_scored_alone_as_in_a_batch(form):
    _, frame, model = fitted(form)
    batch = placed(model, frame)
    assert np.isfinite(batch.filter(like="score")).all(axis=None)
    for row in (0, 1, 70, 145):
        assert_same(placed(model, frame.iloc[[row]]), batch.iloc[[row]])
    assert list(placed(model, frame[:0])) == list(batch)


def test_a_saved_model_holds_no_patient_and_scores_identically(form, tmp_path):
    _, frame, model = fitted(form)
    model.save(tmp_path / "model.zip")
    loaded = sub.load(tmp_path / "model.zip")
    assert loaded.method == model.method
    assert not loaded.rule.embeds_patients
    assert_frame_equal(placed(loaded, frame), placed(model, frame), check_exact=True)
    assert_frame_equal(sub.feature_curves(loaded), sub.feature_curves(model))


def test_inputs_are_not_changed(form):
    method, frame, _ = fitted(form)
    table = sub.Table(frame)
    values = table.values.copy()
    model = method.fit(table)
    model.assign(table), model.assign(frame, keep_columns=True)
    assert_frame_equal(frame, cohort())
    assert np.array_equal(table.values, values, equal_nan=True)


def test_one_seed_gives_one_result_for_any_number_of_workers(form):
    _, frame, model = fitted(form)
    one, two = (sub.score_stability(model, frame, repeats=2, jobs=n) for n in (1, 2))
    assert_frame_equal(one.runs, two.runs, check_exact=True)


def test_a_patient_without_a_score_has_a_reason_and_another_unit_is_refused(form):
    _, frame, model = fitted(form)
    table = placed(model, frame.mask((frame.index == 3)[:, None] & (frame.columns != "lab0")))
    assert np.flatnonzero(table["score_1"].isna()).tolist() == [3]
    assert table["reason"][3].startswith("too few values")
    with pytest.raises(sub.InputError, match="lab0"):
        model.assign(frame.assign(lab0=frame["lab0"] * 88.4))


def test_an_unseen_level_is_missing_and_fewer_values_widen_the_error(form):
    _, frame, model = fitted(form)
    unseen, blank = (placed(model, frame[:1].assign(grade=x)) for x in ("fatal", None))
    assert_same(unseen.drop(columns="note"), blank.drop(columns="note"))
    errors = [
        table.filter(like="_se").mean(axis=None) for table in (placed(model, frame[:1]), blank)
    ]
    assert errors[0] < errors[1]


def test_constant_empty_and_duplicated_columns_do_no_harm(form):
    method, frame, _ = fitted(form)
    copies = {"twin": frame["smoker"], "copy": frame["lab0"], "flat": frame["lab0"]}
    table = sub.Table(frame.assign(**copies, void=frame["lab0"]))
    values = table.values.copy()  # as in a subsample: reading leaves such columns out
    values[:, -2:] = 1, np.nan
    table = table.with_values(values)
    model = method.fit(table)
    assert np.isfinite(placed(model, table).filter(like="score")).all(axis=None)
    assert np.isfinite(list(model.metrics.values())).all()
