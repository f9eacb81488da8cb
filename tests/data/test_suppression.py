"""What is withheld is audited as a reader would: by the bounds that the totals put on each cell."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import subphenotype as sub
from subphenotype.core.privacy import RARE, with_min_cell
from subphenotype.core.suppression import coarsened, suppressed, suppressed_in_table
from subphenotype.data.rare_levels import with_rare_levels_pooled


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([35, 24, 1], [0, 1, 1]),
        ([35, 24, 0], [0, 0, 0]),
        ([35, 24, 3, 3], [0, 0, 1, 1]),
        ([35, 24, 1, 1], [0, 1, 1, 1]),  # together they are a small count
        ([35, 24, 4, 4], [0, 1, 1, 1]),  # two counts under 5 that make 8
        ([35, 5, 1], [1, 1, 1]),  # one under 5 and one not, that make 6
    ],
)
def test_a_total_gives_no_small_count_away(counts, expected):
    assert suppressed(counts, [np.arange(len(counts))]).tolist() == expected


@pytest.mark.parametrize("seed", range(20))
def test_the_margins_of_a_table_fix_no_small_count(seed):
    counts = np.random.default_rng(seed).integers(1, 30, (4, 3))
    hidden = suppressed_in_table(counts).ravel()
    margins = np.vstack([np.kron(np.eye(4), np.ones(3)), np.kron(np.ones(4), np.eye(3))])
    known = [(1, None) if h else (n, n) for n, h in zip(counts.ravel(), hidden, strict=True)]
    for cell in np.eye(12)[counts.ravel() < 5]:
        low, high = (
            linprog(sign * cell, A_eq=margins, b_eq=margins @ counts.ravel(), bounds=known).fun
            for sign in (1, -1)
        )
        assert -high - low >= 1


def test_a_rounded_share_fits_every_nearby_number_of_patients():
    share = coarsened(9 / 24, 24)
    assert all((coarsened(np.arange(n + 1) / n, 24) == share).any() for n in range(21, 29))


@pytest.fixture
def frame():
    dx = ["sepsis"] * 20 + ["trauma"] * 12 + ["stroke"] * 6 + ["Gaucher", "HIV"]
    remark, smoker = ["fine"] * 39 + ["in custody"], ["no"] * 39 + ["yes"]
    return pd.DataFrame({"dx": dx, "remark": remark, "smoker": smoker, "crp": np.arange(40) / 7})


def test_rare_levels_are_pooled_but_yes_and_no_keep_their_words(frame):
    pooled = with_rare_levels_pooled(sub.Table(frame))
    assert [column.levels for column in pooled.schema] == [
        ("sepsis", "stroke", "trauma", RARE), ("fine", RARE), ("no", "yes"), ()
    ]  # fmt: skip
    assert pooled.frame["dx"].tolist() == [*frame["dx"][:38], RARE, RARE]
    with with_min_cell(7):
        pooled = with_rare_levels_pooled(sub.Table(frame))
    assert pooled.frame["dx"].value_counts().to_dict() == {"sepsis": 20, "trauma": 12, RARE: 8}


def test_a_new_patient_with_a_rare_or_new_level_joins_the_pool(frame):
    pooled = with_rare_levels_pooled(sub.Table(frame))
    new = frame[:4].assign(dx=["HIV", "Fabry", "sepsis", None])
    read = sub.Table.conform(new, pooled.schema)
    np.testing.assert_array_equal(read.values[:, 0], [3, 3, 0, np.nan])
    assert ['"Fabry" read as rare' in remark for remark in read.remarks] == [0, 1, 0, 0]
