"""Who the records belong to, and what is known of each patient once."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from subphenotype.core.arrays import IntArray
from subphenotype.core.errors import Message, option, quoted, require
from subphenotype.data.parsing.cells import Cells
from subphenotype.data.parsing.column_roles import settings
from subphenotype.data.parsing.reading import identify
from subphenotype.data.parsing.selection import filtered
from subphenotype.data.parsing.source import Criterion, Raw, Source
from subphenotype.data.parsing.spelling import spell


@dataclass(frozen=True, eq=False)
class PatientRecords:
    """The ``records`` in use and their patients, in order of first appearance.

    Attributes
    ----------
    ids : those of the records, then those that only the patients' file has.
    owners : per record, a position in ``ids``.
    known : the columns of the patients' file, a row for each of ``ids``.
    """

    records: Source
    id: str | None
    ids: np.ndarray
    owners: IntArray
    known: Source
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, records: Source, id: str | None, patients: Source | None, where: tuple[str, ...]
    ) -> Self:
        """Join the two on ``id``. A condition of ``where`` may be on a column of either."""
        name = None if id is None else records.require(id, option("id"))
        owners, ids = pd.factorize(identify(records, name, name))
        known = Source(records.name, {}, np.arange(1, len(ids) + 1))
        warnings: tuple[str, ...] = ()
        notes = records.notes
        if patients is not None:
            require(
                id, f"{option('patients')} needs {option('id')}, the column that both files share."
            )
            ids, known, warnings = _joined(ids, patients, str(id), records.name)
            notes += tuple(f"{patients.name}: " + note for note in patients.notes)
        roster = cls(records, name, ids, owners, known, notes, warnings)
        return roster._meeting(where) if where else roster

    def first_rows(self, cells: Cells) -> IntArray:
        """Per patient, their first record with a value in ``cells``, or -1."""
        rows = np.flatnonzero(~cells.is_missing)
        owners, first = np.unique(self.owners[rows], return_index=True)
        firsts = np.full(len(self.ids), -1)
        firsts[owners] = rows[first]
        return firsts

    def changing(self, cells: Cells) -> float:
        """Among patients with two values or more, the share whose value ever changes."""
        rows = np.flatnonzero(~cells.is_missing)
        owners, at = self.owners[rows], cells.text_at
        changed = owners[at[rows] != at[self.first_rows(cells)[owners]]]
        return len(np.unique(changed)) / max(int(np.sum(np.bincount(owners) > 1)), 1)

    def with_fixed(self, names: list[str]) -> Source:
        """``known``, with the id and these columns of the records, which never change."""
        columns: dict[str, Raw] = {self.id: _raw_ids(self.ids)} if self.id else {}
        for name in names:
            cells = Cells.read(self.records, name)
            # Numbers are taken as read, since the two files' decimal marks may differ.
            plain = not cells.words and self.records.decimal != self.known.decimal
            raw = cells.numbers if plain else self.records.columns[name]
            columns[name] = taken(raw, self.first_rows(cells))
        book = {name: self.records.book[name] for name in names if name in self.records.book}
        return replace(
            self.known, columns=columns | self.known.columns, book=book | self.known.book
        )

    def _meeting(self, where: tuple[str, ...]) -> Self:
        both = replace(self.records, columns=self.known.columns | self.records.columns)
        conditions = settings(both, where, option("where"))

        def meets(source: Source, other: Source | None) -> np.ndarray:
            own = [n for n in source.columns if other is None or n not in other.columns]
            numbered = replace(source, rows=np.arange(len(source)))
            rows = filtered(numbered, [f"{n}={v}" for n, v in conditions if n in own]).rows
            return np.isin(numbered.rows, rows)

        rows, kept = meets(self.records, None), meets(self.known, self.records)
        if any(name in self.records.columns for name, _ in conditions):
            kept &= np.bincount(self.owners[rows], minlength=len(kept)) > 0
        rows &= kept[self.owners]
        asked = ", ".join(where)
        require(rows.any(), f"{self.records.name}: no record meets {option('where')} {asked}.")
        note = Message(
            f"{kept.sum():,} of {len(kept):,} patients meet the {option('where')} conditions."
        )
        criterion = Criterion(tuple(f"{n}={v}" for n, v in conditions), int(np.sum(~kept)))
        return replace(
            self,
            records=replace(self.records.take(np.flatnonzero(rows)), criteria=(criterion,)),
            ids=self.ids[kept],
            owners=(kept.cumsum() - 1)[self.owners[rows]],
            known=self.known.take(np.flatnonzero(kept)),
            notes=(*self.notes, note),
        )


def _joined(
    ids: np.ndarray, patients: Source, id: str, records: str
) -> tuple[np.ndarray, Source, tuple[str, ...]]:
    name = patients.require(id, option("id"))
    listed = identify(patients, name, None, f" in the file of {option('patients')}")
    ids, listed = _alike(ids, listed)
    rows = find_ids(ids, listed, records, patients.name)
    unlisted = np.count_nonzero(rows < 0)
    warning = f"{unlisted:,} of {len(ids):,} patients with records are not in {patients.name}."
    extra = np.setdiff1d(np.arange(len(listed)), rows)
    rows = np.r_[rows, extra]
    columns = {n: taken(raw, rows) for n, raw in patients.columns.items() if n != name}
    known = replace(patients, columns=columns, rows=np.r_[patients.rows, 0][rows])
    return np.concatenate([ids, listed[extra]]), known, (warning,) if unlisted else ()


def find_ids(ids: np.ndarray, listed: np.ndarray, records: str, patients: str) -> IntArray:
    """Each of the ids of the file ``records`` among those of ``patients``, or -1."""
    ids, listed = _alike(ids, listed)
    rows = pd.Index(listed).get_indexer(pd.Index(ids))
    require(
        (rows >= 0).any(),
        f"{patients} has none of the ids in {records}: it has {quoted(listed, 3)}, against "
        f"{quoted(ids, 3)}.",
        "Write the ids the same way in both.",
    )
    return rows


def _alike(*ids: np.ndarray) -> list[np.ndarray]:
    same = len({each.dtype for each in ids}) == 1
    return [each if same else np.array([*map(spell, each.tolist())], object) for each in ids]


def taken(raw: Raw, rows: IntArray) -> Raw:
    """The given rows, where -1 is an empty cell."""
    if isinstance(raw, np.ndarray):
        return raw[rows] if (rows >= 0).all() else np.r_[raw.astype(float), np.nan][rows]
    if isinstance(raw, pd.Categorical):
        return raw.take(rows, allow_fill=True)
    return raw.take(pa.array(rows, mask=rows < 0))


def _raw_ids(ids: np.ndarray) -> Raw:
    return pa.array(ids, pa.string()) if ids.dtype == object else ids
