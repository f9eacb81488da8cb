"""Tables as the sheets of one workbook, in which text is only ever text."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from os import PathLike

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from subphenotype.io.atomic import atomic_write

# Excel's limits are 1,048,576 rows and 16,384 columns. A sheet stops sooner, since a cell takes
# several microseconds to write and nobody scrolls so far.
MOST_CELLS = 500_000
_MOST_COLUMNS = 16_384
_LONGEST_NAME = 31
_LONGEST_TEXT = 32_767
_WIDTHS = (9, 45)  # characters
_MEASURED_ROWS = 50
_CONTENTS = "contents"
_PART = " (part)"
_CREATED = datetime(2000, 1, 1)  # so that the same tables give the same bytes


def write_workbook(tables: Mapping[str, pd.DataFrame], path: str | PathLike[str]) -> None:
    """Write a sheet that lists the tables, and then a sheet for each.

    A table too large for a sheet is cut, which its sheet's name and the list both say.
    """
    sheets: dict[str, pd.DataFrame] = {}
    listed = []
    for name, table in tables.items():
        kept = table.iloc[: MOST_CELLS // max(table.shape[1], 1), :_MOST_COLUMNS]
        cut = kept.shape != table.shape
        sheet = _sheet_name(name, _PART * cut, [_CONTENTS, "history", *sheets])
        sheets[sheet] = kept
        note = f"Only the first {len(kept):,} rows of {kept.shape[1]:,} columns are here." * cut
        listed.append((sheet, len(table), f"tables/{name}.csv", note))
    contents = pd.DataFrame(listed, columns=["sheet", "rows", "file", "note"])
    # In memory, since temporary files would lie outside the results folder.
    with atomic_write(path) as stream, Workbook(stream, {"in_memory": True}) as book:
        book.set_properties({"created": _CREATED})
        heading = book.add_format({"bold": True, "bottom": 1})
        for sheet, table in ({_CONTENTS: contents} | sheets).items():
            page = book.add_worksheet(sheet)
            page.set_row(0, None, heading)
            page.freeze_panes(1, 0)
            for at, (title, column) in enumerate(table.items()):
                _write_column(page, at, [str(title), *column.astype(object).tolist()])


def _sheet_name(name: str, suffix: str, taken: Iterable[str]) -> str:
    """Excel bars some marks, and tells no case apart."""
    stem, used = re.sub(r"[^\w .-]", "_", name) or "table", {each.casefold() for each in taken}
    endings = (f"{f' {n}' * (n > 1)}{suffix}" for n in range(1, len(used) + 2))
    names = (stem[: _LONGEST_NAME - len(ending)] + ending for ending in endings)
    return next(each for each in names if each.casefold() not in used)


def _write_column(page: Worksheet, at: int, values: list[object]) -> None:
    lengths = (len(value) for value in values[:_MEASURED_ROWS] if isinstance(value, str))
    page.set_column(at, at, min(max(_WIDTHS[0], *lengths), _WIDTHS[1]) + 2)
    for row, value in enumerate(values):
        value = value.item() if hasattr(value, "item") else value
        if isinstance(value, bool):
            page.write_boolean(row, at, value)
        elif isinstance(value, int | float) and math.isfinite(value):
            page.write_number(row, at, value)
        elif pd.isna(value) is not True and (text := str(value)):
            text = text.encode(errors="replace").decode()[:_LONGEST_TEXT]
            if text.startswith("<r>") and text.endswith("</r>"):  # or it would be taken for XML
                page.write_rich_string(row, at, text[0], text[1], text[2:])
            else:
                page.write_string(row, at, text)
