"""Trajectories from files."""

from dataclasses import dataclass, fields
from os import PathLike
from typing import Any, TypeAlias

import pandas as pd

from subphenotype.core.channels import Channels
from subphenotype.core.parsing.frames import is_frame
from subphenotype.core.parsing.reading import Reading
from subphenotype.core.parsing.source import Source
from subphenotype.core.records.conforming import read_by_channels
from subphenotype.core.records.reading import read_records
from subphenotype.core.roles import Roles
from subphenotype.core.timing import Timing
from subphenotype.core.trajectories import Trajectories
from subphenotype.io.files import read_source
from subphenotype.io.readers import Inspection

Records: TypeAlias = str | PathLike[str] | pd.DataFrame


@dataclass(frozen=True, kw_only=True)
class _Options(Roles, Timing):
    """The keywords of :func:`read_trajectories`."""


def read_trajectories(
    data: Records, sheet: str | int | None = None, **options: Any
) -> Trajectories:
    """Read repeated measures: a long file, an event log, or a wide file such as hr_0, hr_1.

    Parameters
    ----------
    data : a file that :func:`read_table` can open, or a DataFrame.
    **options : the fields of :class:`Timing`, such as ``time`` and ``window``, and those of
        :class:`Roles`, in which ``features`` are the channels.

    Examples
    --------
    >>> records = pd.DataFrame({"id": [1, 1, 1], "hour": [1.5, 0, 1], "hr": [90, 70, 80]})
    >>> read_trajectories(records, id="id", time="hour", window="0:2").binned.ravel()
    array([70., 85.])
    """
    cohort, account = _read(data, sheet, options)
    account.checked()
    return cohort


def inspect_trajectories(
    data: Records, sheet: str | int | None = None, **options: Any
) -> Inspection:
    """Show how :func:`read_trajectories` reads a file, listing problems with its values."""
    cohort, account = _read(data, sheet, options)
    columns = cohort.summary
    columns["problem"] = [account.flags.get(name, "") for name in columns["column"]]
    return Inspection(account.source.name, cohort, columns, tuple(account.problems))


def read_records_for(
    path: Records,
    schema: Channels,
    sheet: str | int | None = None,
    patients: Records | None = None,
    convert: object = (),
    **roles: Any,
) -> Trajectories:
    """Read new patients' records with a model's window, bins, limits and inclusion rule."""
    given = Roles.from_keywords(roles)
    listed = (
        None if patients is None else _patients(patients, given.encoding, given.id or schema.id)
    )
    source = _source(path, sheet, given.encoding, given.id or schema.id, schema.preparation.time)
    return read_by_channels(source, schema, given, listed, convert)


def _read(
    data: Records, sheet: str | int | None, options: dict[str, Any]
) -> tuple[Trajectories, Reading]:
    given = _Options.from_keywords(options)
    roles = Roles(**{field.name: getattr(given, field.name) for field in fields(Roles)})
    patients = (
        None if given.patients is None else _patients(given.patients, given.encoding, given.id)
    )
    source = _source(data, sheet, given.encoding, given.id, given.time)
    return read_records(source, patients, roles, given)


def _patients(data: Records, encoding: str | None, id: str | None) -> Source:
    if is_frame(data):
        return Source.of(data, [id])
    return read_source(data, option="patients", encoding=encoding)


def _source(
    data: Records, sheet: str | int | None, encoding: str | None, *index: str | None
) -> Source:
    if is_frame(data):
        return Source.of(data, index)
    return read_source(data, sheet, encoding=encoding)
