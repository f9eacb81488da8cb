import numpy as np
import pandas as pd
import pytest

import subphenotype as sub


def test_one_class_gives_pearsons_chi_square_among_those_who_answered_both():
    # 30, 10 / 10, 30 against 20 in each cell: 4 x 10^2 / 20. The gaps leave the margins even.
    pairs = [(0, 0), (0, 1), (1, 0), (1, 1), (0, np.nan), (1, np.nan)]
    frame = pd.DataFrame(np.repeat(pairs, [30, 10, 10, 30, 5, 5], axis=0), columns=["a", "b"])
    (row,) = sub.local_independence(sub.method("lca", k=1).fit(frame), frame).to_dict("records")
    assert row == pytest.approx(
        {"item_a": "a", "item_b": "b", "n": 80, "chi_square": 20, "df": 1, "residual": 20}
    )


@pytest.mark.reference
def test_residuals_agree_with_polcas_two_way_tables(data_folder):
    # sum((O - E)^2 / E), with E from poLCA.table(a ~ b, list(), poLCA(..., gss82, nclass=2))
    expected = {
        ("UNDERSTA", "COOPERAT"): (65.366, 2),
        ("ACCURACY", "UNDERSTA"): (1.030, 1),
        ("PURPOSE", "UNDERSTA"): (1.388, 2),
        ("ACCURACY", "COOPERAT"): (0.695, 2),
        ("PURPOSE", "COOPERAT"): (0.258, 4),
        ("PURPOSE", "ACCURACY"): (0.114, 2),
    }
    cohort = sub.read_table(data_folder / "polca" / "gss82.csv")
    table = sub.local_independence(sub.method("lca", k=2).fit(cohort), cohort)
    assert list(zip(table["item_a"], table["item_b"], strict=True)) == list(expected)
    assert table[["chi_square", "df"]].to_numpy() == pytest.approx(
        np.array(list(expected.values())), abs=0.01
    )


def test_a_repeated_question_stands_out_and_gaps_by_class_do_not():
    cohort = sub.datasets.latent_classes(n=2000, p=8, k=2, fidelity=0.9)
    frame, rng = cohort.frame.astype(float), np.random.default_rng(0)
    frame.loc[(cohort.labels == 1) & (rng.random(2000) < 0.7), "x3"] = np.nan
    frame["again"] = np.where(rng.random(2000) < 0.5, frame["x1"], cohort.labels % 2 * 1.0)
    exploration = sub.explore(sub.method("lca"), frame, k=2, repeats=0)
    table = sub.local_independence(exploration.best.model, frame)
    assert table.loc[0, ["item_a", "item_b"]].tolist() == ["x1", "again"]
    assert table["residual"][0] == exploration.table["residual_max"][1] > 20
    assert table.query("item_a == 'x3' or item_b == 'x3'")["residual"].max() < 3.84


def test_a_model_without_items_is_refused():
    frame = sub.datasets.with_subgroups(n=50).frame
    with pytest.raises(sub.InputError, match="Fit lca"):
        sub.local_independence(sub.method("gmm").fit(frame), frame)
