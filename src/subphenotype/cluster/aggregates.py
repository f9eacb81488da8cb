"""Averages that can be shared in place of patients' rows."""

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.core.privacy import LEAST_POOLED

# The cohort's mean joins every average with this weight. It stands in where too few patients
# have a value, and keeps the average of identical patients from being their row.
_COHORT_WEIGHT = 1e-3


def pooled_mean(values: FloatArray, cohort_mean: FloatArray) -> FloatArray:
    """Each column's mean over its observed cells, if there are enough to hide any one."""
    counts = (~np.isnan(values)).sum(axis=0)
    offsets = np.where(counts >= LEAST_POOLED, np.nansum(values - cohort_mean, axis=0), 0.0)
    return cohort_mean + offsets / (counts + _COHORT_WEIGHT)
