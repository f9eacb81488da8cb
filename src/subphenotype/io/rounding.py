"""Imputations from a normal model, rounded to the values that an item or a count can take."""

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.core.parsing.cells import Cells
from subphenotype.core.parsing.encoding import encode
from subphenotype.core.parsing.spelling import to_number
from subphenotype.core.schema import Column, Kind

# A number this many lengths of a scale beyond its end is a code, such as 99, and no draw.
_MAX_OVERSHOOT = 2


def nearest_valid(values: FloatArray, numbers: FloatArray, column: Column) -> FloatArray:
    """Encoded ``values``, with the nearest count or level for the ``numbers`` that are none.

    Categories with no order have no nearest level, and stay missing.
    """
    if column.kind == Kind.COUNT:
        return np.maximum(np.round(values), 0)
    if column.kind not in (Kind.BINARY, Kind.ORDINAL):
        return values
    texts = (*column.levels, *(code for code, _ in column.codes), "0", "1")
    steps = np.unique([number for number in map(to_number, texts) if number is not None])
    levels = encode(Cells.of_numbers(steps), column)
    steps, levels = steps[~np.isnan(levels)], levels[~np.isnan(levels)]
    if len(steps) < 2:
        return values
    nearest = np.minimum(np.searchsorted((steps[1:] + steps[:-1]) / 2, numbers), len(steps) - 1)
    is_draw = np.abs(numbers - steps[nearest]) <= _MAX_OVERSHOOT * np.ptp(steps)
    return np.where(np.isnan(values) & is_draw, levels[nearest], values)
