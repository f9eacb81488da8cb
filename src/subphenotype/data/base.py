"""What every kind of data offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import copy
from typing import Self

import numpy as np

from subphenotype.core.arrays import BoolArray, IntArray


class Data(ABC):
    """Patients in input order.

    Attributes
    ----------
    ids : the ids as typed, or row numbers from 1.
    id_column : the column that the ids came from, if any.
    groups : per patient, a code for the subject or family it is nested in, if any.
    exclusions : per patient, why they cannot be placed, or "".
    extrapolated : the measurements by which they are placed however unlike training they are.
    units_checked : whether the cohort that they are part of is compared with training elsewhere.
    """

    ids: np.ndarray
    id_column: str | None = None
    groups: IntArray | None = None
    exclusions: np.ndarray | None = None
    extrapolated: frozenset[str] = frozenset()
    units_checked: bool = False

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def for_assigning(self) -> Self:
        """These patients under the inclusion rule for placing them, if learning asks for more."""
        return self

    @abstractmethod
    def take(self, rows: IntArray | BoolArray) -> Self:
        """The given patients, in the given order."""

    def keeping_columns(self, names: Iterable[str]) -> Self:
        """The same patients with only these other columns of their file, by name or glob.

        Tasks may go to other machines, which have no need of names, notes and outcomes.
        """
        return self

    def _identified(self, rows: IntArray | BoolArray) -> Self:
        """The start of :meth:`take`: a copy that has these rows of the attributes above."""
        part = copy(self)
        part.ids = self.ids[rows]
        part.groups = None if self.groups is None else self.groups[rows]
        part.exclusions = None if self.exclusions is None else self.exclusions[rows]
        return part
