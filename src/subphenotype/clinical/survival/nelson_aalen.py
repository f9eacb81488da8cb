"""The cumulative hazard (Nelson, 1972; Aalen, 1978)."""

import numpy as np

from subphenotype.clinical.survival.tally import EventCounts
from subphenotype.core.arrays import BoolArray, FloatArray


def nelson_aalen(time: FloatArray, event: BoolArray) -> FloatArray:
    """The cumulative hazard at each patient's own time.

    With the event, it is how follow-up enters an imputation model (White and Royston, 2009).
    """
    tally = EventCounts.of(time, event, 1)
    hazard = np.r_[0, np.cumsum(tally.rate(tally.events))]
    return hazard[np.searchsorted(tally.times, time, side="right")]
