"""Text files with a separator between cells."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from subphenotype.core.arrays import IntArray
from subphenotype.core.errors import InputError, require
from subphenotype.core.limits import require_size
from subphenotype.core.memory import require_memory
from subphenotype.core.parsing.source import Raw
from subphenotype.core.parsing.spelling import DecimalMark
from subphenotype.io.layout import HEAD_ROWS, Grid, find_header

# A tie goes to the first: commas also occur inside numbers.
_SEPARATORS = "\t;|,"
_BLOCK = 1 << 24
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_EMPTY_LINES = (b"\n\n", b"\r\r", b"\n\r\n")
_SAMPLE_CELLS = 500_000
_COPIES = 4  # of a matrix's text, at most, while it is turned into numbers
# In a comma-separated file, a few cells like "1,2" may be lists of answers.
_DECIMALS_AMONG_COMMAS = 10
_HOW_TO_SAVE = 'In Excel, choose Save As and "CSV UTF-8", or use the workbook itself.'


def read_delimited(file: Path) -> Grid:
    """The cells of a CSV, TSV or similar file, which may be gzipped."""
    data, separator, head, ends = _opened(file)
    at, titles = find_header(head, file.name)
    header = _padded(head[at], head[at + 1 :])
    if data.endswith(_EMPTY_LINES):
        data = data.rstrip(b"\r\n") + b"\n"
    start = min(ends[at], len(data))
    columns, rows = _body(data, start, separator, len(header), at + 2, file.name)
    spaced = any(data.find(line, start - 1) >= 0 for line in _EMPTY_LINES)
    decimal = _decimal(columns, separator, file.name)
    return Grid(file.name, header, columns, rows, titles, decimal, spaced)


def read_cells(file: Path) -> tuple[list[str], list[Raw], DecimalMark]:
    """A file that may have no header: its first row, the columns below, and its decimal mark."""
    data, separator, head, ends = _opened(file)
    require_memory(_COPIES * len(data), f"Reading {file.name}", "Save it as .npy.")
    require(head and head[0], f"{file.name} is empty, or starts with a blank line.")
    data = data.rstrip(b"\r\n")
    width = len(head[0]) + (len(head) > 1 and len(head[1]) == len(head[0]) + 1)
    columns = _body(data, min(ends[0], len(data)), separator, width, 2, file.name)[0]
    return [cell.strip() for cell in head[0]], columns, _decimal(columns, separator, file.name)


def _opened(file: Path) -> tuple[bytes, str, list[list[str]], list[int]]:
    """The file's bytes, its separator, its first rows and where each of those ends."""
    data = _read_bytes(file)
    try:
        binary = "\0\0" in data.decode("utf-8")[:4096] or data[1:4:2] == b"\0\0"
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file.name} is not UTF-8 text (line {line}). {_HOW_TO_SAVE}") from error
    require(not binary, f"{file.name} is not UTF-8 text. {_HOW_TO_SAVE}")
    start = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
    hint = re.compile(rb'"?sep=([\t -~])"?(?:\r\n|\r|\n)').match(data, start)
    start = hint.end() if hint else start
    try:
        separator = hint[1].decode() if hint else _separator(data, start)
        head, ends = _head(data, start, separator)
    except csv.Error as error:
        raise InputError(f"{file.name} is not a table, or has a quote left open.") from error
    require_size(file.name, columns=max(map(len, head), default=0))
    return data, separator, head, ends


def _read_bytes(file: Path) -> bytes:
    buffer, lines = io.BytesIO(), 0
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            while block := stream.read(_BLOCK):
                lines += block.count(b"\n")
                require_size(file.name, rows=lines - 1)
                buffer.write(block)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file.name} is cut short or is not gzip. Copy it again.") from error
    return buffer.getvalue()


def _head(data: bytes, start: int, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the offset at which each ends."""
    end = start

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(data, start):
            end = line.end()
            yield line[0].decode()

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=separator != " ")
    rows = [(row, end) for row in islice(reader, HEAD_ROWS)]
    return [row for row, _ in rows], [offset for _, offset in rows]


def _separator(data: bytes, start: int) -> str:
    """The mark that splits the most rows into one number of cells."""

    def agreement(separator: str) -> float:
        try:
            widths = [len(row) for row in _head(data, start, separator)[0] if row]
        except csv.Error:
            return 0
        split = Counter(width for width in widths if width > 1)
        return max(split.values()) / len(widths) if split else 0

    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return " " if agreement(" ") == 1 else ","


def _padded(header: list[str], below: list[list[str]]) -> list[str]:
    """The header, as wide as the rows if the two differ only by empty cells at the end."""
    widths = {len(row) for row in below if "".join(row).strip()}
    width = widths.pop() if len(widths) == 1 else len(header)
    shared = min(width, len(header))
    if any("".join(row[shared:]).strip() for row in (header, *below)):
        return header
    return header[:shared] + [""] * (width - shared)


def _body(
    data: bytes, start: int, separator: str, width: int, first_row: int, name: str
) -> tuple[list[Raw], IntArray]:
    """Every column as text, and each row's number."""
    if start == len(data):
        return [pa.array([], pa.string())] * width, np.arange(0)
    blank: list[int] = []
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(f"{separator} \t\x1a"):
            ragged.append(row)
            return "error"
        blank.append(row.number - 1)
        return "skip"

    body: Any = memoryview(data)[start:]
    if data.find(f'{separator} "'.encode(), start) >= 0:  # Arrow takes this quote for text
        spaces = rb'("[^"]*")|(?<=%b) +(?=")' % re.escape(separator.encode())
        body = re.sub(spaces, rb"\1", data[start:])
    names = [str(j) for j in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(body),
            arrow_csv.ReadOptions(use_threads=False, block_size=_BLOCK, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid as error:
        require(ragged, f"{name} has a quote left open, or a row too long to be a patient's.")
        raise InputError(
            f"{name}, row {ragged[0].number + first_row - 1}: the header has {width} cells "
            f"but this row has {ragged[0].actual_columns}. Look for a stray {separator!r} or "
            "quote, a note below the table, or a file that was cut short."
        ) from error
    rows = np.delete(np.arange(len(table) + len(blank)), blank) + first_row
    if data.find(b'"', start) >= 0 and data.count(b"\n", start) > len(table) + len(blank) - 1:
        _require_closed_quotes(table.columns, rows, separator, name, data.count(b"\n", start))
    return table.columns, rows


def _require_closed_quotes(
    columns: list[Raw], rows: IntArray, separator: str, name: str, lines: int
) -> None:
    """A quote left open swallows the rows after it without a trace, into one cell."""
    if lines == len(rows) and not columns[-1][-1].as_py().endswith("\n"):
        return
    for column in columns:
        for at in np.flatnonzero(pc.match_substring(column, "\n").to_numpy()):
            later = column[at].as_py().split("\n")[1:]
            whole_rows = sum(line.count(separator) == len(columns) - 1 for line in later)
            require(
                whole_rows < len(later) / 2 or (len(columns) < 3 and len(later) < 2),
                f"{name}, row {rows[at]}: a quote is left open, and takes in the rows below. "
                "Close or remove it.",
            )


def _decimal(columns: list[Raw], separator: str, name: str) -> DecimalMark:
    """The file's decimal mark, from the cells that can be read only one way."""
    most = _SAMPLE_CELLS // len(columns) + 1
    step = len(columns) * min(most, len(columns[0])) // _SAMPLE_CELLS + 1
    sample = pa.chunked_array(
        [column[:most].cast(pa.string()) for column in columns[::step]], pa.string()
    )
    cells = pc.unique(sample)
    either = pc.match_substring_regex(cells, r"^\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*$")
    clear = cells.filter(pc.invert(either))
    points, commas = (
        pc.sum(pc.match_substring_regex(clear, pattern), min_count=0).as_py()
        for pattern in (
            r"^\s*[-+]?(\d+(,\d{3})*)?\.\d+([eE][-+]?\d+)?\s*$",
            r"^\s*[-+]?(\d+([. \x{a0}\x{202f}]\d{3})*)?,\d+([eE][-+]?\d+)?\s*$",
        )
    )
    if commas > points and (separator != "," or commas >= _DECIMALS_AMONG_COMMAS):
        return ","
    if separator == ";" and not points:
        for cell in cells.filter(pc.and_(either, pc.match_substring(cells, ".")))[:1]:
            raise InputError(
                f'{name}: nothing shows whether the point in "{cell}" marks decimals or thousands. '
                "Save it without thousands separators, as a workbook or with commas between cells."
            )
    return "." if points or (separator == "," and not commas) else ""
