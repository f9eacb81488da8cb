"""Tables as CSV files or as a workbook. In both, text is only ever text."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.arrays import FloatArray
from subphenotype.data.parsing.source import Raw, as_text
from subphenotype.io.atomic import atomic_write

if TYPE_CHECKING:
    from xlsxwriter.worksheet import Worksheet

_DIGITS = 10
_NUMBER_FORMAT = f"%.{_DIGITS}g"
_CELLS_AT_ONCE = 2_000_000
_SPACE = r"[\s\pZ\x0b\x1c-\x1f\x85]*"
# Spreadsheets run a cell that starts with one of these marks (OWASP, "CSV injection").
_FORMULA = rf"^{_SPACE}[=+\-@]"
_NUMBER = rf"^{_SPACE}[-+]([.,]?\d[\d.,]*([eE][-+]?\d+)?%?|inf){_SPACE}$"
_SPECIAL = np.isin(np.arange(256), list(b'=+-@,"\r\n'))

# Excel's limits are 1,048,576 rows and 16,384 columns. A sheet stops sooner, since a cell takes
# several microseconds to write and nobody scrolls so far.
MAX_CELLS = 500_000
_MAX_COLUMNS = 16_384
_MAX_NAME_LENGTH = 31
_MAX_TEXT_LENGTH = 32_767
_WIDTHS = (9, 45)  # characters
_MEASURED_ROWS = 50
_CONTENTS = "contents"
_PART = " (part)"
_CREATED = datetime(2000, 1, 1)  # so that the same tables give the same bytes


def write_csv(table: pd.DataFrame | Iterable[pd.DataFrame], path: str | PathLike[str]) -> None:
    """Write a table, or its parts, as UTF-8, whole or not at all, leaving missing values empty."""
    with atomic_write(path) as stream:
        for part in [table] if isinstance(table, pd.DataFrame) else table:
            if not stream.tell():
                stream.write(_lines([_safe(pa.array([_text(name)])) for name in part.columns]))
            step = _CELLS_AT_ONCE // max(part.shape[1], 1) + 1
            for start in range(0, len(part), step):
                stream.write(_lines([_cells(c) for _, c in part[start : start + step].items()]))


def with_exact_ids(assignments: pd.DataFrame) -> pd.DataFrame:
    """The first column as text if it holds decimals, so that those ids are not rounded."""
    ids = assignments.iloc[:, 0]
    if ids.dtype.kind != "f":
        return assignments
    return assignments.assign(**{ids.name: as_text(ids.tolist()).to_numpy(zero_copy_only=False)})


def _lines(columns: list[Raw]) -> bytes:
    """The rows as CSV. Arrow's own writer would put quotes round every text."""
    if not columns:
        return b"\n"
    columns = [column.fill_null("") for column in columns]
    rows = pc.binary_join_element_wise(*columns, ",")
    if len(columns) == 1:  # readers skip an empty line
        rows = pc.if_else(pc.equal(rows, ""), '""', rows)
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")
    return text[0].as_buffer().to_pybytes() + b"\n"


def _cells(column: pd.Series) -> Raw:
    if column.dtype.kind == "f":
        return _numbers(column.to_numpy(float, na_value=np.nan))
    if column.dtype.kind in "iu" or pd.api.types.infer_dtype(column) == "string":
        texts = pa.array(column, from_pandas=True).cast(pa.string())
        texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
        return texts if column.dtype.kind in "iu" else _safe(texts)
    if column.dtype == object:  # True and 1 are equal, so mixed values cannot be pooled
        return _safe(pa.array(map(_text, column.where(column.notna(), "")), pa.string()))
    at, distinct = pd.factorize(column)
    return _safe(pa.array([*map(_text, distinct), ""])).take(at % (len(distinct) + 1))


def _numbers(values: FloatArray) -> Raw:
    """As ``_NUMBER_FORMAT``. Arrow prints the rounded numbers; Python only the awkward ones."""
    size = np.abs(values)
    plain = (size >= 1e-4) & (size < 1e9)
    size = np.where(plain, size, 1)
    scale = 10.0 ** (_DIGITS - 1 - np.floor(np.log10(size)))
    scaled = size * scale
    rounded = np.rint(scaled)
    plain &= np.abs(scaled - rounded) < 0.4999  # a near tie needs exact arithmetic
    numbers = np.where(plain, np.copysign(rounded / scale, values), values)
    texts = pa.array(numbers, from_pandas=True).cast(pa.string())
    awkward = ~plain & (np.abs(values) > 0)
    exact = pa.array([_NUMBER_FORMAT % value for value in values[awkward].tolist()], pa.string())
    return pc.replace_with_mask(texts, pa.array(awkward), exact) if len(exact) else texts


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return _NUMBER_FORMAT % value if isinstance(value, float) else str(value)


def _safe(texts: Raw) -> Raw:
    """Quoted where needed, and never a formula."""
    if not _SPECIAL[np.frombuffer(texts.buffers()[2] or b"", np.uint8)].any():
        return texts
    texts = pc.replace_substring(pc.replace_substring(texts, "\r\n", "\n"), "\r", "\n")
    formula = pc.match_substring_regex(texts, _FORMULA)
    if pc.any(formula).as_py():
        formula = pc.and_not(formula, pc.match_substring_regex(texts, _NUMBER))
        texts = pc.if_else(formula, pc.binary_join_element_wise("'", texts, ""), texts)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, '[,"\n]'), quoted, texts)


def write_workbook(tables: Mapping[str, pd.DataFrame], path: str | PathLike[str]) -> None:
    """Write a sheet that lists the tables, and then a sheet for each.

    A table too large for a sheet is cut, which its sheet's name and the list both say.
    """
    from xlsxwriter import Workbook

    sheets: dict[str, pd.DataFrame] = {}
    listed = []
    for name, table in tables.items():
        kept = table.iloc[: MAX_CELLS // max(table.shape[1], 1), :_MAX_COLUMNS]
        cut = kept.shape != table.shape
        sheet = _sheet_name(name, _PART if cut else "", [_CONTENTS, "history", *sheets])
        sheets[sheet] = kept
        note = f"Only the first {len(kept):,} rows of {kept.shape[1]:,} columns are here."
        listed.append((sheet, len(table), f"tables/{name}.csv", note if cut else ""))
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
    """A name without the marks that Excel bars, unlike those ``taken`` in any letter case."""
    stem, used = re.sub(r"[^\w .-]", "_", name) or "table", {each.casefold() for each in taken}
    endings = [suffix, *(f" {n}{suffix}" for n in range(2, len(used) + 2))]
    names = (stem[: _MAX_NAME_LENGTH - len(ending)] + ending for ending in endings)
    return next(each for each in names if each.casefold() not in used)


def _write_column(page: "Worksheet", at: int, values: list[object]) -> None:
    lengths = (len(value) for value in values[:_MEASURED_ROWS] if isinstance(value, str))
    page.set_column(at, at, min(max(_WIDTHS[0], *lengths), _WIDTHS[1]) + 2)
    for row, value in enumerate(values):
        value = value.item() if hasattr(value, "item") else value
        if isinstance(value, bool):
            page.write_boolean(row, at, value)
        elif isinstance(value, int | float) and math.isfinite(value):
            page.write_number(row, at, value)
        elif pd.isna(value) is not True and (text := str(value)):
            text = text.encode(errors="replace").decode()[:_MAX_TEXT_LENGTH]
            if text.startswith("<r>") and text.endswith("</r>"):  # or it would be taken for XML
                page.write_rich_string(row, at, text[0], text[1], text[2:])
            else:
                page.write_string(row, at, text)
