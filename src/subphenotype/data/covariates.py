"""A table's other columns, parsed as covariates. Each is parsed once, for all its subsets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.data.parsing.conforming import read_by_schema
from subphenotype.data.parsing.covariates import declarations, read_covariates
from subphenotype.data.schema import Column, Schema
from subphenotype.data.source_columns import ASKED
from subphenotype.data.table import Table


def covariate_table(table: Table, names: Sequence[str], slopes: bool = False) -> Table:
    """Any columns of these patients, as measurements or as the levels that they have.

    With ``slopes``, numbers are levels only if they are declared so or are just two, as in R.
    """
    source = table.source
    found = tuple(source.matching(names, ASKED))
    if (key := (found, slopes)) not in source.parsed:
        cells = source.whole_columns(found)
        reading = read_covariates(cells, source.codes, declarations(cells, source.roles), slopes)
        values = np.column_stack(reading.checked().values)
        source.parsed[key] = values, reading.schema, tuple(reading.warnings)
    values, schema, warnings = source.parsed[key]
    values = values[source.rows].copy()
    columns = tuple(_with_present_levels(*pair) for pair in zip(schema, values.T, strict=True))
    read = Table.from_values(values, Schema(columns))
    read.warnings = warnings
    return read


def covariates_as(table: Table, schema: Schema) -> FloatArray:
    """The covariates of a model's ``schema``, read by it. Bare values have them all missing."""
    source = table.source
    if source.is_bare or not len(schema):
        return np.full((len(table), len(schema)), np.nan)
    names = tuple(source.whole.require(name, "the model needs it") for name in schema.names)
    if (key := (names, schema)) not in source.parsed:
        reading = read_by_schema(source.whole_columns(names), schema, source.codes)
        source.parsed[key] = np.column_stack(reading.checked().values)
    return source.parsed[key][source.rows]


def _with_present_levels(column: Column, codes: FloatArray) -> Column:
    """Drop the levels that nobody in a subset has, and renumber its ``codes`` in place."""
    if not column.levels:
        return column
    known = ~np.isnan(codes)
    present, codes[known] = np.unique(codes[known], return_inverse=True)
    return replace(column, levels=tuple(column.levels[int(at)] for at in present))
