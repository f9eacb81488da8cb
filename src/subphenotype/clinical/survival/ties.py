"""Times that differ only by rounding, as 65.3 - 60.3 does from 5."""

from collections.abc import Sequence

import numpy as np

from subphenotype.core.arrays import FloatArray

TOLERANCE = float(np.sqrt(np.finfo(float).eps))  # of the mean time, as in R's survival::aeqSurv
_DIGITS = 6  # a time that a person would write has at most so many


def tied_times(times: FloatArray) -> FloatArray:
    """Make nearly equal times equal, to each other and to any round number that they miss.

    Examples
    --------
    >>> tied_times(np.array([65.1 - 60.1, 5.000000000000007, 0.1 * 3, 4.9999, np.nan])).tolist()
    [5.0, 5.0, 0.3, 4.9999, nan]
    """
    distinct, at = np.unique(times, return_inverse=True)
    if not (scale := _scale(distinct)):
        return times
    new = ~(np.diff(distinct, prepend=np.nan) <= TOLERANCE * scale)
    first = distinct[new]
    rounded = first.round(_DIGITS - 1 - int(np.floor(np.log10(scale)))) + 0.0  # never -0.0
    first = np.where(np.abs(rounded - first) <= TOLERANCE * scale, rounded, first)
    return first[np.cumsum(new) - 1][at]


def tied_to(times: FloatArray, marks: Sequence[float] | FloatArray) -> FloatArray:
    """Move the times that nearly equal one of ``marks``, such as a horizon, onto it."""
    slack = TOLERANCE * _scale(times)
    for mark in marks:
        times = np.where(np.abs(times - mark) <= slack, mark, times)
    return times


def _scale(times: FloatArray) -> float:
    finite = times[np.isfinite(times)]
    return float(np.abs(finite).mean()) if len(finite) else 0.0
