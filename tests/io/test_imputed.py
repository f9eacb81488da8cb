import numpy as np
import pandas as pd
import pytest

import subphenotype as sub


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.normal(60, 9, 30), "bili": rng.random(30)})
    frame = frame.assign(sex=["f", "m"] * 15, id=[f"{n:03}" for n in range(30)])
    frame.loc[[3, 7], "bili"], frame.loc[5, "sex"] = np.nan, None
    return frame


@pytest.fixture
def copies(frame):
    return [frame.fillna({"bili": b, "sex": s}) for b, s in [(0.25, "f"), (0.75, "m")]]


CELLS = [[0.25, 0.25, 0], [0.75, 0.75, 1]]


@pytest.mark.parametrize("number", [".imp", "Imputation_", "_mi_m", "_Imputation_"])
def test_a_stacked_file_is_matched_by_id_in_any_order(frame, copies, number, tmp_path):
    long = pd.concat([frame, *copies], keys=range(3), names=[number]).reset_index(0)
    long.sample(frac=1, random_state=0).to_csv(tmp_path / "long.csv", index=False)
    found = sub.read_imputations(sub.Table(frame, id="id"), tmp_path / "long.csv")
    assert found.cells.tolist() == CELLS
    assert found[1].frame["sex"][5] == "m"


def test_without_ids_patients_are_matched_by_position_or_row_number(frame, copies):
    table = sub.Table(frame, exclude="id")
    assert sub.read_imputations(table, copies).cells.tolist() == CELLS
    # Stata's mlong style repeats only the incomplete rows.
    parts = [frame, *(copy.loc[[3, 5, 7]] for copy in copies)]
    long = pd.concat(parts, keys=range(3), names=["_mi_m", "_mi_id"]).reset_index()
    assert sub.read_imputations(table, long).cells.tolist() == CELLS


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.assign(age=f["age"] + (f.index == 9)), '"age" differs .* row 10'),
        (lambda f: f.assign(bili=f["bili"].mask(f.index == 7)), '"bili" still has a gap.* row 8'),
        (lambda f: f.assign(sex=f["sex"].mask(f.index == 5, "x")), "none of its levels"),
        (lambda f: f.drop(index=3), "lacks patients who have gaps: 003"),
        (lambda f: f.drop(columns="bili"), 'lacks "bili"'),
        (lambda f: pd.concat([f, f[:1]]), "repeated or not in the cohort .row 31"),
        (lambda f: f.drop(columns="id")[1:], "has 29 rows and the cohort 30"),
    ],
)
def test_an_imputation_that_does_not_complete_the_cohort_is_refused(frame, copies, spoil, message):
    with pytest.raises(sub.InputError, match=f"Imputation 2.*{message}"):
        sub.read_imputations(sub.Table(frame, id="id"), [copies[0], spoil(copies[1])])


def test_other_patients_are_passed_over_only_for_a_subset(frame, copies):
    part = sub.Table(frame[:20], id="id")
    assert sub.read_imputations(part, copies, subset=True).cells.tolist() == CELLS
    with pytest.raises(sub.InputError, match="not in the cohort"):
        sub.read_imputations(part, copies)


def test_a_frame_that_is_not_stacked_is_refused(frame, copies):
    with pytest.raises(sub.InputError, match="no column that numbers the imputations"):
        sub.read_imputations(sub.Table(frame, id="id"), copies[0])
