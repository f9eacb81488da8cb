"""Finding the table on a page that also has titles, blank rows and totals."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.arrays import BoolArray, IntArray
from subphenotype.core.errors import listing, require
from subphenotype.core.limits import require_size
from subphenotype.data.parsing.declaration import Declaration
from subphenotype.data.parsing.source import Parts, Raw, Source, column_names
from subphenotype.data.parsing.spelling import DecimalMark, tidy, to_number
from subphenotype.data.parsing.summary_rows import closing_rows, headings

# The header is looked for in this many rows.
HEAD_ROWS = 60
# Fewer rising numbers than this could be a patient's values, rather than years or wavelengths.
_RISING_NAMES = 8
# A longer run of blank rows at the end is a spreadsheet's padding, not patients.
_MAX_CLOSING_BLANKS = 10


@dataclass(frozen=True, eq=False)
class Block:
    """Some ``rows`` of text. If ``spaced`` by empty lines, a blank row is surely no patient."""

    columns: Sequence[Raw]
    rows: IntArray
    decimal: DecimalMark = ""
    spaced: bool = False


@dataclass(frozen=True, eq=False)
class Grid:
    """A header, the text below it, and how many filled rows came before it."""

    name: str
    header: Sequence[str]
    blocks: Iterable[Block]
    title_rows: int


def find_header(head: Sequence[Sequence[str]], name: str) -> tuple[int, int]:
    """The position of the row of column names, and the number of title rows above it."""
    filled = [sum(map(bool, map(str.strip, row))) for row in head]
    widest = max(filled, default=0)
    require(widest, f"{name} is empty.")
    at = next(j for j, count in enumerate(filled) if count > widest / 2)
    fullest = filled.index(widest)
    lacks_index_name = filled[at] == widest - 1 and not head[at][0].strip()
    if fullest > at and not lacks_index_name and _reads_as_names(head, fullest):
        at = fullest
    titles = sum(map(bool, filled[:at]))
    numbers = [number for cell in head[at] if (number := _number(cell)) is not None]
    steps = np.diff(numbers)
    rising = (steps > 0).all() and (len(numbers) >= _RISING_NAMES or (steps == 1).all())
    require(
        len(numbers) <= filled[at] / 2 or (rising and len(numbers) > 1 and not titles),
        f"{name}: row {at + 1} holds numbers where the column names should be.",
        "Add a row of names above the data, with one name for each column.",
    )
    return at, titles


def _number(cell: str) -> float | None:
    number = to_number(tidy(cell), ".")
    return to_number(tidy(cell), ",") if number is None else number


def _reads_as_names(head: Sequence[Sequence[str]], at: int) -> bool:
    """Names are not numbers, and do not come again in their own columns."""
    names = head[at]
    others = (row for j, row in enumerate(head) if j != at)
    return all(_number(cell) is None for cell in names) and not any(
        cell == name for row in others for cell, name in zip(row, names, strict=False) if name
    )


def trimmed(grid: Grid, keep_blank_unless: str | None = None) -> Parts[Source]:
    """The table without its empty unnamed columns, blank rows, units, totals and footnotes.

    The last part has the notes.
    """
    names = column_names(grid.header, grid.name)
    used = {
        at: name
        for at, (name, cell) in enumerate(zip(names, grid.header, strict=True))
        if cell.strip()
    }
    for block in grid.blocks if len(used) < len(names) else ():
        unnamed = set(range(len(names))) - used.keys()
        used |= {at: names[at] for at in unnamed if not _blank(block.columns[at]).all()}
        if len(used) == len(names):
            break
    used = dict(sorted(used.items()))

    @cache
    def keeps_blanks() -> bool:
        named = Source(grid.name, dict.fromkeys(used.values()), np.arange(0))
        if keep_blank_unless is None or named.find(keep_blank_unless):
            return False
        return not any(block.spaced for block in grid.blocks)

    sources = Parts(
        lambda: (
            Source(grid.name, {name: b.columns[at] for at, name in used.items()}, b.rows, b.decimal)
            for b in grid.blocks
        )
    )
    return Parts(lambda: _without_padding(_below_headings(sources), keeps_blanks, grid.title_rows))


def _below_headings(sources: Iterable[Source]) -> Iterator[Source]:
    """Rows of units or labels under the header become the columns' labels, in every part."""
    book: dict[str, Declaration] = {}
    notes: tuple[str, ...] = ()
    for at, source in enumerate(sources):
        count, labels = (0, {}) if at else headings(source)
        if count:
            book = {name: Declaration(label) for name, label in labels.items()}
            rows = source.locate(np.arange(len(source)) < count)
            notes = (f"The units or labels in {rows} went to the columns' labels.",)
        kept = source.take(np.arange(count, len(source))) if count else source
        yield replace(kept, book=book, notes=notes)


def _without_padding(
    sources: Iterable[Source], keeps_blanks: Callable[[], bool], title_rows: int
) -> Iterator[Source]:
    notes = [f"{title_rows} title rows above the header were skipped."] if title_rows else []
    between = []
    for source, is_last in _with_whole_ending(sources):
        skipped = _blank_rows(source)
        filled = np.flatnonzero(~skipped)
        end, totals, footnotes = len(source), 0, 0
        if is_last:
            end = int(filled[-1]) if len(filled) else 0
            totals, footnotes = closing_rows(source.take(filled) if skipped.any() else source)
        closing = totals + footnotes
        if skipped.any() and (len(filled) or not is_last) and keeps_blanks():
            padded = len(source) - end - 1 > _MAX_CLOSING_BLANKS
            skipped[: filled[-1 - closing] if closing else end if padded else None] = False
        between.append(source.rows[:end][skipped[:end]])
        if is_last and len(rows := np.concatenate(between)):
            notes.append(f"Blank rows were skipped: {listing(rows)}.")
        if closing:
            skipped[filled[-closing:]] = True
            rows = source.rows[filled[-closing:]]
            notes += _closing_notes(rows[:totals], rows[totals:])
        kept = source.take(np.flatnonzero(~skipped)) if skipped.any() else source
        if len(kept) or is_last:
            yield replace(kept, notes=(*source.notes, *notes) if is_last else ())


def _closing_notes(totals: IntArray, footnotes: IntArray) -> list[str]:
    notes = []
    if len(totals) == 1:
        notes.append(f"Row {totals[0]} holds totals and was skipped.")
    elif len(totals):
        notes.append(f"Rows {listing(totals)} hold totals or other summaries and were skipped.")
    if len(footnotes):
        notes.append(f"Rows of footnotes below the table were skipped: {listing(footnotes)}.")
    return notes


def _with_whole_ending(sources: Iterable[Source]) -> Iterator[tuple[Source, bool]]:
    """Each part, and whether it is the last, which is long and has the last two filled rows."""
    held: list[Source] = []
    for source in sources:
        if len(held) > 1 and np.count_nonzero(~_blank_rows(source)) > 1:
            yield whole(held[:-1]), False
            del held[:-1]
        held.append(source)
    yield whole(held), True


def whole(parts: Iterable[Source]) -> Source:
    """The parts of a table of text as one, without a copy."""
    read, rows = [], 0
    for part in parts:
        read.append(part)
        require_size(part.name, rows := rows + len(part))
    columns = {name: joined(part.columns[name] for part in read) for name in read[0].columns}
    return replace(read[-1], columns=columns, rows=np.concatenate([part.rows for part in read]))


def joined(columns: Iterable[Raw]) -> Raw:
    """Columns of text, end to end."""
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    return pa.chunked_array(chunks, pa.string())


def _blank_rows(source: Source) -> BoolArray:
    blank = np.ones(len(source), dtype=bool)
    for column in source.columns.values():
        blank &= _blank(column)
        if not blank.any():
            break
    return blank


def _blank(column: Raw) -> BoolArray:
    lengths = pc.binary_length(pc.utf8_trim_whitespace(column))
    return lengths.to_numpy(zero_copy_only=False) == 0
