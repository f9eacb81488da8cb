"""A file of new patients, read as a model needs them."""

from collections.abc import Callable
from typing import Any, TypeVar

from subphenotype.core.channels import Channels
from subphenotype.core.data import Data
from subphenotype.core.errors import InputError, require
from subphenotype.core.matrices import TrainingMatrix
from subphenotype.core.roles import Roles
from subphenotype.core.schema import Schema
from subphenotype.io.matrix_file import read_new_rows
from subphenotype.io.readers import read_for
from subphenotype.io.records import read_records_for

T = TypeVar("T")


def read_new_patients(
    data: Any,
    layout: Schema | TrainingMatrix | None,
    read_table: Callable[..., T] = read_for,  # type: ignore[assignment]
    /,
    matrix: str | None = None,
    **roles: Any,
) -> Data | T:
    """A table, records or a matrix's rows, by a model's ``schema`` or else its ``matrix``."""
    if isinstance(layout, Channels):
        require(not matrix and "transpose" not in roles, "This model takes records over time.")
        return read_records_for(data, layout, **roles)
    require("patients" not in roles, "--patients is for a model of trajectories.")
    if isinstance(layout, Schema):
        require(not matrix, "This model was fitted on features. Give those, without --matrix.")
        return read_table(data, layout, **roles)
    if layout is None or matrix not in (None, layout.kind):
        raise InputError(
            f"This model was fitted on a {layout and layout.kind} matrix. Give it the same kind, "
            "with a row for each new patient and a column for each training patient."
        )
    sheet, encoding = roles.pop("sheet", None), Roles(encoding=roles.pop("encoding", None)).encoding
    require(not roles, "A matrix has no columns to choose or to keep.")
    return read_new_rows(data, layout, sheet, encoding)
