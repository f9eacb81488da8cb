"""New patients' values that lie outside the training range."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from subphenotype.core.arrays import BoolArray, FloatArray
from subphenotype.core.errors import listing
from subphenotype.core.parsing.sentinels import rounded_span
from subphenotype.core.schema import MEASURED, Schema
from subphenotype.core.units.ranges import with_usual

_NAMES_SHOWN = 20


def with_spans(schema: Schema, training: FloatArray) -> Schema:
    """The schema with these patients' own ranges: they may be part of the table that was read."""
    ends = np.c_[np.fmin.reduce(training), np.fmax.reduce(training)]
    columns = (
        with_usual(replace(c, span=rounded_span(end)), values)
        if c.kind in MEASURED and end[0] < end[1]
        else c
        for c, end, values in zip(schema, ends, training.T, strict=True)
    )
    return replace(schema, columns=tuple(columns))


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """Which (patients, features) cells are ``below`` or ``above`` their column's span."""

    schema: Schema
    below: BoolArray
    above: BoolArray

    @classmethod
    def of(cls, extremes: tuple[FloatArray, FloatArray], schema: Schema) -> Self:
        low, high = np.array([column.span or (-np.inf, np.inf) for column in schema], float).T
        return cls(schema, extremes[0] < low, extremes[1] > high)

    def by_patient(self) -> dict[str, np.ndarray]:
        """How many of each patient's features are outside, and their names."""
        outside, names = self.below | self.above, np.array(self.schema.names, dtype=object)
        counts = outside.sum(axis=1)
        listed = np.full(len(counts), "", dtype=object)
        listed[counts > 0] = [listing(names[row], _NAMES_SHOWN) for row in outside[counts > 0]]
        return {"outside": counts, "outside_features": listed}

    def by_feature(self) -> pd.DataFrame:
        """Each feature that some patient has outside: its range, and the patients on each side."""
        sides = zip(self.schema, self.below.sum(axis=0), self.above.sum(axis=0), strict=True)
        rows = [(c.name, c.title, *c.span, low, high) for c, low, high in sides if low or high]
        return pd.DataFrame(rows, columns=["feature", "label", "low", "high", "below", "above"])
