"""What the file of visits gives the baseline: follow-up columns, or the baseline itself."""

from dataclasses import replace

import numpy as np
import pandas as pd

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.errors import InputError, require
from subphenotype.core.parsing.cells import Cells
from subphenotype.core.parsing.patients import identify
from subphenotype.core.parsing.source import Source
from subphenotype.core.records.roster import find_ids, taken
from subphenotype.core.records.times import read_times
from subphenotype.core.roles import Roles

NEEDS_ID = "--visits needs --id, the column that tells whose visit each row is."


def owners_of(visits: Source, baseline: Source, id: str | None) -> IntArray:
    """Per visit, its patient's row in ``baseline``, or -1."""
    require(id, NEEDS_ID)
    name, own = (source.require(str(id), "--id") for source in (visits, baseline))
    at, ids = pd.factorize(identify(visits, name, name))
    listed = identify(baseline, own, None, " at baseline, and the later ones in --visits")
    return find_ids(ids, listed, visits.name, baseline.name)[at]


def lend(lender: Source, names: list[str], rows: IntArray, borrower: Source) -> Source:
    """``borrower`` with these ``rows`` of the lender's columns, where -1 is an empty cell."""
    columns = {}
    for name in names:
        cells = Cells.read(lender, name)  # as numbers, since the decimal marks may differ
        columns[name] = taken(lender.columns[name] if cells.words else cells.numbers, rows)
    book = {name: lender.declared(name) for name in names}
    return replace(borrower, columns=borrower.columns | columns, book=borrower.book | book)


def with_survival(
    baseline: Source, visits: Source, roles: Roles, id: str | None, always: bool = False
) -> Source:
    """``baseline``, with each pair of ``--survival`` columns that only the visits have, or
    ``always`` from the visits if the baseline is just some of their rows.

    A status is always read from the file of its time, as the two files may end on different days.
    """
    pairs = [[piece.strip() for piece in item.rsplit(":", 1)] for item in roles.survival]
    lent = [p for p in pairs if all(map(visits.find, p))]
    lent = [p for p in lent if always or not all(map(baseline.find, p))]
    names = [visits.require(name, "--survival") for pair in lent for name in pair]
    if not names:
        return baseline
    others = [name for pair in pairs if pair not in lent for name in pair]
    others += [item.partition("=")[0] for item in roles.outcome]
    replaced = set(filter(None, map(baseline.find, names)))
    for name in replaced & set(map(baseline.find, others)):
        raise InputError(
            f'The column "{name}" is wanted from both {baseline.name} and {visits.name}. '
            "Rename it in one of them."
        )
    owners = owners_of(visits, baseline, id)
    joined = replace(
        baseline,
        columns={name: raw for name, raw in baseline.columns.items() if name not in replaced},
        notes=(*baseline.notes, f"{', '.join(names)} were read from {visits.name}."),
    )
    for name in names:
        joined = lend(visits, [name], _constant(visits, name, owners, len(baseline)), joined)
    return joined


def first_rows(owners: IntArray, order: FloatArray, patients: int) -> IntArray:
    """Per patient, their row that is lowest in ``order``, or -1. NaN never counts."""
    rows = np.flatnonzero((owners >= 0) & ~np.isnan(order))
    rows = rows[np.argsort(order[rows], kind="stable")]
    found, first = np.unique(owners[rows], return_index=True)
    firsts = np.full(patients, -1)
    firsts[found] = rows[first]
    return firsts


def baseline_among(visits: Source, id: str | None, time: str) -> Source:
    """Each patient's last visit up to time 0 or, in a file that starts later, their first."""
    require(id, NEEDS_ID)
    name = visits.require(str(id), "--id")
    owners, ids = pd.factorize(identify(visits, name, name))
    times = read_times(visits, visits.require(time, "--visit-time"))
    rows = first_rows(owners, np.where(times.values <= 0, -times.values, np.nan), len(ids))
    if times.stamps or np.mean(rows >= 0) < 0.5:
        rows = first_rows(owners, times.values, len(ids))
    return visits.take(rows[rows >= 0])


def _constant(visits: Source, name: str, owners: IntArray, patients: int) -> IntArray:
    """Per patient, a row that holds their one value of a column."""
    at = Cells.read(visits, name).text_at
    rows = first_rows(owners, np.where(at < 0, np.nan, 0), patients)
    differs = (owners >= 0) & (at >= 0) & (at != at[rows[owners]])
    require(
        not differs.any(),
        f"{visits.place(name)} changes between a patient's visits ({visits.locate(differs)}). "
        "--survival needs the length and the end of follow-up, the same in each of their rows.",
    )
    return rows
