import numpy as np
import pandas as pd
import pytest

import subphenotype as sub
from subphenotype.data.schema import Column, Schema
from subphenotype.preprocessing.imputation.imputations import r_hat
from subphenotype.stats.rubin import pool


def imputed_values(values, m=1, seed=0):
    return [table.values for table in sub.impute(sub.Table.from_values(values), m, seed, jobs=1)]


@pytest.fixture(scope="module")
def whole():
    rng, n = np.random.default_rng(0), 400
    severity = rng.normal(size=n)
    noisy = severity[:, None] + 0.4 * rng.normal(size=(n, 6))
    return pd.DataFrame(
        {
            "age": 60 + 10 * noisy[:, 0],
            "crp": np.exp(noisy[:, 1]),
            "visits": rng.poisson(np.exp(2 + 0.5 * severity)),
            "septic": np.where(noisy[:, 2] > 0, "yes", "no"),
            "stage": pd.cut(noisy[:, 3], [-9, -1, 0, 1, 9], labels=["I", "II", "III", "IV"]),
            # The levels' alphabetical order is not that of severity.
            "ward": pd.cut(noisy[:, 4], [-9, -0.5, 0.5, 9], labels=[*"bac"]).astype(str),
        }
    )


@pytest.fixture(scope="module")
def frame(whole):
    gaps = np.random.default_rng(1).random(whole.shape) < 0.15
    gaps[:, 0] = False
    return whole.mask(gaps)


@pytest.fixture(scope="module")
def imputations(frame):
    return sub.impute(frame, m=5)


def test_only_gaps_change_and_only_to_values_that_the_column_takes(frame, imputations):
    table = sub.Table(frame)
    gaps = np.isnan(table.values)
    assert len(imputations) == len(list(imputations)) == 5
    assert imputations.cells.shape == (5, gaps.sum())
    for each in imputations:
        assert np.array_equal(each.values[~gaps], table.values[~gaps])
        assert np.array_equal(each.ids, table.ids)
        assert all(each.frame[name].isin(frame[name].dropna()).all() for name in frame)
    assert not np.array_equal(imputations[0].values, imputations[-1].values)
    assert np.array_equal(imputations[1:3][1].values, imputations[2].values)


def test_every_kind_of_column_is_predicted_from_the_others(whole, frame, imputations):
    drawn = pd.concat(each.frame for each in imputations)
    for name, least in {"septic": 0.72, "stage": 0.45, "ward": 0.58}.items():  # chance: .5 .3 .33
        rows = frame.index[frame[name].isna()]
        guessed = drawn.loc[rows, name].astype(str)
        assert (guessed == whole.loc[guessed.index, name].astype(str)).mean() > least


def test_one_seed_gives_one_result_for_any_number_of_workers(frame, imputations):
    assert np.array_equal(sub.impute(frame, m=7, jobs=1).cells[:5], imputations.cells)
    assert not np.array_equal(sub.impute(frame, m=5, seed=1).cells, imputations.cells)


def test_outcomes_play_no_part(frame, imputations):
    table = sub.Table(frame.assign(died=frame["crp"].gt(1).astype(int)), outcome="died")
    assert np.array_equal(sub.impute(table, m=5).cells, imputations.cells)


def test_a_covariate_predicts_without_becoming_a_feature():
    rng = np.random.default_rng(0)
    site = np.arange(200) % 2
    frame = pd.DataFrame({"x": 10 * site + rng.normal(size=200), "z": rng.normal(size=200)})
    frame.loc[:39, "x"] = np.nan
    first = sub.impute(sub.Table(frame.assign(site=site), site="site"), 1, covariates=["site"])[0]
    assert first.schema.names == ("x", "z")
    assert np.mean((first.values[:40, 0] > 5) == site[:40]) > 0.95


@pytest.mark.parametrize("discrete", [False, True])
def test_pooled_intervals_cover_a_mean_that_complete_cases_miss(discrete):
    """With a binary predictor all donors tie, and only the bootstrap keeps the draws proper."""
    covered = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        x = rng.choice([-1.0, 1.0], 200) if discrete else rng.normal(size=200)
        y = np.where(rng.random(200) < 0.4 + 0.2 * np.sign(x), np.nan, x + 2 * rng.normal(size=200))
        completed = imputed_values(np.c_[x, y], 4, seed)
        ys = np.array([each[:, 1] for each in completed])
        low, high = pool(ys.mean(axis=1), ys.var(axis=1, ddof=1) / 200, 199).interval()
        covered.append(low < 0 < high)
    assert 0.915 < np.mean(covered) < 0.98


def test_a_slope_is_not_flattened_where_few_donors_are_left():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    y = np.where((x > 0) & (x < 2), np.nan, x + 0.5 * rng.normal(size=2000))
    (filled,) = imputed_values(np.c_[x, y])
    near_edge = (x > 0.2) & (x < 0.8)  # plain matching gives them all the same five donors
    assert np.polyfit(x[near_edge], filled[near_edge, 1], 1)[0] == pytest.approx(1, abs=0.35)


def test_a_spike_at_zero_survives():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    dose = np.maximum(x + rng.normal(size=2000), 0)
    values = np.c_[x, np.where(np.arange(2000) < 800, np.nan, dose)]
    (filled,) = imputed_values(values)
    assert np.mean(filled[:800, 1] == 0) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("width", [80, 320])
def test_more_columns_than_rows_with_copies_and_constants(width):
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(60, 1)) + 0.5 * rng.normal(size=(60, width))
    whole[:, 1], whole[:, 2], whole[:, 3] = whole[:, 0], 7.0, (whole[:, 4] > 0) + (whole[:, 5] > 1)
    gaps = (rng.random(whole.shape) < 0.15) & (np.arange(width) < 20)
    columns = [Column(f"x{j}") for j in range(width)]
    columns[3] = Column("x3", sub.Kind.NOMINAL, ("a", "b", "c"))
    table = sub.Table.from_values(np.where(gaps, np.nan, whole), Schema(tuple(columns)))
    filled = sub.impute(table, m=1)[0].values
    assert (filled[:, 2] == 7).all()
    assert np.corrcoef(filled[:, 4:][gaps[:, 4:]], whole[:, 4:][gaps[:, 4:]])[0, 1] > 0.55


def test_near_copies_that_are_missing_together_still_follow_the_other_columns():
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(500, 1)) + [0.3, 0.001, 0.001] * rng.normal(size=(500, 3))
    values = whole.copy()
    values[:100, 1:] = np.nan
    (filled,) = imputed_values(values)
    assert np.corrcoef(filled[:100, 1], whole[:100, 1])[0, 1] > 0.85


def test_what_is_too_empty_is_named_and_left_out(frame):
    sparse = frame.assign(rare=np.where(frame.index < 8, frame.index / 7, np.nan))
    sparse.loc[20] = np.nan
    sparse["id"] = [f"P{n}" for n in sparse.index]
    found = sub.impute(sub.Table(sparse, id="id", features=[*frame, "rare"]), m=2)
    assert found.left_out["rare"] == "too empty to impute (8 of 400 observed)"
    assert '"rare"' in found.headline()
    left = found.patients_left_out.set_index("id")["reason"]
    assert left["P20"] == "too empty to impute: 0 of 6 features observed"
    assert {*found[0].ids} == {*sparse["id"]} - {*left.index}
    assert not np.isnan(found[0].values).any()


def test_a_complete_cohort_is_its_own_imputation(whole):
    found = sub.impute(whole, m=3)
    assert "no missing values" in repr(found)
    assert np.array_equal(found[2].values, sub.Table(whole).values)
    assert not found.plot()


def test_r_hat_tells_chains_that_mix_from_chains_that_stay_apart():
    courses = np.random.default_rng(0).normal(size=(20, 10, 2, 2))
    courses[:, :, 1, 0] += 2 * (np.arange(20) % 2)[:, None]  # adds a variance of 1
    assert r_hat(courses) == pytest.approx([1, 2**0.5], abs=0.1)


def test_diagnostics_leave_out_a_column_whose_few_gaps_would_show(frame):
    few = frame.assign(age=frame["age"].mask(frame.index == 0))
    found = sub.impute(few, m=3)
    tables = found.tables()
    assert "age" in {*tables["imputation"]["variable"]}
    for name in ("imputation_values", "imputation_chains"):
        assert {*tables[name]["variable"]} == {*frame} - {"age"}
    crp = np.isnan(found.incomplete.values[:, 1])
    last = found.chains.query("variable == 'crp' and chain == 2")["mean"].iloc[-1]
    assert last == pytest.approx(found[1].values[crp, 1].mean())
    assert set(found.plot()) == {"imputed_values", "imputed_levels", "imputation_chains"}
