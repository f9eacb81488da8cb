"""Rows entered more than once. Each would be a perfectly tight cluster."""

import numpy as np
import pandas as pd

from subphenotype.core.arrays import BoolArray
from subphenotype.core.schema import MEASURED
from subphenotype.core.table import Table

_BY_CHANCE = 0.05  # patients expected to share all of a row's measurements


def copies(table: Table) -> BoolArray:
    """Which rows repeat an earlier one. Categories and rounded values may repeat by chance."""
    rows = pd.Series([hash(row.tobytes()) for row in table.values])
    repeated = rows.duplicated().to_numpy(copy=True)
    if repeated.any():
        chance = np.full(repeated.sum(), float((~repeated).sum()))
        for column in map(pd.Series, table.values.T[table.schema.of_kind(MEASURED)]):
            shares = column[~repeated].value_counts(normalize=True)
            chance *= column[repeated].map(shares).fillna(1).to_numpy()
        repeated[repeated] = chance < _BY_CHANCE
    return repeated
