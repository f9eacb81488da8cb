"""The log-rank test (Mantel, 1966; Peto and Peto, 1972)."""

import numpy as np

from subphenotype.clinical.survival.chi_square import ChiSquare
from subphenotype.clinical.survival.tally import EventCounts, at_risk, ratio_or_0
from subphenotype.core.arrays import BoolArray, FloatArray, IntArray


def log_rank(time: FloatArray, event: BoolArray, groups: IntArray) -> ChiSquare:
    """Whether the hazard of the event is the same in every group."""
    everyone = EventCounts.of(time, event, 1)
    n, events = everyone.at_risk, everyone.events
    members = [groups == group for group in np.unique(groups)[1:]]
    if not members:
        return ChiSquare(np.nan, 0)
    shares = np.array([at_risk(time[rows], everyone.times) / n for rows in members])
    observed = np.array([np.count_nonzero(event[rows]) for rows in members])
    weighted = shares * events * ratio_or_0(n - events, n - 1)  # hypergeometric, for tied times
    variance = np.diag(weighted.sum(axis=1)) - weighted @ shares.T
    return ChiSquare.of_score(observed - shares @ events, variance)
