import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.spatial.distance import cdist

import subphenotype as sub
from subphenotype.io.matrix_file import read_new_rows

POINTS = np.random.default_rng(0).normal(size=(6, 3))
SQUARE = cdist(POINTS, POINTS)
IDS = {
    "words": list("fedcba"),
    "numbers": ["007", "7", "12", "3", "40", "5"],
    "run": list("012345"),
}
layouts = pytest.mark.parametrize(
    "layout",
    [
        {},
        {"index_label": "patient"},
        {"index_label": False},  # as R's write.table
        {"index": False},
        {"header": False},
        {"header": False, "index": False},
        {"sep": ";", "decimal": ","},
        {"sep": " ", "header": False, "index": False},
    ],
    ids=str,
)


@layouts
@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize(
    "values", [SQUARE, np.round(20 * SQUARE).astype(int)], ids=["real", "whole"]
)
def test_ids_are_told_from_numbers(values, ids, layout, tmp_path):
    pd.DataFrame(values, IDS[ids], IDS[ids]).to_csv(tmp_path / "d.csv", **layout)
    pairs = sub.read_matrix(tmp_path / "d.csv")
    assert pairs.square == pytest.approx(values)
    named = layout.get("header", True) or layout.get("index", True)
    assert pairs.ids.tolist() == (IDS[ids] if named else [1, 2, 3, 4, 5, 6])


@layouts
@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("count", [1, 4])
def test_new_patients_rows_are_read_in_every_layout(count, ids, layout, tmp_path):
    frame = pd.DataFrame(SQUARE, IDS[ids], IDS[ids])
    model = sub.Hierarchical().fit(sub.Pairwise(frame))
    frame[:count].to_csv(tmp_path / "new.csv", **layout)
    new = read_new_rows(tmp_path / "new.csv", model.matrix)
    assert new.matrix == pytest.approx(SQUARE[:count])
    assert model.assign(new).labels.tolist() == model.labels[:count].tolist()


def test_new_rows_with_reordered_or_absent_columns_are_refused():
    frame = pd.DataFrame(SQUARE, IDS["words"], IDS["words"])
    model = sub.PAM().fit(sub.Pairwise(frame))
    with pytest.raises(sub.InputError, match="not named as the training patients"):
        model.assign(frame.iloc[:, ::-1])
    with pytest.raises(sub.InputError, match="6 training patients"):
        model.assign(SQUARE[:, 1:])


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("9.5", r'Row 2, column 4 \("e" with "c"\) differs from its mirror image: 9.5'),
        ("inf", "row 2, column 4 .* is inf"),
        ("-2", "row 2, column 4 .* is -2"),
        ("", 'Row 2, column 4 of the matrix is ""'),
        ("far", 'Row 2, column 4 of the matrix is "far"'),
    ],
)
def test_the_offending_cell_is_named(cell, message, tmp_path):
    frame = pd.DataFrame(SQUARE, IDS["words"], IDS["words"]).astype(str)
    frame.iloc[1, 3] = cell
    frame.to_csv(tmp_path / "d.csv")
    with pytest.raises(sub.InputError, match=f"d.csv: .*{message}"):
        sub.read_matrix(tmp_path / "d.csv")


@pytest.mark.parametrize("cut", [np.s_[1:], np.s_[:-1], np.s_[:, 1:], np.s_[:, :-1]])
@pytest.mark.parametrize("named", [False, True])
def test_a_matrix_that_lacks_a_row_or_column_is_not_square(named, cut, tmp_path):
    frame = pd.DataFrame(SQUARE, IDS["words"], IDS["words"]).iloc[cut]
    frame.to_csv(tmp_path / "d.csv", header=named, index=named)
    with pytest.raises(sub.InputError, match="must be square"):
        sub.read_matrix(tmp_path / "d.csv")


@pytest.mark.parametrize("diagonal", [0, 1])
def test_similarities_keep_their_values_and_no_two_patients_merge(diagonal):
    given = np.where(np.eye(6), diagonal, np.corrcoef(POINTS))
    pairs, others = sub.Pairwise(given, "similarity"), ~np.eye(6, dtype=bool)
    assert (pairs.ceiling - pairs.square)[others] == pytest.approx(given[others])
    assert pairs.condensed.min() > 0


def test_arrays_are_never_read_the_wrong_way_round(tmp_path):
    file = tmp_path / "study.mat"
    savemat(file, {"X": POINTS.T, "labels": np.arange(6)})
    with pytest.raises(sub.InputError, match="seem to be its columns"):
        sub.read_table(file)
    assert sub.read_table(file, transpose=True).values.tolist() == POINTS.tolist()
    savemat(file, {"X": POINTS, "D": SQUARE})
    with pytest.raises(sub.InputError, match=r'"X" \(6 x 3\), "D" \(6 x 6\). Choose one'):
        sub.read_table(file)
    with pytest.raises(sub.InputError, match='matrix="distance"'):
        sub.read_table(file, "D")
    assert sub.read_table(file, "X").values.tolist() == POINTS.tolist()
    assert sub.read_matrix(file, sheet="D").square.tolist() == SQUARE.tolist()


def test_unusable_arrays_get_a_clear_error(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([[{}]]))
    np.save(tmp_path / "cube.npy", np.zeros((2, 3, 4)))
    np.save(tmp_path / "complex.npy", POINTS * 1j)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cube.npy").read_bytes()[:-9])
    (tmp_path / "text.mat").write_text("a,b\n1,2\n")
    for file in tmp_path.iterdir():
        with pytest.raises(sub.InputError, match=file.name):
            sub.read_table(file)


def test_a_matrix_is_read_in_a_named_encoding(tmp_path):
    (tmp_path / "m.csv").write_text("id,Süd,b,c\nSüd,0,1,2\nb,1,0,3\nc,2,3,0\n", "cp1252")
    assert list(sub.read_matrix(tmp_path / "m.csv", encoding="cp1252").ids) == ["Süd", "b", "c"]
