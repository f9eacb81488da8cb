"""Zero-inflated columns in two parts: whether there is any, and how much.

A copula puts the zeros below the smallest amounts, as a detection limit does. When zeros arise
apart from the amount, as for a drug not given, they lie on planes that would pass for structure.
"""

import numpy as np

from subphenotype.core.schema import FEW_VALUES, MEASURED, Column, Kind, Schema
from subphenotype.core.table import Table

_LEAST_SHARE = 0.1
_SPIKE = 3  # times as common as any other value


def with_hurdles(table: Table) -> Table | None:
    """Each mass at a column's floor as a yes/no column and a gap; ``None`` if there is none."""
    at_floor = table.values == np.fmin.reduce(table.values)
    massed = table.schema.of_kind(MEASURED) & (at_floor.mean(axis=0) >= _LEAST_SHARE)
    for j in np.flatnonzero(massed):
        column = table.values[:, j]
        counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
        massed[j] = len(counts) > FEW_VALUES and counts[0] >= _SPIKE * counts[1:].max()
    if not massed.any():
        return None
    flags = np.where(np.isnan(table.values), np.nan, at_floor)[:, massed]
    names = np.array(table.schema.names)[massed]
    columns = (Column(f"{name} at its floor", Kind.BINARY, ("no", "yes")) for name in names)
    amounts = np.where(at_floor & massed, np.nan, table.values)
    return table.with_values(np.hstack([amounts, flags]), Schema((*table.schema, *columns)))
