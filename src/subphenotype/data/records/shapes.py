"""Long files, event logs and wide files, as one list of readings per channel."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.errors import InputError, option, require
from subphenotype.data.channels import Preparation
from subphenotype.data.parsing.cells import Cells, labelled_texts
from subphenotype.data.parsing.sentinels import standing_apart
from subphenotype.data.parsing.source import UNNAMED, Source, as_text
from subphenotype.data.parsing.spelling import fold, spell, tidy
from subphenotype.data.records.patients import PatientRecords
from subphenotype.data.records.times import SECONDS_PER_HOUR, Times, read_times

FIRST = "first"

_UNIT = r"(?:t|h|hr|hour|d|day|w|wk|week|m|min|month|y|year|v|visit|time|wave)s?"
_AT = r"(?P<at>-?\d+(?:\.\d+)?)"
_WIDE = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<name>){_AT}",
        rf"(?P<name>.+?)[ _.@:-]+?\(?(?:{_UNIT}[ _.]?)?{_AT} ?(?:{_UNIT})?\)?",
        rf"(?:{_UNIT}[ _]?)?{_AT}(?:{_UNIT})?[ _.:-]+(?P<name>\D.*)",
        r"(?P<name>.*\D)(?P<at>\d+)",
    )
]


@dataclass(frozen=True, eq=False)
class Piece:
    """Some of a channel's cells: a ``column`` of ``source``, whose rows are these ``records``."""

    source: Source
    column: str
    records: IntArray


@dataclass(frozen=True, eq=False)
class Records:
    """Per record its patient and time, the cells of each possible channel, and other columns."""

    roster: PatientRecords
    owners: IntArray
    times: FloatArray
    channels: dict[str, list[Piece]]
    others: list[str]
    plan: Preparation


def lay_out(roster: PatientRecords, plan: Preparation, why: str = "") -> Records:
    """Tell the shape of the records. They are wide if no column holds the time.

    ``why`` says who needs a column that is absent, if it is not an option.
    """
    source = roster.records
    if plan.variable is None and source.find(plan.time or "") is None:
        wide = _wide_columns(source, roster.id)
        if wide and len(source) == roster.owners.max() + 1:
            return _wide(roster, plan, wide)
    require(plan.time, f"Name the column of times in {source.name} with {option('time')}.")
    time = source.require(str(plan.time), why or option("time"))
    require(
        roster.id,
        f"Name the column in {source.name} that says whose record it is with {option('id')}.",
    )
    read = read_times(source, time)
    plan = replace(plan, time=time, stamps=read.stamps)
    times, everyone = _from_origin(roster, read, plan), np.arange(len(source))
    others = [name for name in source.columns if name not in (roster.id, time)]
    if plan.variable is None:
        channels = {name: [Piece(source, name, everyone)] for name in others}
        return Records(roster, roster.owners, times, channels, others, plan)
    variable = source.require(plan.variable, why or option("variable"))
    value = source.require(str(plan.value), why or option("value"))
    others = [name for name in others if name not in (variable, value)]
    return Records(roster, roster.owners, times, _events(source, variable, value), others, plan)


def _events(source: Source, variable: str, value: str) -> dict[str, list[Piece]]:
    texts, at = labelled_texts(source, variable)
    spellings: dict[str, str] = {}
    names = [spellings.setdefault(fold(text), tidy(text)) for text in texts]
    codes, distinct = pd.factorize(np.array([*names, ""], dtype=object))
    channels = {}
    for code, rows in pd.Series(at).groupby(codes[at]).indices.items():
        name = distinct[code]
        part = replace(source, columns={value: source.columns[value]}).take(rows)
        if name:
            channels[name] = [Piece(part, value, rows)]
        elif (given := ~Cells.read(part, value).is_missing).any():
            raise InputError(
                f"{source.place(variable)} is blank in {part.locate(given)}, beside a value.",
                "Say what was measured, or delete the row.",
                column=variable,
            )
    return dict(sorted(channels.items()))


def _wide_columns(source: Source, id: str | None) -> dict[str, dict[float, str]]:
    """Per channel, its column at each time."""
    found: dict[str, dict[float, str]] = {}
    spellings: dict[str, str] = {}
    for column in source.columns:
        match = next(filter(None, (pattern.fullmatch(column) for pattern in _WIDE)), None)
        if match and column != id and not column.startswith(UNNAMED):
            name = spellings.setdefault(fold(match["name"]), match["name"] or "value")
            twin = found.setdefault(name, {}).setdefault(float(match["at"]), column)
            require(twin == column, f'{source.name}: "{twin}" and "{column}" name the same time.')
    return {name: columns for name, columns in found.items() if len(columns) > 1}


def _wide(roster: PatientRecords, plan: Preparation, wide: dict[str, dict[float, str]]) -> Records:
    require(
        plan.origin is None, f"{option('origin')} needs a column of times, and this file is wide."
    )
    source, n = roster.records, len(roster.records)
    times = sorted({time for columns in wide.values() for time in columns})
    starts = {time: at * n for at, time in enumerate(times)}
    channels = {
        name: [Piece(source, column, starts[at] + np.arange(n)) for at, column in columns.items()]
        for name, columns in wide.items()
    }
    used = {roster.id, *(piece.column for pieces in channels.values() for piece in pieces)}
    note = f"Times {times[0]:g} to {times[-1]:g} were read from the names of the columns."
    return Records(
        replace(roster, notes=(*roster.notes, note)),
        np.tile(roster.owners, len(times)),
        np.repeat(times, n),
        channels,
        [name for name in source.columns if name not in used],
        replace(plan, stamps=False),
    )


def _from_origin(roster: PatientRecords, times: Times, plan: Preparation) -> FloatArray:
    """Times counted from the origin. A patient with no origin has infinite ones."""
    _require_unambiguous(roster, times, str(plan.time))
    origin = plan.origin or (FIRST if times.stamps else None)
    if origin is None:
        return times.values
    starts = np.full(len(roster.ids), np.nan)
    if name := roster.records.find(origin):
        given = read_times(roster.records, name)
        np.fmin.at(starts, roster.owners, given.values)
        differs = given.values > starts[roster.owners]
        require(
            not differs.any(),
            f"{roster.records.place(name)}: a patient has two origins, the later in "
            f"{roster.records.locate(differs)}.",
            "Give each stay its own id.",
            column=name,
        )
    elif name := roster.known.find(origin):
        given = read_times(roster.known, name)
        starts[:] = given.values
    elif origin.casefold() == FIRST:
        given = times
        np.fmin.at(starts, roster.owners, times.values)
    else:
        if not re.search(r"^-?\d", origin):
            roster.records.require(
                origin, f"{option('origin')}; give {option('patients')} if it is in that file"
            )
        given = read_times(
            Source(option("origin"), {origin: as_text([origin])}, np.array([1])), origin
        )
        starts[:] = given.values
    require(
        (given.stamps, given.zoned) == (times.stamps, times.zoned),
        f'{option("origin", origin, quote=True)} and the times in "{plan.time}" are not of one '
        "kind.",
        "Write both as numbers or both as timestamps, with a time zone in both or in neither.",
    )
    elapsed = times.values - np.nan_to_num(starts, nan=-np.inf)[roster.owners]
    elapsed[np.isnan(starts)[roster.owners]] = np.inf
    return elapsed / SECONDS_PER_HOUR if times.stamps else elapsed


def _require_unambiguous(roster: PatientRecords, times: Times, name: str) -> None:
    source = roster.records
    if times.clock and np.nanmax(times.values) < 24:
        back = pd.Series(times.values).groupby(roster.owners).diff().to_numpy() < 0
        require(
            not back.any(),
            f"{source.place(name)} holds times of day that go backwards in {source.locate(back)}, "
            "perhaps past midnight.",
            "Add the dates, or give hours since admission.",
            column=name,
        )
    if not times.stamps:
        codes = [c for c in standing_apart(*Cells.of_numbers(times.values).tally) if abs(c) >= 99]
        require(
            not codes,
            f"{source.place(name)}: {', '.join(map(spell, codes))} in "
            f"{source.locate(np.isin(times.values, codes))} looks like a code for an unknown time.",
            "Correct the times, or delete those rows.",
            column=name,
        )
