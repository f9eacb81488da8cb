"""Arithmetic on observations that lie one patient after another."""

import numpy as np
import pandas as pd

from subphenotype.core.arrays import FloatArray, IntArray


def offsets_of(owners: IntArray, n: int) -> IntArray:
    """Where each of ``n`` patients' observations start, and where the last one's end."""
    return np.r_[0, np.cumsum(np.bincount(owners, minlength=n))]


def means_by(cells: IntArray, values: FloatArray, size: int) -> FloatArray:
    """(size, channels) means of the observed ``values`` in each cell; NaN where there is none."""
    means = np.full((size, values.shape[1]), np.nan)
    for column, out in zip(values.T, means.T, strict=True):
        seen = ~np.isnan(column)
        counts = np.bincount(cells[seen], minlength=size)
        np.divide(np.bincount(cells[seen], column[seen], size), counts, out=out, where=counts > 0)
    return means


def carried(values: FloatArray, offsets: IntArray) -> FloatArray:
    """Each patient's gaps filled with their last reading, or else with their next."""
    if not np.isnan(values).any():
        return values
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return pd.DataFrame(values).groupby(owners).ffill().groupby(owners).bfill().to_numpy(float)
