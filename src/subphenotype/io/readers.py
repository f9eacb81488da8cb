"""Tables from files."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from subphenotype.core.errors import require
from subphenotype.core.parsing.conforming import read_by_schema
from subphenotype.core.parsing.declaration import Declaration
from subphenotype.core.parsing.features import read
from subphenotype.core.parsing.reading import MissingCodes
from subphenotype.core.parsing.selection import filtered
from subphenotype.core.parsing.source import Source
from subphenotype.core.result import Result
from subphenotype.core.roles import Roles
from subphenotype.core.schema import Schema
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories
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
    path : a CSV, TSV or text file (also gzipped), an Excel workbook, Parquet, .npy or .mat.
    sheet : a workbook's sheet, by name or by position from 1; needed if several hold data.
        For a .mat file, the variable.
    transpose : whether an array's patients are its columns.
    **roles : the fields of :class:`Roles`, such as ``id``, ``features`` and ``missing_codes``.
    """
    given = Roles.from_keywords(roles)
    return Table(
        read_source(path, sheet, given.id or given.group or "", transpose), **given.keywords
    )


def read_for(
    path: str | PathLike[str] | pd.DataFrame,
    schema: Schema,
    sheet: str | int | None = None,
    transpose: bool | None = None,
    **given: Any,
) -> Table:
    """Read new patients by a model's ``schema``, as :meth:`Table.conform` reads a DataFrame.

    Of the roles, ``missing_codes`` add to the schema's, and ``id`` and ``group`` replace its own.
    """
    roles = Roles.from_keywords(given)
    id, is_file = roles.id or schema.id, isinstance(path, str | PathLike)
    source = read_source(path, sheet, id or "", transpose) if is_file else Source.of(path, [id])
    # No names show that an array's layout is wrong.
    if is_file and transpose is None and Path(path).suffix.lower() in ARRAYS:
        require(
            len(source.columns) == len(schema),
            f"{source.name} has {len(source.columns):,} columns, and the model {len(schema):,} "
            "features. Pass --transpose if the patients are its columns, or --no-transpose if its "
            "columns are those of the training file.",
        )
    labels = {source.find(c.name) or "": Declaration(codes=c.codes) for c in schema if c.codes}
    source = filtered(replace(source, book=labels | source.book), roles.where)
    own = schema
    if roles.id is not None:
        name = source.require(roles.id, "--id")
        own = replace(schema, id=name, group=name if schema.group == (schema.id or name) else None)
    codes = MissingCodes.of(roles.missing_codes, source)
    codes = codes.adding({name: entry.missing_codes for name, entry in book.items()})
    if roles.group:
        own = replace(own, group=source.require(roles.group, "--group"))
    reading = read_by_schema(source, own, codes)
    reading.schema, reading.book, reading.cast = schema, book, Cast.of(roles, source)
    return Table.from_reading(reading.checked())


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
        return "\n".join(lines)


def inspect_table(
    path: str | PathLike[str],
    sheet: str | int | None = None,
    transpose: bool | None = None,
    **roles: Any,
) -> Inspection:
    """Show how :func:`read_table` reads a file, listing problems instead of stopping at them."""
    given = Roles.from_keywords(roles)
    reading = read(read_source(path, sheet, given.id or given.group or "", transpose), given)
    table = Table.from_reading(reading)
    columns = table.summary
    columns["problem"] = [reading.flags.get(name, "") for name in columns["column"]]
    return Inspection(reading.source.name, table, columns, tuple(reading.problems))
