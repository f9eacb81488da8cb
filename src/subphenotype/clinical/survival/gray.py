"""The k-sample test of cumulative incidence (Gray, 1988, section 2, with rho = 0)."""

import numpy as np

from subphenotype.clinical.survival.chi_square import ChiSquare
from subphenotype.clinical.survival.tally import EventCounts, before, ratio_or_0
from subphenotype.core.arrays import FloatArray, IntArray


def gray_test(time: FloatArray, cause: IntArray, of: int, groups: IntArray) -> ChiSquare:
    """Whether the cumulative incidence of cause ``of`` is the same in every group."""
    times = np.unique(time[cause > 0])
    tallies = [
        EventCounts.of(time[groups == g], cause[groups == g], of, times) for g in np.unique(groups)
    ]
    if len(tallies) < 2 or not len(times):
        return ChiSquare(np.nan, 0)
    events = np.array([tally.events for tally in tallies])
    # Gray's h: the patients who would still be followed if no event had removed any.
    followed = np.array([ratio_or_0(tally.at_risk, before(tally.survival, 1)) for tally in tallies])
    exposed = followed * np.array([1 - before(tally.incidence, 0) for tally in tallies])
    pooled = events.sum(axis=0)
    score = (events - pooled * ratio_or_0(exposed, exposed.sum(axis=0))).sum(axis=1)
    variance = np.sum([_variance(r, tally, followed, pooled) for r, tally in enumerate(tallies)], 0)
    return ChiSquare.of_score(score[:-1], variance[:-1, :-1])


def _variance(r: int, own: EventCounts, followed: FloatArray, events: FloatArray) -> FloatArray:
    """What the events in group ``r`` add to the covariance of the scores: equation 2.10."""
    total = followed.sum(axis=0)
    jump = events / total  # of the incidence that the groups share under the null
    spared = 1 - np.cumsum(jump)
    direct = followed[r] * ((np.arange(len(followed)) == r)[:, None] - followed / total)
    accrued = np.cumsum(direct * ratio_or_0(jump, before(spared, 1)), axis=1)
    later = accrued[:, -1:] - accrued
    odds, free = ratio_or_0(spared, own.survival), before(own.survival, 1)

    by_event = direct + (1 - odds) * later
    event_weight = ratio_or_0(jump, followed[r]) * _for_ties(events, total * free)
    others = own.exits - own.events
    by_other = odds * later
    other_weight = ratio_or_0(others, followed[r] ** 2) * _for_ties(others, own.at_risk)
    return (by_event * event_weight) @ by_event.T + (by_other * other_weight) @ by_other.T


def _for_ties(events: FloatArray, among: FloatArray) -> FloatArray:
    """The hypergeometric correction, (n - d) / (n - 1)."""
    return 1 - ratio_or_0(np.maximum(events - 1, 0), among - 1)
