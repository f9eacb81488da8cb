"""What a model keeps of each measurement's training values, and the values far beyond them."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from subphenotype.core.arrays import BoolArray, FloatArray
from subphenotype.core.privacy import LEAST_POOLED
from subphenotype.core.schema import Column
from subphenotype.core.units.conversions import Conversion, likely_conversions

USUAL = np.array([0.01, 0.25, 0.5, 0.75, 0.99])
MIN_VALUES = 4 * LEAST_POOLED

# Beyond each end of the training range, in ranges. Laboratory values have long tails: in a
# lognormal one, a new patient now and then has twice the highest value of a few hundred.
_REACH = 2.0
_REACH_IF_FEW = 6.0  # the range of a few values says less
_TIMES_BEYOND = 2.0  # the nearer end; that is far enough if another unit explains the value
_FLOOR = 5.0  # the floor is this many times below the 1st percentile
_NEAR_ZERO = 0.2  # of the median; a column whose 1st percentile is lower may well reach 0
_MOMENTS_SLACK = 10.0  # how far a 1st percentile may lie below that of a fitted lognormal


def with_usual(column: Column, values: FloatArray) -> Column:
    """The column with its ``usual`` values and its ``floor``, none of them one patient's."""
    ordered = np.sort(telling(values))
    if len(ordered) < MIN_VALUES:
        return replace(column, usual=(), floor=0.0)
    starts = (USUAL * len(ordered)).astype(int) - LEAST_POOLED // 2
    starts = starts.clip(1, len(ordered) - LEAST_POOLED - 1)  # an extreme would show in a mean
    pooled = ordered[starts[:, None] + np.arange(LEAST_POOLED)].mean(axis=1)
    usual = tuple(float(f"{value:.4g}") for value in pooled)
    steps = np.diff(ordered)
    step = steps[steps > 0].min(initial=np.inf)
    floor = _floor(usual) if usual[0] > 2 * step else 0.0  # a count from 1 may well reach 0
    return replace(column, usual=usual, floor=floor if floor < np.nanmin(values) else 0.0)


def with_usual_of_moments(column: Column, mean: float, sd: float) -> Column:
    """For a model that keeps only a mean and an SD: the ``usual`` values of a lognormal."""
    if column.usual or not column.span or column.span[0] < 0 or not (mean > 0 and sd > 0):
        return column
    variance = math.log1p((sd / mean) ** 2)
    usual = mean * np.exp(math.sqrt(variance) * ndtri(USUAL) - variance / 2)
    usual[[0, -1]] = usual[0] / _MOMENTS_SLACK, np.inf
    within = tuple(usual.clip(*column.span).tolist())
    return replace(
        column, usual=within, floor=_floor(within) if column.span[0] >= usual[0] else 0.0
    )


def _floor(usual: tuple[float, ...]) -> float:
    low, median = usual[0], usual[2]
    return float(f"{low / _FLOOR:.1g}") if low > _NEAR_ZERO * median > 0 else 0.0


def telling(values: FloatArray) -> FloatArray:
    """The values that say something of the unit: 0 is 0 in nearly all of them."""
    return values[np.abs(values) > 0]


def is_usual(values: FloatArray, column: Column) -> BoolArray:
    """Whether each lies from the 1st to the 99th percentile, or failing those, in the span."""
    ends = column.usual or column.span
    return (ends[0] <= values) & (values <= ends[-1])


def is_far(values: FloatArray, column: Column) -> BoolArray:
    """Whether each value is far beyond anything in training. No training value is."""
    if not column.span:
        return np.zeros(len(values), dtype=bool)
    low, high = column.span
    reach = (_REACH if column.usual else _REACH_IF_FEW) * (high - low)
    far = (values < max(low - reach, column.floor or -np.inf)) | (values > high + reach)
    beyond = (values < min(low, low / _TIMES_BEYOND)) | (values > max(high, high * _TIMES_BEYOND))
    for conversion in likely_conversions(column):
        far[beyond] |= is_usual(conversion.apply(values[beyond]), column)
    return far


def explaining(value: float, column: Column) -> Conversion | None:
    """The likely conversion that makes ``value`` a usual one, and nearest to the middle."""
    middle = float(np.median(column.usual or column.span))
    fitting = [c for c in likely_conversions(column) if is_usual(c.apply(value), column)]
    return min(fitting, key=lambda c: abs(c.apply(value) - middle), default=None)
