"""Yes/no columns that are really the levels of one category."""

from dataclasses import replace

import numpy as np

from subphenotype.core.schema import Column, Kind
from subphenotype.core.table import Table

_EXPECTED_TOGETHER = 2.0  # by chance; with fewer, never occurring together means nothing
_MOST_COLUMNS = 500


def with_dummies_joined(table: Table) -> Table:
    """Make one nominal column of each set of three or more that are never true together.

    No correlation can keep three columns apart, so the null would lack the cohort's levels.
    """
    binary = np.flatnonzero(table.schema.of_kind([Kind.BINARY]))[:_MOST_COLUMNS]
    answers = table.values[:, binary]
    marked = np.hstack([answers == 1, answers == 0]).astype(float)
    counts, owners = marked.sum(axis=0), np.tile(binary, 2)
    apart = (marked.T @ marked == 0) & (owners[:, None] != owners)
    telling = apart & (np.outer(counts, counts) >= _EXPECTED_TOGETHER * len(table))
    values, columns = table.values.copy(), list(table.schema)
    kept, free = np.ones(len(columns), dtype=bool), np.ones(len(columns), dtype=bool)
    order = np.argsort(-counts, kind="stable")
    for first in order[telling[order].any(axis=1)]:
        members = [first]
        for other in order[apart[first, order]]:
            if free[owners[other]] and apart[other, members].all():
                members.append(other)
        host, *guests = owners[members]
        if len(members) >= 3 and free[host]:
            level = marked[:, members] @ np.arange(1, len(members) + 1)
            unknown = (level == 0) & np.isnan(table.values[:, owners[members]]).any(axis=1)
            values[:, host] = np.where(unknown, np.nan, level)
            levels = ("none", *(table.schema.names[j] for j in owners[members]))
            columns[host] = Column(columns[host].name, Kind.NOMINAL, levels)
            kept[guests], free[owners[members]] = False, False
    return table.with_values(values, replace(table.schema, columns=tuple(columns))).select(kept)
