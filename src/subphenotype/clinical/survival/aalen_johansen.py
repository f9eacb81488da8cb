"""Cumulative incidence under competing risks (Aalen and Johansen, 1978)."""

import numpy as np

from subphenotype.clinical.survival.curve import Curve
from subphenotype.clinical.survival.tally import EventCounts, before
from subphenotype.core.arrays import FloatArray, IntArray


def aalen_johansen(time: FloatArray, cause: IntArray, of: int, at: FloatArray) -> Curve:
    """The chance of an event of cause ``of`` by the times ``at``. Cause 0 is censored.

    The variance is by the delta method (Marubini and Valsecchi, 1995), which here equals the
    infinitesimal jackknife.

    Examples
    --------
    >>> aalen_johansen(np.array([0, 2, 2, 3, 5]), np.array([1, 1, 2, 0, 1]), 1, [0, 2, 5]).estimate
    array([0.2, 0.4, 0.8])
    """
    tally = EventCounts.of(time, cause, of)
    n, incidence, free = tally.at_risk, tally.incidence, before(tally.survival, 1)
    hazard, greenwood = tally.rate(tally.events), tally.greenwood
    cross = free * hazard / n
    # The sums over s <= t of powers of F(t) - F(s), expanded so that each is a running sum.
    variance = (
        incidence**2 * np.cumsum(greenwood)
        - 2 * incidence * np.cumsum(incidence * greenwood + cross)
        + np.cumsum(incidence**2 * greenwood + 2 * incidence * cross + free * (1 - hazard) * cross)
    )
    return Curve.read_off(time, tally, np.r_[0, incidence], np.r_[0, variance], at)
