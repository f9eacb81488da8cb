"""Finding the table on a page that also has titles, blank rows and totals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.arrays import BoolArray, IntArray
from subphenotype.core.errors import listing, require
from subphenotype.core.parsing.source import Raw, Source, column_names
from subphenotype.core.parsing.spelling import DecimalMark, fold, tidy, to_number

# The header is looked for in this many rows.
HEAD_ROWS = 60
# Fewer rising numbers than this could be a patient's values, rather than years or wavelengths.
_RISING_NAMES = 8
# A longer run of blank rows at the end is a spreadsheet's padding, not patients.
_MOST_CLOSING_BLANKS = 10
_TOTALS = re.compile(r"(grand )?(totals?|sum|mean|average|median)( \w+)?:?")


@dataclass(frozen=True, eq=False)
class Grid:
    """A header and the text below it.

    Attributes
    ----------
    title_rows : how many filled rows came before the header.
    spaced : whether empty lines lie among the rows, so that a blank row is surely no patient.
    """

    name: str
    header: Sequence[str]
    columns: Sequence[Raw]
    rows: IntArray
    title_rows: int
    decimal: DecimalMark = ""
    spaced: bool = False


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
        f"{name}: row {at + 1} holds numbers where the column names should be. "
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


def trimmed(grid: Grid, keep_blank_unless: str | None = None) -> Source:
    """The table without its empty unnamed columns, blank rows and closing row of totals."""
    names = column_names(grid.header, grid.name)
    columns = {
        name: column
        for name, cell, column in zip(names, grid.header, grid.columns, strict=True)
        if cell.strip() or not _blank(column).all()
    }
    source = Source(grid.name, columns, grid.rows, grid.decimal)
    notes = [f"{grid.title_rows} title rows above the header were skipped."] * bool(grid.title_rows)
    skipped = np.ones(len(source), dtype=bool)
    for column in columns.values():
        skipped &= _blank(column)
        if not skipped.any():
            break
    filled = np.flatnonzero(~skipped)
    if len(filled):
        last = int(filled[-1])
        totals = len(filled) > 1 and _is_totals(source, last)
        if keep_blank_unless is not None and not (grid.spaced or source.find(keep_blank_unless)):
            padded = len(source) - last - 1 > _MOST_CLOSING_BLANKS
            skipped[: filled[-2] if totals else last if padded else None] = False
        if (between := np.flatnonzero(skipped[:last])).size:
            notes.append(f"Blank rows were skipped: {listing(source.rows[between])}.")
        if totals:
            skipped[last] = True
            notes.append(f"Row {source.rows[last]} holds totals and was skipped.")
    if skipped.any():
        source = source.take(np.flatnonzero(~skipped))
    return replace(source, notes=tuple(notes))


def _blank(column: Raw) -> BoolArray:
    lengths = pc.binary_length(pc.utf8_trim_whitespace(column))
    return lengths.to_numpy(zero_copy_only=False) == 0


def _is_totals(source: Source, row: int) -> bool:
    """Whether the row's only word is one like "Total", which is no level of its column."""
    label: tuple[Raw, pa.Scalar] | None = None
    for column in source.columns.values():
        text = column[row].as_py()
        if text.strip() and _number(text) is None:
            if label or not _TOTALS.fullmatch(fold(text)):
                return False
            label = column, column[row]
    return label is not None and pc.sum(pc.equal(*label)).as_py() == 1
