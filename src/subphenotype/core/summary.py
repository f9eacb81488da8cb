"""A table described column by column."""

import numpy as np
import pandas as pd

from subphenotype.core.arrays import FloatArray
from subphenotype.core.errors import listing
from subphenotype.core.schema import Column, Kind, Schema

_LEVELS_SHOWN = 8


def summarise(
    schema: Schema, values: FloatArray, left_out: dict[str, str], gaps: dict[str, int]
) -> pd.DataFrame:
    """The features, then the other columns with their role or the reason they are left out."""
    lows = np.fmin.reduce(values, axis=0, initial=np.nan)
    highs = np.fmax.reduce(values, axis=0, initial=np.nan)
    missing = np.isnan(values).sum(axis=0)
    rows = [
        (column.name, "feature", str(column.kind), column.label, _extent(column, low, high), n)
        for column, low, high, n in zip(schema, lows, highs, missing.tolist(), strict=True)
    ]
    rows += [(name, reason, "", "", "", gaps.get(name, 0)) for name, reason in left_out.items()]
    return pd.DataFrame(rows, columns=["column", "role", "kind", "label", "values", "missing"])


def _extent(column: Column, low: float, high: float) -> str:
    if column.kind == Kind.ORDINAL and len(column.levels) <= _LEVELS_SHOWN:
        return " < ".join(column.levels)
    if column.levels:
        return listing(column.levels, _LEVELS_SHOWN)
    return "" if np.isnan(low) else f"{low:.6g} to {high:.6g}"
