"""Categorical columns as one indicator per level."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.schema import Kind, Schema


@dataclass(frozen=True)
class Indicators:
    """The layout of a table whose nominal (or other) columns are spread over their levels.

    Attributes
    ----------
    source : for each output column, the input column that it comes from.
    level : the level that it indicates, or -1 for a column that is passed through.
    """

    source: IntArray
    level: IntArray

    @classmethod
    def of(cls, schema: Schema, kinds: Iterable[Kind] = (Kind.NOMINAL,)) -> "Indicators":
        return schema.derive(cls._laid_out, frozenset(kinds))

    @classmethod
    def _laid_out(cls, schema: Schema, spread: frozenset[Kind]) -> "Indicators":
        levels = [range(len(c.levels)) if c.kind in spread else (-1,) for c in schema]
        source = np.repeat(np.arange(len(schema)), [len(run) for run in levels])
        return cls(source, np.array([level for run in levels for level in run], dtype=int))

    @property
    def is_indicator(self) -> BoolArray:
        return self.level >= 0

    @property
    def runs(self) -> list[slice]:
        """The output columns of each spread input column."""
        widths = np.bincount(self.source)
        return [slice(j, j + widths[self.source[j]]) for j in np.flatnonzero(self.level == 0)]

    def expand(self, values: FloatArray) -> FloatArray:
        """A missing cell is missing in all its indicators."""
        if not self.is_indicator.any():
            return values
        wide = values.take(self.source, axis=1)
        return np.where(self.is_indicator & ~np.isnan(wide), wide == self.level, wide)

    def collapse(self, wide: FloatArray) -> FloatArray:
        """Undo :meth:`expand`, taking the level with the largest value."""
        values = wide[:, self.level <= 0]
        for run in self.runs:
            values[:, self.source[run.start]] = wide[:, run].argmax(axis=1)
        return values
