"""A cohort with one row per patient."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.data import Data
from subphenotype.core.schema import Schema


class Table(Data):
    """Features as numbers, with the schema that says what they mean.

    Attributes
    ----------
    values : (patients, features) read-only array; NaN is missing, categories are level positions.
    ids : the ids as typed, or row numbers from 1.
    left_out : for each column that is not a feature, the reason.
    notes : what reading changed or noticed, in plain words.
    warnings : what the reader of a report must be told first.
    remarks : per patient, what could not be used (an unseen level), or "".
    groups : per patient, a code for the subject or family it is nested in, if any.
    """

    schema: Schema
    values: FloatArray
    left_out: dict[str, str]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    remarks: np.ndarray | None = None
    groups: IntArray | None = None

    def __init__(self, frame: pd.DataFrame, **roles: Any) -> None:
        raise NotImplementedError

    @classmethod
    def from_values(cls, values: FloatArray, schema: Schema | None = None) -> Self:
        """Wrap encoded values as they are; without a schema every column is continuous."""
        table = cls.__new__(cls)
        table.ids = np.arange(1, len(values) + 1)
        table.left_out = {}
        names = (f"x{j + 1}" for j in range(values.shape[1]))
        return table.with_values(np.array(values, float), schema or Schema.continuous(names))

    @classmethod
    def conform(cls, data: "pd.DataFrame | Table", schema: Schema) -> "Table":
        """Read new patients by a training schema, learning nothing from them."""
        if isinstance(data, Table) and data.schema == schema:
            return data
        raise NotImplementedError

    def with_values(self, values: FloatArray, schema: Schema | None = None) -> Self:
        """The same patients, described by other values."""
        table = copy(self)
        table.values = np.ascontiguousarray(values, dtype=float)
        table.values.flags.writeable = False
        if schema is not None:
            table.schema = schema
        return table

    def take(self, rows: IntArray | BoolArray) -> Self:
        table = self.with_values(self.values[rows])
        table.ids = self.ids[rows]
        table.remarks = None if self.remarks is None else self.remarks[rows]
        table.groups = None if self.groups is None else self.groups[rows]
        return table

    def select(self, features: IntArray | BoolArray) -> Self:
        """The given features, by position or mask."""
        positions = np.arange(len(self.schema))[features]
        columns = tuple(self.schema.columns[j] for j in positions)
        return self.with_values(self.values[:, positions], replace(self.schema, columns=columns))

    @property
    def frame(self) -> pd.DataFrame:
        """The features in their own units and levels."""
        return pd.DataFrame(
            {
                column.name: pd.Categorical.from_codes(
                    np.nan_to_num(values, nan=-1).astype(int),
                    list(column.levels),
                    ordered=column.kind == "ordinal",
                )
                if column.levels
                else values
                for column, values in zip(self.schema, self.values.T, strict=True)
            }
        )
