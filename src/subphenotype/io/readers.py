"""Tables from files."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from subphenotype.core.errors import Message, require
from subphenotype.core.parsing.cast import Cast
from subphenotype.core.parsing.codebook import with_codebook
from subphenotype.core.parsing.conforming import read_by_schema
from subphenotype.core.parsing.declaration import Declaration
from subphenotype.core.parsing.features import read
from subphenotype.core.parsing.labelled import settled
from subphenotype.core.parsing.reading import MissingCodes, Reading
from subphenotype.core.parsing.repeats import check_rows
from subphenotype.core.parsing.selection import filtered
from subphenotype.core.parsing.source import Source
from subphenotype.core.result import Result
from subphenotype.core.roles import Roles
from subphenotype.core.schema import Schema
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories
from subphenotype.core.units.cohorts import checked, converted
from subphenotype.core.units.conversions import Conversions
from subphenotype.io.arrays import ARRAYS
from subphenotype.io.files import read_source


def read_table(
    path: str | PathLike[str],
    sheet: str | int | None = None,
    transpose: bool | None = None,
    **roles: Any,
) -> Table:
    """Read a file with a row per patient.

    Parameters
    ----------
    path : a CSV, TSV or text file (also gzipped), a workbook, an SPSS, Stata or SAS file,
        Parquet, .npy or .mat.
    sheet : a workbook's sheet, by name or by position from 1; needed if several hold data.
        For a .mat file, the variable.
    transpose : whether an array's patients are its columns.
    **roles : the fields of :class:`Roles`, such as ``id``, ``features`` and ``missing_codes``.
    """
    given = Roles.from_keywords(roles)
    table = Table(_source(path, sheet, transpose, given), **given.keywords)
    pa.default_memory_pool().release_unused()  # or it keeps as much again as the values take
    return table


def _source(
    path: str | PathLike[str], sheet: str | int | None, transpose: bool | None, roles: Roles
) -> Source:
    id = roles.id or roles.group or ""
    return read_source(path, sheet, id, transpose, encoding=roles.encoding)


def read_for(
    path: str | PathLike[str] | pd.DataFrame,
    schema: Schema,
    sheet: str | int | None = None,
    transpose: bool | None = None,
    convert: object = (),
    **given: Any,
) -> Table:
    """Read new patients by a model's ``schema``, as :meth:`Table.conform` reads a DataFrame.

    Of the roles, ``missing_codes`` add to the schema's, and ``id`` and ``group`` replace its own.
    ``convert`` is as in :meth:`Model.assign`.
    """
    roles = Roles.from_keywords(given)
    if isinstance(path, str | PathLike):
        id = roles.id or schema.id or ""
        source = read_source(path, sheet, id, transpose, encoding=roles.encoding)
        require_layout(path, source, schema, transpose)
    else:
        source = Source.of(path, [roles.id or schema.id])
    source = filtered(described(source, schema, roles), roles.where)
    conversions = Conversions.of(convert, schema)
    reading = read_new(source, conversions.in_given_units(schema), roles)
    group = roles.group or source.find(schema.group or "")
    explained = set(map(source.find, [*schema.names, roles.site or ""]))
    remedy = "If each row is a different patient, delete the column."
    check_rows(reading, reading.id, group, explained, remedy)
    reading.checked()
    return checked(converted(Table.from_reading(reading), schema, conversions), schema, source.name)


def require_layout(
    path: str | PathLike[str], source: Source, schema: Schema, transpose: bool | None
) -> None:
    """No names show that an array's layout is wrong."""
    if transpose is None and Path(path).suffix.lower() in ARRAYS:
        require(
            len(source.columns) == len(schema),
            f"{source.name} has {len(source.columns):,} columns, and the model {len(schema):,} "
            "features. Pass --transpose if the patients are its columns, or --no-transpose if its "
            "columns are those of the training file.",
        )


def described(source: Source, schema: Schema, roles: Roles) -> Source:
    """With the value labels of the codebook, or else of the file, or else of the model."""
    kinds = {source.find(column.name) or "": column.kind for column in schema}
    source = settled(with_codebook(source, roles), kinds)
    labels = {
        name: source.declared(name).over(Declaration(codes=column.codes))
        for column in schema
        if column.codes and (name := source.find(column.name))
    }
    return replace(source, book=source.book | labels)


def read_new(source: Source, schema: Schema, roles: Roles) -> Reading:
    """The rows of ``source`` by a model's ``schema``, with the ``roles`` given for this file."""
    own = schema
    if roles.id is not None:
        name = source.require(roles.id, "--id")
        own = replace(schema, id=name, group=name if schema.group == (schema.id or name) else None)
    if roles.group:
        own = replace(own, group=source.require(roles.group, "--group"))
    reading = read_by_schema(source, own, MissingCodes.of(roles.missing_codes, source))
    reading.schema, reading.cast = schema, Cast.of(roles, source)
    return reading


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Result):
    """How a file is read.

    Attributes
    ----------
    name : the file, and its sheet.
    table : the table as read, with unreadable cells as gaps and suspicious codes as values.
    columns : the table's ``summary``, and each column's ``problem``.
    problems : the messages with which an analysis of this file would stop.
    """

    name: str
    table: Table | Trajectories
    columns: pd.DataFrame
    problems: tuple[str, ...]

    def tables(self) -> dict[str, pd.DataFrame]:
        flow = {"flow": self.table.flow} if isinstance(self.table, Trajectories) else {}
        return {"columns": self.columns, **flow}

    def headline(self) -> str:
        lines = [f"{self.name}: {self.table.headline()}", *self.table.notes, *self.table.warnings]
        if self.problems:
            lines += ["To put right before an analysis:", *self.problems]
        return Message("\n").join(lines)


def inspect_table(
    path: str | PathLike[str],
    sheet: str | int | None = None,
    transpose: bool | None = None,
    **roles: Any,
) -> Inspection:
    """Show how :func:`read_table` reads a file, listing problems instead of stopping at them."""
    given = Roles.from_keywords(roles)
    reading = read(_source(path, sheet, transpose, given), given)
    table = Table.from_reading(reading)
    columns = table.summary
    columns["problem"] = [reading.flags.get(name, "") for name in columns["column"]]
    return Inspection(reading.source.name, table, columns, tuple(reading.problems))
