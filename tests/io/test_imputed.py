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
        (lambda f: f.assign(bili=f["bili"].mask(f.index == 7)), '"bili" is still missing.* row 8'),
        (lambda f: f.assign(sex=f["sex"].mask(f.index == 5, "x")), "none of its levels"),
        (lambda f: f.drop(index=3), "lacks patients who have missing values: 003"),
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


@pytest.mark.parametrize("names", [np.arange(30) * 7 % 30 + 1, np.arange(900, 600, -10)])
def test_rs_row_names_are_matched_by_first_appearance(frame, copies, names):
    named = [copy.assign(**{".imp": m, ".id": names}) for m, copy in enumerate(copies, 1)]
    table = sub.Table(frame, exclude="id")
    assert sub.read_imputations(table, pd.concat(named)).cells.tolist() == CELLS


def test_row_numbers_are_matched_however_the_file_is_sorted(frame, copies):
    long = pd.concat(copies, keys=[1, 2], names=[".imp", ".id"]).reset_index()
    table = sub.Table(frame, exclude="id")
    assert sub.read_imputations(table, long.sort_values("age")).cells.tolist() == CELLS


ITEMS = pd.DataFrame(
    {
        "nyha": [np.nan, *[1, 2, 3, 4] * 9],
        "diabetes": [np.nan, *[1, 2] * 18],
        "admissions": [np.nan, *[0, 0, 1, 2, 3, 4, 5, 7, 12] * 4],
        **{name: np.arange(37) % 11 * 1.5 for name in ("a", "b", "c", "d")},
    }
)
WORDED = pd.DataFrame({"Variable": ["diabetes"], "Codes": ["1=Yes; 2=No"]})


@pytest.mark.parametrize(("codebook", "answers"), [(None, ["1", "2"]), (WORDED, ["Yes", "No"])])
def test_unrounded_items_and_counts_take_the_nearest_possible_value(codebook, answers):
    draws = [(2.6, 1.4, -3.7), (-0.8, 2.3, 2.6), (4.7, 1.51, -1)]
    given = [ITEMS.fillna(dict(zip(ITEMS.columns[:3], draw, strict=True))) for draw in draws]
    found = sub.read_imputations(sub.Table(ITEMS, codebook=codebook), given)
    assert found.cells[:, [0, 2]].tolist() == [[2, 0], [0, 3], [3, 0]]
    levels = found.cohort.schema.columns[1].levels
    assert [levels[int(at)] for at in found.cells[:, 1]] == [answers[0], answers[1], answers[1]]


@pytest.mark.parametrize(("roles", "draw"), [({"categorical": "nyha"}, 2.6), ({}, 99)])
def test_a_category_with_no_order_or_a_code_is_not_rounded(roles, draw):
    given = [ITEMS.fillna({"nyha": draw}).fillna(1)] * 2
    with pytest.raises(sub.InputError, match=r'"nyha".*Impute it again as a category'):
        sub.read_imputations(sub.Table(ITEMS, **roles), given)
