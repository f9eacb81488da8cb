"""Averages that can be shared in place of patients' rows."""

from collections.abc import Iterator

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


def patches(points: FloatArray, least: int) -> Iterator[FloatArray]:
    """Halve along the widest column for as long as both halves keep ``least`` patients."""
    if len(points) < 2 * least:
        yield points
        return
    order = np.argsort(points[:, points.var(axis=0).argmax()], kind="stable")
    for half in np.array_split(points[order], 2):
        yield from patches(half, least)
