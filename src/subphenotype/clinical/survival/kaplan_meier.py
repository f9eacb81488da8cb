"""The product-limit estimate of survival (Kaplan and Meier, 1958)."""

import numpy as np

from subphenotype.clinical.survival.curve import Curve
from subphenotype.clinical.survival.tally import EventCounts
from subphenotype.core.arrays import BoolArray, FloatArray


def kaplan_meier(time: FloatArray, event: BoolArray, at: FloatArray) -> Curve:
    """Survival at the times ``at``, with Greenwood's interval on the log scale.

    Examples
    --------
    >>> kaplan_meier(np.array([1, 2, 3, 4]), np.array([True, False, True, False]), [1, 3]).estimate
    array([0.75 , 0.375])
    """
    tally = EventCounts.of(time, event, 1)
    survival, greenwood = tally.survival, np.cumsum(tally.greenwood)
    return Curve.read_off(time, tally, np.r_[1, survival], np.r_[0, survival**2 * greenwood], at)
