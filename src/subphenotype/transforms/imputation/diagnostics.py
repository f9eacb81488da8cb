"""Whether the chains have settled, and how imputed values compare with observed ones."""

import numpy as np
from scipy.special import fdtri

from subphenotype.core.arrays import FloatArray
from subphenotype.core.privacy import least_pooled
from subphenotype.core.schema import Column

SETTLED = 1.2  # R-hat (Brooks and Gelman, 1998)
QUANTILES = {"p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9}
_FALSE_ALARMS = 0.01


def r_hat(courses: FloatArray) -> FloatArray:
    """Per column, the larger potential scale reduction of its mean and SD (Gelman and Rubin, 1992).

    It is NaN with fewer than two chains or iterations, and 1 where nothing varies.
    """
    chains, n, columns, _ = courses.shape
    if min(chains, n) < 2:
        return np.full(columns, np.nan)
    within = courses.var(axis=1, ddof=1).mean(axis=0)
    total = (n - 1) / n * within + courses.mean(axis=1).var(axis=0, ddof=1)
    varies = np.ptp(courses, axis=1).any(axis=0)
    return np.sqrt(np.divide(total, within, out=np.ones_like(total), where=varies)).max(axis=1)


def r_hat_limit(courses: FloatArray) -> float:
    """``SETTLED``, or what chance would give some column of so few chains, if that is more."""
    chains, n, columns, statistics = courses.shape
    if min(chains, n) < 2 or not columns:
        return SETTLED
    ratio = fdtri(chains - 1, chains * (n - 1), 1 - _FALSE_ALARMS / (columns * statistics))
    return max(SETTLED, float(np.sqrt((n - 1 + ratio) / n)))


def compared(
    column: Column, observed: FloatArray, imputed: FloatArray
) -> list[tuple[str, float, float]]:
    """Quantiles, or the share of each level that enough patients have: observed, then imputed."""
    if not column.levels:
        both = [np.quantile(values, [*QUANTILES.values()]) for values in (observed, imputed)]
        return list(zip(QUANTILES, *both, strict=True))
    seen, drawn = (
        np.bincount(values.ravel().astype(int), minlength=len(column.levels))
        for values in (observed, imputed)
    )
    return [
        (level, seen[at] / observed.size, drawn[at] / imputed.size)
        for at, level in enumerate(column.levels)
        if seen[at] >= least_pooled()
    ]
