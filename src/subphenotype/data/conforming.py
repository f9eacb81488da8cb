"""New patients in any form, read as a model's training patients were."""

from typing import Any

from subphenotype.data.channels import Channels
from subphenotype.data.records.conforming import conform
from subphenotype.data.schema import Schema
from subphenotype.data.table import Table
from subphenotype.data.trajectories import Trajectories
from subphenotype.data.units.cohorts import converted
from subphenotype.data.units.conversions import Conversions


def conformed(data: Any, schema: Schema, convert: object = ()) -> Table | Trajectories:
    """Patients read by a model's ``schema``, and converted as ``convert`` says."""
    if isinstance(schema, Channels):
        if isinstance(data, Trajectories) and data.schema == schema and not convert:
            return data
        return conform(data, schema, convert)
    conversions = Conversions.of(convert, schema)
    table = Table.conform(data, conversions.in_given_units(schema))
    if table is not data and isinstance(data, Table):
        table.extrapolated = data.extrapolated
    return converted(table, schema, conversions)
