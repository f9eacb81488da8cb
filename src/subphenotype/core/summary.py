"""A table described column by column."""

from collections import Counter

import numpy as np
import pandas as pd

from subphenotype.core.arrays import FloatArray
from subphenotype.core.errors import listing
from subphenotype.core.schema import MEASURED, Column, Kind, Schema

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


def without_ranges(summary: pd.DataFrame) -> pd.DataFrame:
    """A summary to share: the ends of a measurement's range are two patients' own values."""
    return summary.assign(values=summary["values"].mask(summary["kind"].isin(MEASURED), ""))


def make_up(schema: Schema, values: FloatArray, others: int) -> str:
    """The size and kinds of a table that has some ``others`` beside its features, in a sentence."""
    kinds = Counter(column.kind for column in schema)
    text = f"{len(values):,} patients, {len(schema):,} features"
    if kinds:
        text += f" ({', '.join(f'{n:,} {kind}' for kind, n in kinds.most_common())})"
        text += f", {np.isnan(values).sum() / max(values.size, 1):.1%} missing"
    return f"{text}; {others:,} other column{'s' * (others > 1)}." if others else f"{text}."


def decoded(schema: Schema, values: FloatArray) -> pd.DataFrame:
    """The features in their own units and levels."""
    return pd.DataFrame({c.name: _decoded(c, v) for c, v in zip(schema, values.T, strict=True)})


def _decoded(column: Column, values: FloatArray) -> FloatArray | pd.Categorical:
    if not column.levels:
        return values
    codes = np.nan_to_num(values, nan=-1).astype(int)
    return pd.Categorical.from_codes(codes, list(column.levels), column.kind == Kind.ORDINAL)


def _extent(column: Column, low: float, high: float) -> str:
    if column.kind == Kind.ORDINAL and len(column.levels) <= _LEVELS_SHOWN:
        return " < ".join(column.levels)
    if column.levels:
        return listing(column.levels, _LEVELS_SHOWN)
    return "" if np.isnan(low) else f"{low:.6g} to {high:.6g}"
