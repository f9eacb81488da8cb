import numpy as np
import pandas as pd
import pytest
from scipy import stats

import subphenotype as sub

LABELS = np.repeat([1, 2], 6)
FRAME = pd.DataFrame(
    {
        "bili": [1.5, 2.5, 3.5, 4.5, 5.5, np.nan, 11.5, 12.5, 13.5, 14.5, 15.5, 16.5],
        "<b>stage": list("aabbcc") + list("aaaaab"),
        "age": np.r_[40.5:52:2, 45.5:57:2],
    }
)


@pytest.fixture(scope="module")
def found():
    return sub.profile(FRAME, LABELS, summary="mean", others="age")


def test_the_table_has_everyone_the_differences_and_the_tests(found):
    table = found.manuscript(["Low", "High"]).set_index(["variable", "level"])
    # By hand: the 11 values sum to 101.5, and their SD is 5.75.
    bili = table.loc["bili", ""]
    assert bili["Overall (n = 12)":"missing"].tolist() == [
        "9.2 (5.7)",
        "3.5 (1.6)",
        "14.0 (1.9)",
        1,
    ]
    assert bili["smd"] == pytest.approx(10.5 / np.sqrt((2.5 + 3.5) / 2))
    assert table.loc["<b>stage", "Overall (n = 12)"].tolist() == [
        "7 (58.3%)",
        "3 (25.0%)",
        "2 (16.7%)",
    ]
    assert table["descriptive"].tolist() == [True] * 4 + [False]
    expected = stats.f_oneway(FRAME["age"][:6], FRAME["age"][6:]).pvalue
    assert table["p_value"]["age", ""] == pytest.approx(expected)
    assert "High (n = 6)" in table


def test_columns_with_a_role_are_the_others_unless_they_formed_the_clusters():
    cohort = sub.Table(FRAME, features="bili,*stage", adjust="age,bili")
    table = sub.profile(cohort, LABELS).manuscript()
    assert table["variable"][~table["descriptive"]].tolist() == ["age"]


def test_the_overall_column_does_not_give_a_hidden_cluster_away():
    labels = np.r_[LABELS[:-1], 3]
    other = FRAME.copy()
    other.iloc[-1] = [99.5, "c", 90.5]
    pd.testing.assert_frame_equal(*(sub.profile(f, labels).manuscript() for f in (FRAME, other)))


def test_the_page_has_the_tables_entries_as_text(found, tmp_path, open_page):
    found.write(tmp_path / "table.html")
    found.write(tmp_path / "table.csv")
    assert pd.read_csv(tmp_path / "table.csv").shape == found.manuscript().shape
    with open_page(tmp_path / "table.html") as page:
        rows = [row.split("\t") for row in page.locator("tr").all_inner_texts()]
    assert rows[2] == [
        *("bili", "9.2 (5.7)", "3.5 (1.6)", "14.0 (1.9)"),
        *("1", "6.06", "<0.001a†"),
    ]
    assert [row[0] for row in rows[3:8]] == ["<b>stage", "a", "b", "c", "Other variables"]
    assert "†" not in "".join(rows[8])
    assert "Entries are mean (SD) or n (%)." in rows[9][0]
    assert "aANOVA. bFisher." in rows[9][0]
    with pytest.raises(sub.InputError, match=r"\.csv or \.html"):
        found.write(tmp_path / "table.docx")
