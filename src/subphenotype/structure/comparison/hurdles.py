"""Columns whose zeros may arise apart from their amounts, as for a drug that was not given.

The graded response model puts the zeros below the smallest amounts. Where they belong elsewhere,
classes would make up for that error, so subgroups must also show with such columns in two parts.
"""

import numpy as np

from subphenotype.data.schema import MEASURED, Schema
from subphenotype.data.table import Table
from subphenotype.preprocessing.scaling import mean_and_sd
from subphenotype.structure.columns import with_hurdles

_SHARED_FLOOR = 0.6  # the correlation between being at one column's floor and at another's


def in_two_parts(table: Table) -> Table | None:
    """Each floor that no other column shares as a yes/no column, beside the amounts above it.

    It is ``None`` if there is no such floor. A shared floor is left whole, since a steep enough
    trait could copy a class of patients at it.
    """
    at_floor = table.schema.of_kind(MEASURED) & (table.values == np.fmin.reduce(table.values))
    piled = at_floor.sum(axis=0) > 1
    centre, scale = mean_and_sd(at_floor[:, piled].astype(float))
    scores = (at_floor[:, piled] - centre) / scale
    shared = piled.copy()
    shared[piled] = (scores.T @ scores > _SHARED_FLOOR * len(table)).sum(axis=0) > 1
    if shared.all() or (parted := with_hurdles(table.select(~shared))) is None:
        return None
    whole = table.select(shared)
    schema = Schema((*parted.schema, *whole.schema))
    return table.with_values(np.hstack([parted.values, whole.values]), schema)
