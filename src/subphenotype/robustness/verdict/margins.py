"""The null population's margins: each column's own, with any second mode smoothed away."""

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.kernels.ranks import falling_fit


def nearest_unimodal(ordered: FloatArray) -> FloatArray:
    """Sorted values from the nearest unimodal distribution.

    Point masses at the floor and the ceiling stay, and so does rounding.
    """
    values, counts = np.unique(ordered, return_counts=True)
    first, last = counts[0] if counts[0] > 1 else 0, counts[-1] if counts[-1] > 1 else 0
    inner = slice(int(first > 0), len(values) - int(last > 0))
    values, counts = values[inner], counts[inner]
    steps = np.minimum(np.diff(values, prepend=-np.inf), np.diff(values, append=np.inf))
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    offsets = (within + 0.5) / np.repeat(counts, counts) - 0.5
    untied = np.repeat(values, counts) + np.repeat(steps, counts) * offsets
    smooth = untied[0] + np.r_[0, np.cumsum(_falling_then_rising(np.diff(untied)))]
    nearest = np.searchsorted((values[1:] + values[:-1]) / 2, smooth)
    on_grid = np.abs(smooth - values[nearest]) <= steps[nearest]
    result = ordered.copy()
    result[first : len(ordered) - last] = np.where(on_grid, values[nearest], smooth)
    return result


def _falling_then_rising(spacings: FloatArray) -> FloatArray:
    """A unimodal density's order statistics have spacings of this shape."""
    _, left = _falling(spacings)
    _, right = _falling(spacings[::-1])
    split = int(np.argmin(np.r_[0, left] + np.r_[right[::-1], 0]))
    return np.r_[_falling(spacings[:split])[0], _falling(spacings[split:][::-1])[0][::-1]]


def _falling(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    fit, errors = np.empty((2, len(values)))
    falling_fit(np.array(values), fit, errors)
    return fit, errors
