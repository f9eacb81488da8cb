"""Values for a table's gaps, which stay with it when rows or columns are taken."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class ImputedCells:
    """(imputations, gaps) ``cells``, and for each cell of the table its place among them, or -1."""

    cells: FloatArray
    places: IntArray

    @classmethod
    def of(cls, cells: FloatArray, gaps: BoolArray) -> Self:
        """Where ``cells`` fill the ``gaps`` column by column."""
        places = np.full(gaps.shape, -1, np.int32)
        places.T[gaps.T] = np.arange(cells.shape[1])
        return cls(cells, places)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, part: Any) -> Self:
        """Those of ``values[part]``."""
        return replace(self, places=self.places[part])

    def fill(self, values: FloatArray, at: int) -> FloatArray:
        """A copy of ``values``, completed by one imputation."""
        complete, gaps = np.array(values, dtype=float), self.places >= 0
        complete[gaps] = self.cells[at, self.places[gaps]]
        return complete
