"""Excel and OpenDocument workbooks."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np

from subphenotype.core.arrays import IntArray
from subphenotype.core.errors import InputError, listing, quoted, require, suggestion
from subphenotype.core.limits import require_size
from subphenotype.core.parsing.source import as_text
from subphenotype.core.parsing.spelling import fold, spell
from subphenotype.io.decimals import decimal_mark
from subphenotype.io.layout import HEAD_ROWS, Block, Grid, find_header
from subphenotype.io.sheet_view import Merge, sheet_view


def read_workbook(file: Path, sheet: str | int | None, option: str = "") -> tuple[Grid, list[str]]:
    """The cells of one sheet: the one asked for, or the only visible one that holds a table.

    They come with notes on where they differ from what the user sees.
    The file of an ``option`` such as codebook has no ``--sheet``; its sheet goes by that name.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            if option in map(fold, book.sheet_names):
                sheet = option
            page = (
                _only_sheet(book, file, option)
                if sheet is None
                else _named_sheet(book, file, sheet)
            )
            name = f'{file.name}, sheet "{page.name}"' if len(book.sheet_names) > 1 else file.name
            require(page.height, f"{name} is empty.")
            require_size(name, page.height - 1, page.width)
            cells = page.to_python(skip_empty_area=False)
        view = sheet_view(file, page.name, len(cells), len(cells[0]))
    except (CalamineError, BadZipFile, ParseError) as error:
        raise InputError(
            f"{file.name} is damaged, has a password, or is not a workbook. "
            "Open it and save it again as .xlsx or CSV."
        ) from error
    head = [list(map(spell, row)) for row in cells[: page.start[0] + HEAD_ROWS]]
    at, titles = find_header(head, name)
    notes = _hidden_notes(cells, at, view.hidden_rows, view.hidden_columns)
    notes += _fill_merged(cells, at, view.merges or _merges(page))
    columns = [column[1:] for column in zip(*cells[at:], strict=True)]
    block = _block(columns, np.arange(at + 2, len(cells) + 1), name)
    return Grid(name, list(map(spell, cells[at])), [block], titles), notes


def _merges(page: Any) -> list[Merge]:
    from python_calamine import MergedCellsNotSupported

    try:
        return sorted(page.merged_cell_ranges)
    except MergedCellsNotSupported:
        return []


def _fill_merged(cells: list[list[Any]], header: int, merges: list[Merge]) -> list[str]:
    """Give each row the value of the merged cell that it shares, and say what was done.

    A row with no value of its own stays blank. A value merged across columns belongs to the first.
    """
    filled = {row for row in range(header, len(cells)) if _has_value(cells[row])} if merges else ()
    down, across = set(), []
    for (top, left), (bottom, right) in merges:
        if top >= len(cells) or not _has_value(cells[top][left : left + 1]):
            continue
        last = min(bottom, len(cells) - 1 if top > header else header)
        for row in range(top + 1, last + 1):
            if row in filled:
                cells[row][left] = cells[top][left]
                if row > header:
                    down.add(left)
        if top > header and right > left:
            across.append(top + 1)
    notes = []
    if down:
        names = quoted(spell(cells[header][column]) for column in sorted(down))
        notes.append(f"In {names}, a merged cell's value was given to each of its rows.")
    if across:
        notes.append(
            f"Cells are merged across columns in rows {listing(dict.fromkeys(across))}. "
            "The first column has the value, and it is missing in the others."
        )
    return notes


def _hidden_notes(
    cells: list[list[Any]], header: int, rows: list[int], columns: list[int]
) -> list[str]:
    """Hidden cells are read, since a filter that was left on must not lose patients."""
    notes = []
    if numbers := [row + 1 for row in rows if header < row < len(cells) and _has_value(cells[row])]:
        notes.append(
            f"Rows that are hidden or filtered out in the sheet were read too: {listing(numbers)}. "
            "To leave them out, delete them or use --where."
        )
    if names := [name for column in columns if (name := spell(cells[header][column]).strip())]:
        notes.append(
            f"Columns that are hidden in the sheet were read too: {quoted(names)}. "
            "To leave them out, use --exclude."
        )
    return notes


def _has_value(cells: list[Any]) -> bool:
    return any(cell != "" for cell in cells)


def _block(columns: list[tuple[Any, ...]], rows: IntArray, name: str) -> Block:
    """Numbers that were typed as text may have decimal commas; the true numbers then get them."""
    typed = as_text([cell for column in columns for cell in column if isinstance(cell, str)])
    if decimal_mark([typed], ",", name) != ",":
        return Block([as_text(column) for column in columns], rows)
    spelled = (
        [spell(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in column]
        for column in columns
    )
    return Block(list(map(as_text, spelled)), rows, ",")


def _only_sheet(book: Any, file: Path, option: str) -> Any:
    pages = [page for page in (_page(book, name) for name in _visible(book)) if page.height]
    require(pages, f"{file.name} is empty.{_hidden_sheets(book)}")
    tables = [page for page in pages if page.width > 1]  # a lone column beside those is notes
    if len(tables) == 1:
        return tables[0]
    remedy = f'Name the one for --{option} "{option}".' if option else "Choose one with --sheet."
    require(
        len(pages) == 1,
        f"{file.name} has data in {len(pages)} sheets: {quoted((p.name for p in pages), 20)}. "
        + remedy,
    )
    return pages[0]


def _named_sheet(book: Any, file: Path, sheet: str | int) -> Any:
    names = {str(at): name for at, name in enumerate(_visible(book), 1)}
    names |= {fold(name): name for name in book.sheet_names}
    require(
        fold(str(sheet)) in names,
        f'{file.name} has no sheet "{sheet}".{suggestion(str(sheet), book.sheet_names)} '
        f"Its sheets, numbered from 1, are {quoted(_visible(book), 20)}.{_hidden_sheets(book)}",
    )
    return _page(book, names[fold(str(sheet))])


def _page(book: Any, name: str) -> Any:
    from python_calamine import MergedCellsNotSupported

    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _visible(book: Any) -> list[str]:
    """The sheets whose tabs the user sees and counts."""
    from python_calamine import SheetVisibleEnum

    return [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]


def _hidden_sheets(book: Any) -> str:
    visible = _visible(book)
    hidden = [name for name in book.sheet_names if name not in visible]
    return f" Hidden sheets are read only by name: {quoted(hidden, 20)}." if hidden else ""
