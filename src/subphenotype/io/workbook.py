"""Excel and OpenDocument workbooks."""

from pathlib import Path
from typing import Any

import numpy as np

from subphenotype.core.arrays import IntArray
from subphenotype.core.errors import InputError, quoted, require, suggestion
from subphenotype.core.limits import require_size
from subphenotype.core.parsing.source import as_text
from subphenotype.core.parsing.spelling import fold, spell
from subphenotype.io.decimals import decimal_mark
from subphenotype.io.layout import HEAD_ROWS, Block, Grid, find_header


def read_workbook(file: Path, sheet: str | int | None, option: str = "") -> Grid:
    """The cells of one sheet: the one asked for, or the only one that holds a table.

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
    except CalamineError as error:
        raise InputError(
            f"{file.name} is damaged, has a password, or is not a workbook. "
            "Open it and save it again as .xlsx or CSV."
        ) from error
    head = [list(map(spell, row)) for row in cells[: page.start[0] + HEAD_ROWS]]
    at, titles = find_header(head, name)
    columns = [column[1:] for column in zip(*cells[at:], strict=True)]
    return Grid(name, head[at], [_block(columns, np.arange(at + 2, len(cells) + 1), name)], titles)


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
    pages = [page for page in (_page(book, name) for name in book.sheet_names) if page.height]
    require(pages, f"{file.name} is empty.")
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
    names = {str(at): name for at, name in enumerate(book.sheet_names, 1)}
    names |= {fold(name): name for name in book.sheet_names}
    require(
        fold(str(sheet)) in names,
        f'{file.name} has no sheet "{sheet}".{suggestion(str(sheet), book.sheet_names)} '
        f"Its sheets, numbered from 1, are {quoted(book.sheet_names, 20)}.",
    )
    return _page(book, names[fold(str(sheet))])


def _page(book: Any, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=False)
