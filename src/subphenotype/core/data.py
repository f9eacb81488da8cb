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

    @property
    def for_methods(self) -> "Data":
        """What is clustered and assigned: the data itself, unless it stands for something else."""
        return self

    @abstractmethod
    def take(self, rows: IntArray | BoolArray) -> Self:
        """The given patients, in the given order."""
