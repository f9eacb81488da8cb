"""Any patients as a :class:`Cohort`, with the embedding that suits their features."""

from dataclasses import replace
from typing import Any

import numpy as np

from subphenotype.core.cohort import Cohort
from subphenotype.core.data import Data
from subphenotype.core.errors import require
from subphenotype.core.pairwise import Pairwise
from subphenotype.core.schema import Schema
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories
from subphenotype.robustness.verdict.trajectories import summarised
from subphenotype.transforms.coordinates import principal_coordinates


def as_cohort(patients: Any, seed: int = 0) -> Cohort:
    """The cohort of a DataFrame, a table, trajectories or distances."""
    match patients:
        case Cohort():
            return patients
        case Table():
            return Cohort.of_table(patients)
        case Trajectories():
            return Cohort(patients, _with_patient_columns(summarised(patients, seed), patients))
        case Pairwise(schema=None):
            values = principal_coordinates(patients)
            names = (f"coordinate {j + 1}" for j in range(values.shape[1]))
            return Cohort(patients, _table_for(patients, values, Schema.continuous(names)))
        case Pairwise():
            require(
                isinstance(patients.points, Table),
                "For DTW, pass the trajectories themselves, as in "
                'discover(vitals, method="dtw-pam").',
            )
            return Cohort(patients, patients.points)
        case Data():  # distances to a model's training patients say nothing of each other
            return without_embedding(patients)
    return Cohort.of_table(Table(patients))


def without_embedding(patients: Data) -> Cohort:
    """The cohort whose embedding has no columns, for reading the other columns alone."""
    empty = _table_for(patients, np.empty((len(patients), 0)), Schema(()))
    if isinstance(patients, Trajectories):
        empty = _with_patient_columns(empty, patients)
    return Cohort(patients, empty)


def _table_for(patients: Data, values: np.ndarray, schema: Schema) -> Table:
    table = Table.from_values(values, schema)
    table.ids, table.id_column, table.groups = patients.ids, patients.id_column, patients.groups
    return table


def _with_patient_columns(summaries: Table, trajectories: Trajectories) -> Table:
    if (known := trajectories.patients) is None:
        return summaries
    table = known.with_values(summaries.values, replace(summaries.schema, group=known.schema.group))
    table.ids, table.id_column, table.remarks = summaries.ids, summaries.id_column, None
    return table
