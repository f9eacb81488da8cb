"""Who is at risk, and what happens to them, at each time."""

from dataclasses import dataclass

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray

# Numbers this close, as a share of the largest, differ only by rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class EventCounts:
    """Counts at each of ``times``: the ``events`` of one cause, and ``exits`` by any cause."""

    times: FloatArray
    at_risk: FloatArray
    events: FloatArray
    exits: FloatArray

    @classmethod
    def of(
        cls, time: FloatArray, cause: IntArray | BoolArray, of: int, times: FloatArray | None = None
    ) -> "EventCounts":
        """Count at the patients' own event times, or at ``times``, which must include those."""
        times = np.unique(time[cause > 0]) if times is None else times
        events, exits = (
            np.bincount(np.searchsorted(times, time[rows]), minlength=len(times)).astype(float)
            for rows in (cause == of, cause > 0)
        )
        return cls(times, at_risk(time, times).astype(float), events, exits)

    def rate(self, counts: FloatArray) -> FloatArray:
        """``counts`` per patient at risk."""
        return ratio_or_0(counts, self.at_risk)

    @property
    def survival(self) -> FloatArray:
        """The chance of no event of any cause, up to and including each time."""
        return np.cumprod(1 - self.rate(self.exits))

    @property
    def greenwood(self) -> FloatArray:
        """What each time adds to the variance of log survival."""
        return ratio_or_0(self.rate(self.exits), self.at_risk - self.exits)

    @property
    def incidence(self) -> FloatArray:
        """The chance of an event of the one cause, up to and including each time."""
        return np.cumsum(before(self.survival, 1) * self.rate(self.events))


def at_risk(time: FloatArray, times: FloatArray) -> IntArray:
    """How many patients are followed until each of ``times`` or longer."""
    return len(time) - np.searchsorted(np.sort(time), times)


def before(steps: FloatArray, first: float) -> FloatArray:
    """A step function just before each of its steps."""
    return np.r_[first, steps][:-1]


def ratio_or_0(top: FloatArray, bottom: FloatArray) -> FloatArray:
    """The quotient, or 0 where nobody is left to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


def tied(values: FloatArray) -> FloatArray:
    """With values that differ only by rounding made equal, as 65.3 - 65.1 and 0.2 should be."""
    distinct, at = np.unique(values, return_inverse=True)
    slack = _ROUNDING * np.abs(distinct[np.isfinite(distinct)]).max(initial=0)
    new = ~(np.diff(distinct, prepend=np.nan) <= slack)
    return distinct[new][np.cumsum(new) - 1][at]
