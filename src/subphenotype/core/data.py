"""What every kind of data offers."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from subphenotype.core.arrays import BoolArray, IntArray


class Data(ABC):
    """Patients in input order."""

    ids: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    @abstractmethod
    def take(self, rows: IntArray | BoolArray) -> Self:
        """The given patients, in the given order."""
