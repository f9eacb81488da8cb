"""What every kind of data offers."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from subphenotype.core.arrays import BoolArray, IntArray


class Data(ABC):
    """Patients in input order. ``exclusions`` says why each cannot be placed, or is ""."""

    ids: np.ndarray
    exclusions: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @abstractmethod
    def take(self, rows: IntArray | BoolArray) -> Self:
        """The given patients, in the given order."""
