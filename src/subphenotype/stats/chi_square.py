"""A statistic that is referred to the chi-square distribution."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from subphenotype.core.arrays import FloatArray

# A direction with less variance than this is one about which the events say nothing.
NO_INFORMATION = 1e-8


@dataclass(frozen=True)
class ChiSquare:
    """With no degrees of freedom there was nothing to test, and the p-value is NaN."""

    statistic: float
    df: int

    @classmethod
    def of_score(cls, score: FloatArray, variance: FloatArray) -> "ChiSquare":
        """The quadratic form of a score, over the directions in which it varies."""
        sizes, directions = np.linalg.eigh(variance)
        kept = sizes > NO_INFORMATION
        statistic = np.sum((score @ directions[:, kept]) ** 2 / sizes[kept])
        return cls(float(statistic) if kept.any() else np.nan, int(kept.sum()))

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df, max(self.statistic, 0))) if self.df > 0 else np.nan
