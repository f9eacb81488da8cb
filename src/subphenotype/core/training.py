"""The patients that a method learns from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from subphenotype.core.arrays import BoolArray, IntArray
from subphenotype.core.canonical import row_order
from subphenotype.core.data import Data
from subphenotype.core.extrapolation import with_spans
from subphenotype.core.matrices import TrainingMatrix
from subphenotype.core.pairwise import Pairwise
from subphenotype.core.schema import Schema
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories

if TYPE_CHECKING:
    from subphenotype.core.method import Method


@dataclass(frozen=True, eq=False)
class Training:
    """The ``patients`` of a cohort that are ``usable``, and how a model reads more like them.

    They are in canonical order, and ``order`` gives each one's place among the usable.
    """

    usable: BoolArray
    order: IntArray
    patients: Data
    schema: Schema | None
    matrix: TrainingMatrix | None

    @classmethod
    def of(cls, method: "Method", data: Data) -> "Training":
        usable = method.can_place(data)
        patients = method.usable_part(data)
        table: Any = patients.points if isinstance(patients, Pairwise) else patients
        described = isinstance(table, Table) or isinstance(patients, Trajectories)
        schema = with_spans(table.schema, table.values) if described else None
        matrix, order = None if described else TrainingMatrix.of(patients), row_order(patients)
        return cls(usable, order, patients.take(order), schema, matrix)

    @property
    def rows(self) -> IntArray:
        """Each patient's row in the cohort."""
        return np.flatnonzero(self.usable)[self.order]
