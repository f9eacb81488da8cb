"""Tests of whether variables differ between groups, one row per variable.

Effect sizes share a scale from 0 to 1, on which eta and Cramer's V coincide for a binary
variable. Where fewer than two groups have values, or the variable is constant, there is no test.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from subphenotype.clinical.fisher import fisher_test
from subphenotype.clinical.moments import Moments, ratio
from subphenotype.core.arrays import FloatArray, IntArray

# Cochran (1954): chi-square needs every expected count to reach 1, and 80% of them to reach 5.
LEAST_EXPECTED, AMPLE_EXPECTED, AMPLE_SHARE = 1, 5, 0.8

# Table cells that Fisher's tests may visit: each one, and all of them together.
_EFFORT_EACH, _EFFORT_IN_ALL = 5_000_000, 50_000_000


def kruskal_wallis(ranks: Moments) -> pd.DataFrame:
    """From the moments of mid-ranks, whose variance already holds the correction for ties."""
    df = np.count_nonzero(ranks.n, axis=0) - 1
    statistic = (ranks.n.sum(axis=0) - 1) * ranks.explained
    p_value = chdtrc(df, statistic)
    return _rows("kruskal_wallis", statistic, df, p_value, "rank_eta", ranks.explained)


def anova(values: Moments) -> pd.DataFrame:
    """The one-way analysis of variance."""
    df = np.count_nonzero(values.n, axis=0) - 1
    residual_df, explained = values.n.sum(axis=0) - df - 1, values.explained
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = ratio(explained, df) * residual_df / (1 - explained)
    return _rows("anova", statistic, df, fdtrc(df, residual_df, statistic), "eta", explained)


def independence(tables: Sequence[IntArray], seed: int) -> pd.DataFrame:
    """Pearson's chi-square for each (groups, levels) table; on sparse ones, Fisher's p-value."""
    filled = [table[table.any(axis=1)][:, table.any(axis=0)] for table in tables]
    statistic, df, explained, sparse = np.array([_pearson(t) for t in filled]).reshape(-1, 4).T
    p_value, test = chdtrc(df, statistic), np.full(len(tables), "chi_square", dtype=object)
    effort = min(_EFFORT_EACH, _EFFORT_IN_ALL // max(int(sparse.sum()), 1))
    for at in np.flatnonzero(sparse):
        p_value[at], exact = fisher_test(filled[at], effort, seed)
        test[at] = "fisher" if exact else "fisher_simulated"
    return _rows(test, statistic, df, p_value, "cramers_v", explained)


def cramers_v(counts: IntArray) -> float:
    """The effect size alone, of a table that has no empty row or column."""
    return float(np.sqrt(_pearson(counts)[2]))


def _pearson(counts: IntArray) -> tuple[float, int, float, bool]:
    """Chi-square, its degrees of freedom, Cramer's V squared, and whether the table is sparse."""
    if min(counts.shape) < 2:
        return np.nan, 0, np.nan, False
    n = counts.sum()
    expected = counts.sum(axis=1, keepdims=True) / n * counts.sum(axis=0)
    statistic = ((counts - expected) ** 2 / expected).sum()
    ample = np.count_nonzero(expected >= AMPLE_EXPECTED - 1e-9) / expected.size
    sparse = expected.min() < LEAST_EXPECTED or ample < AMPLE_SHARE
    df = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return statistic, df, statistic / n / (min(counts.shape) - 1), bool(sparse)


def _rows(
    test: str | np.ndarray,
    statistic: FloatArray,
    df: np.ndarray,
    p_value: FloatArray,
    measure: str,
    explained: FloatArray,
) -> pd.DataFrame:
    testable = (df > 0) & ~np.isnan(explained)
    return pd.DataFrame(
        {
            "test": np.where(testable, test, "not_testable"),
            "statistic": np.where(testable, statistic, np.nan),
            "df": np.where(testable, df, 0).astype(int),
            "p_value": np.where(testable, p_value, np.nan),
            "measure": measure,
            "effect_size": np.where(testable, np.sqrt(explained), np.nan),
        }
    )
