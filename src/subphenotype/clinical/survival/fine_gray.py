"""Regression on the subdistribution hazard (Fine and Gray, 1999), in linear time after a sort.

A patient with a competing event at s stays at risk at t with weight G(t) / G(s), where G is the
chance of being uncensored. The weight is a product, so every sum is a running sum.
"""

import numpy as np

from subphenotype.clinical.survival.partial_likelihood import HazardFit, PartialLikelihood, State
from subphenotype.clinical.survival.risk_sets import (
    FromEntry,
    membership,
    sums_before,
    sums_from,
)
from subphenotype.clinical.survival.tally import EventCounts
from subphenotype.core.arrays import FloatArray, IntArray


def fine_gray(
    time: FloatArray, cause: IntArray, of: int, x: FloatArray, *, groups: IntArray | None = None
) -> HazardFit:
    """Regress the incidence of cause ``of`` on ``x``, which has no intercept and no gaps.

    Ties are Breslow's, as in the paper. The covariance is the sandwich that allows for the weights
    being estimated, summed within any ``groups`` (codes from 0; Zhou and others, 2012).
    """
    sets = _Subdistribution(time, cause, of)
    fit = PartialLikelihood(time, cause == of, x, sets, efron=False).fit()
    state = fit.state()
    return fit.sandwich(state.scores() + sets.censoring_scores(state), groups)


class _Subdistribution(FromEntry):
    def __init__(self, time: FloatArray, cause: IntArray, of: int) -> None:
        self.time, self.censored, self.times = time, cause == 0, np.unique(time[cause == of])
        super().__init__(self.times, time)
        self.censoring = EventCounts.of(time, self.censored, 1)
        uncensored = np.r_[1, self.censoring.survival][:, None]
        # G is taken just before each time; but as in cmprsk, nothing comes before time 0.
        moments = (np.maximum(t, np.finfo(float).tiny) for t in (self.times, time))
        at_event, at_exit = (np.searchsorted(self.censoring.times, t) for t in moments)
        self.fading = uncensored[at_event]
        self.staying = ((cause > 0) & (cause != of))[:, None] / uncensored[at_exit]

    def total(self, by_row: FloatArray) -> FloatArray:
        stayed = sums_before(self.leaving @ (self.staying * by_row))[1:-1]
        return super().total(by_row) + self.fading * stayed

    def exposure(self, by_time: FloatArray) -> FloatArray:
        later = sums_from(self.fading * by_time)[self.passed]
        return super().exposure(by_time) + self.staying * later

    def censoring_scores(self, state: State) -> FloatArray:
        """What each patient adds to the gradient through the estimate of G: the paper's psi."""
        tally = self.censoring
        passed = np.searchsorted(tally.times, self.time, side="right")
        # The paper's q(u) pairs competing events before u with events of interest from u on.
        leaving = membership(passed, len(tally.times) + 1)
        earlier = sums_before(leaving @ (self.staying * state.weighted))[1:-1]
        hazard = state.likelihood.by_time @ (
            np.c_[np.ones(len(state.mean)), state.mean] / state.total
        )
        later = sums_from(self.fading * hazard)[np.searchsorted(self.times, tally.times)]
        q = earlier[:, 1:] * later[:, :1] - earlier[:, :1] * later[:, 1:]
        effect = q / tally.at_risk[:, None]
        scores = -sums_before(effect * tally.rate(tally.events)[:, None])[passed]
        scores[self.censored] += effect[passed[self.censored] - 1]
        return scores
