"""A probability over time, with its confidence band."""

from dataclasses import dataclass

import numpy as np

from subphenotype.clinical.intervals import critical
from subphenotype.clinical.survival.tally import EventCounts, at_risk, ratio_or_0
from subphenotype.core.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Curve:
    """An estimate and its 95% interval at each of ``time``; NaN past the end of follow-up."""

    time: FloatArray
    estimate: FloatArray
    lower: FloatArray
    upper: FloatArray
    at_risk: IntArray

    @classmethod
    def read_off(
        cls,
        time: FloatArray,
        tally: EventCounts,
        steps: FloatArray,
        variance: FloatArray,
        at: FloatArray,
    ) -> "Curve":
        """A step function at the times ``at``, with an interval on the log scale.

        ``steps`` and ``variance`` start with their values before the first time of ``tally``.
        """
        at = np.asarray(at, dtype=float)
        step, left = np.searchsorted(tally.times, at, side="right"), at_risk(time, at)
        settled = (tally.survival[-1:] == 0).any()  # everyone had an event, so nothing can change
        estimate = np.where((left > 0) | settled, steps[step], np.nan)
        factor = np.exp(critical() * ratio_or_0(np.sqrt(np.maximum(variance[step], 0)), estimate))
        # With no event yet, or nobody left, the variance is 0: that is no interval.
        factor[(estimate <= 0) | np.isclose(estimate, 1, rtol=0, atol=1e-12)] = np.nan
        return cls(at, estimate, estimate / factor, np.minimum(estimate * factor, 1), left)

    def complement(self) -> "Curve":
        """One minus the curve."""
        return Curve(self.time, 1 - self.estimate, 1 - self.upper, 1 - self.lower, self.at_risk)
