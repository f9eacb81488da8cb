"""Questions that were skipped because of an earlier answer, but recorded as if answered.

Everyone who does not smoke has 0 for each question on smoking. That is the form's doing and not
a class, so those cells are missing values.
"""

import numpy as np

from subphenotype.data.schema import Kind
from subphenotype.data.table import Table

_MAX_COLUMNS = 500
_MIN_GATED = 15
_MIN_EXCEPTIONS = 8  # that the gated patients would show if they answered as the others do
_MIN_OVERLAP = 0.1


def with_skips_missing(table: Table) -> Table:
    """Blank each column wherever another's answer fixes its value.

    Columns that are at their floors in just the same patients gate nothing, unless one of them is
    a yes/no question: those patients are a class.
    """
    if len(table.schema) > _MAX_COLUMNS:
        return table
    values, observed = table.values, ~np.isnan(table.values)
    floors, ceilings = np.fmin.reduce(values), np.fmax.reduce(values)
    binary = ((values == floors) | (values == ceilings) | ~observed).all(axis=0)
    nominal = table.schema.of_kind([Kind.NOMINAL])
    skipped = np.zeros(values.shape, dtype=bool)
    for gate, column in enumerate(values.T):
        any_answer = binary[gate] or nominal[gate]
        for answer in np.unique(column[observed[:, gate]]) if any_answer else [floors[gate]]:
            gated = (column == answer) & ~skipped[:, gate]
            if gated.sum() < _MIN_GATED:
                continue
            filler = np.fmin.reduce(values[gated])
            fixed = (filler == np.fmax.reduce(values[gated])) & (nominal | (filler == floors))
            asked = observed[:, gate] & (column != answer)
            overlap = (values[asked] == filler).sum(axis=0) / observed[asked].sum(axis=0).clip(1)
            fixed &= observed[gated].sum(axis=0) * (1 - overlap) >= _MIN_EXCEPTIONS
            fixed &= (overlap > _MIN_OVERLAP) | (binary[gate] & ~binary)
            skipped |= np.outer(gated, fixed)
    return table.with_values(np.where(skipped, np.nan, values))
