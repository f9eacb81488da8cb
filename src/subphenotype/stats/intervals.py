"""One group's mean or rate, with its interval. ``units`` are the subjects of nested rows."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.privacy import MIN_POOLED


def critical(df: Any = np.inf) -> Any:
    """How many standard errors a 95% interval reaches to each side, for any shape of ``df``."""
    return stdtrit(df, 0.975)


def mean_of(values: FloatArray, units: IntArray | None) -> FloatArray:
    """The mean and the ends of its t interval; NaN for too few subjects."""
    subjects, variance = _spread(values, units)
    return values.mean() + np.array([0, -1, 1]) * critical(subjects - 1) * np.sqrt(variance)


def rate_of(events: BoolArray, units: IntArray | None) -> tuple[float, ...]:
    """The count, the rate and its ends; for nested rows, at Kish's effective sample size."""
    (subjects, variance), n, rate = _spread(events, units), len(events), events.mean()
    if np.isnan(variance):
        return (np.nan,) * 4
    if units is None:
        return events.sum(), rate, *wilson(rate, n)
    size = min(n, rate * (1 - rate) / variance) if variance > 0 else subjects
    return events.sum(), rate, *wilson(rate, size, subjects - 1)


def wilson(rate: float, size: float, df: float = np.inf) -> FloatArray:
    """Wilson's (1927) score interval, which has width even at a rate of 0 or 1."""
    pull = critical(df) ** 2 / size
    reach = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return np.clip(((rate + pull / 2 + np.array([-reach, reach])) / (1 + pull)).round(15), 0, 1)


def _spread(values: np.ndarray, units: IntArray | None) -> tuple[int, float]:
    """The number of subjects, and the variance of the mean."""
    residuals = values - values.mean()
    sums = residuals if units is None else np.bincount(units, residuals)
    if (subjects := len(sums)) < MIN_POOLED:
        return subjects, np.nan
    return subjects, subjects / (subjects - 1) * float(sums @ sums) / len(values) ** 2
