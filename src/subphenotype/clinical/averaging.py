"""A row per subject and cluster, so that a subject with many rows counts once in a profile."""

import numpy as np
import pandas as pd

from subphenotype.core.arrays import UNASSIGNED, IntArray
from subphenotype.core.nesting import is_constant_within, renumbered, units_of
from subphenotype.core.schema import Column, Kind, Schema
from subphenotype.core.table import Table


def subject_means(table: Table, labels: IntArray) -> tuple[Table, IntArray]:
    """Each subject's mean in each of their clusters, and those clusters.

    A category that varies among the averaged rows becomes the percentage of rows at each level.
    """
    table, labels = table.take(labels != UNASSIGNED), labels[labels != UNASSIGNED]
    cells = renumbered(units_of(table) * (labels.max() + 1) + labels)
    columns, parts = [], []
    for column, values in zip(table.schema, table.values.T, strict=True):
        if not column.levels or is_constant_within(values, cells):
            columns.append(column)
            parts.append(values)
            continue
        for code, level in list(enumerate(column.levels))[column.kind is Kind.BINARY :]:
            title = f"{column.title} = {level} (% of rows)"
            columns.append(Column(f"{column.name} = {level}", label=title))
            parts.append(np.where(np.isnan(values), np.nan, 100.0 * (values == code)))
    means = pd.DataFrame(np.column_stack(parts)).groupby(cells).mean().to_numpy()
    first = np.unique(cells, return_index=True)[1]
    return table.take(first).with_values(means, Schema(tuple(columns))), labels[first]
