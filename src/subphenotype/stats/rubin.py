"""Rubin's rules: one estimate, interval or test from the analyses of several imputations."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from subphenotype.core.arrays import FloatArray

_NO_SPREAD = 1e-12  # stands in for a share of missing information of 0, which has infinite df


@dataclass(frozen=True, eq=False)
class Pooled:
    """Estimates with their total ``variance`` and degrees of freedom."""

    estimate: FloatArray
    variance: FloatArray
    df: FloatArray

    def interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        reach = stdtrit(self.df, (1 + level) / 2) * np.sqrt(self.variance)
        return self.estimate - reach, self.estimate + reach

    @property
    def p_value(self) -> FloatArray:
        """Two-sided, against 0."""
        return 2 * stdtr(self.df, -np.abs(self.estimate) / np.sqrt(self.variance))


@dataclass(frozen=True)
class PooledTest:
    """An F ``statistic`` on ``df`` and ``residual_df`` degrees of freedom."""

    statistic: float
    df: int
    residual_df: float

    @property
    def p_value(self) -> float:
        if self.residual_df > 1 / _NO_SPREAD:
            return float(chdtrc(self.df, self.df * self.statistic))
        return float(fdtrc(self.df, self.residual_df, self.statistic))


def pool(estimates: FloatArray, variances: FloatArray, complete_df: float = np.inf) -> Pooled:
    """Pool (imputations, ...) estimates, with the degrees of freedom of Barnard and Rubin (1999).

    ``complete_df`` are the residual degrees of freedom of one analysis. A single analysis passes
    through unchanged.

    Examples
    --------
    >>> pooled = pool(np.array([1.0, 2.0, 3.0]), np.array([0.5, 0.5, 0.5]))
    >>> float(pooled.estimate), round(float(pooled.variance), 4)
    (2.0, 1.8333)
    """
    m = len(estimates)
    mean, within = np.mean(estimates, axis=0), np.mean(variances, axis=0)
    if m == 1:
        return Pooled(mean, within, np.full_like(mean, complete_df))
    between = (1 + 1 / m) * np.var(estimates, axis=0, ddof=1)
    total = within + between
    share = between / np.where(total > 0, total, 1)
    inverse_df = np.maximum(share, _NO_SPREAD) ** 2 / (m - 1)
    if np.isfinite(complete_df):
        observed = (complete_df + 1) / (complete_df + 3) * complete_df * (1 - share)
        inverse_df = inverse_df + 1 / np.maximum(observed, _NO_SPREAD)
    return Pooled(mean, total, 1 / inverse_df)


def pool_wald(estimates: FloatArray, covariances: FloatArray) -> PooledTest:
    """The D1 test that (imputations, k) estimates are all 0 (Li, Raghunathan and Rubin, 1991)."""
    m, k = np.shape(estimates)
    mean, precision = np.mean(estimates, axis=0), np.linalg.pinv(np.mean(covariances, axis=0))
    if m == 1:
        return PooledTest(float(mean @ precision @ mean / k), k, np.inf)
    between = np.atleast_2d(np.cov(estimates, rowvar=False))
    increase = max((1 + 1 / m) * np.trace(between @ precision) / k, _NO_SPREAD)
    t = k * (m - 1)
    if t > 4:
        df = 4 + (t - 4) * (1 + (1 - 2 / t) / increase) ** 2
    else:
        df = t * (1 + 1 / k) * (1 + 1 / increase) ** 2 / 2
    return PooledTest(float(mean @ precision @ mean / (k * (1 + increase))), k, float(df))


def pool_chi_squares(statistics: FloatArray, df: int) -> PooledTest:
    """The D2 test, from each imputation's chi-square alone (Li and others, 1991)."""
    m, values = len(statistics), np.maximum(statistics, 0)
    if m == 1:
        return PooledTest(float(values[0] / df), df, np.inf)
    increase = max((1 + 1 / m) * np.var(np.sqrt(values), ddof=1), _NO_SPREAD)
    statistic = (values.mean() / df - increase * (m + 1) / (m - 1)) / (1 + increase)
    residual_df = df ** (-3 / m) * (m - 1) * (1 + 1 / increase) ** 2
    return PooledTest(float(max(statistic, 0)), df, float(residual_df))
