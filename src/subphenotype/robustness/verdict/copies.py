"""Rows entered more than once. Each would be a perfectly tight cluster."""

import numpy as np
import pandas as pd

from subphenotype.core.arrays import BoolArray, IntArray
from subphenotype.core.schema import MEASURED
from subphenotype.core.table import Table

_BY_CHANCE = 0.05  # patients expected to share all of a row's measurements


def copies(table: Table, order: IntArray | slice = slice(None)) -> BoolArray:
    """Which rows, taken in ``order``, repeat an earlier one.

    Categories and rounded values may repeat by chance.
    """
    rows = pd.Series(np.array([hash(row.tobytes()) for row in table.values])[order])
    repeated = rows.duplicated().to_numpy(copy=True)
    if repeated.any():
        chance = np.full(repeated.sum(), float((~repeated).sum()))
        for at in np.flatnonzero(table.schema.of_kind(MEASURED)):
            column = pd.Series(table.values[order, at])
            shares = column[~repeated].value_counts(normalize=True)
            chance *= column[repeated].map(shares).fillna(1).to_numpy()
        repeated[repeated] = chance < _BY_CHANCE
    return repeated
