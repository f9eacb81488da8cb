"""Text files with a separator between cells, and with decimal points or commas."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import webencodings
from pyarrow import csv as arrow_csv

from subphenotype.core.arrays import IntArray
from subphenotype.core.errors import InputError, Message, option, require
from subphenotype.core.limits import require_memory, require_size
from subphenotype.data.parsing.source import Parts, Raw
from subphenotype.data.parsing.spelling import DecimalMark, name_words
from subphenotype.io.layout import HEAD_ROWS, Block, Grid, find_header, joined

_SAMPLE_CELLS = 500_000
# In a comma-separated file, a few cells like "1,2" may be lists of answers.
_DECIMALS_AMONG_COMMAS = 10

# Characters parsed at a time. A wide file takes more, so that its columns are not in crumbs.
BLOCK = 1 << 22
_BLOCK_PER_COLUMN = 1 << 12
# A tie goes to the first: commas also occur inside numbers.
_SEPARATORS = "\t;|,"
_LINES_IN_A_CELL = 1000
_COPIES = 3  # of a matrix's text, at most, while it is turned into numbers
_NAME_THE_ENCODING = (
    f"Say how it was saved: {option('encoding', 'cp1252')} for the CSV of Excel on Western "
    'Windows. Or save it again as "CSV UTF-8".'
)
_MAX_MARK_BYTES = 3
_MIN_IDS = 20  # fewer measurements may all differ by chance
_ID_NAME = re.compile(r"(.* )?(\w*id|patient|subject|record|case|no|nr|number)")


def decimal_mark(columns: list[Raw], separator: str, name: str) -> DecimalMark:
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
                f'{name}: nothing shows whether the point in "{cell}" marks decimals or thousands.',
                "Save it without thousands separators, as a workbook or with commas between cells.",
            )
    return "." if points or (separator == "," and not commas) else ""


def read_delimited(file: Path, encoding: str | None) -> Grid:
    """The cells of a CSV, TSV or similar file, which may be gzipped."""
    head = _Head.of(file, encoding)
    rows = [["", *head.rows[0]], *head.rows[1:]] if head.has_row_names() else head.rows
    at, titles = find_header(rows, file.name)
    header = _padded(rows[at], rows[at + 1 :])
    return Grid(file.name, header, Parts(lambda: _blocks(head, at, len(header))), titles)


def read_cells(file: Path, encoding: str | None) -> tuple[list[str], list[Raw], DecimalMark]:
    """A file that may have no header: its first row, the columns below, and its decimal mark."""
    head = _Head.of(file, encoding)
    require_memory(_COPIES * file.stat().st_size, f"Reading {file.name}", "Save it as .npy.")
    require(head.rows and head.rows[0], f"{file.name} is empty, or starts with a blank line.")
    first, *below = head.rows
    width = len(first) + (bool(below) and len(below[0]) == len(first) + 1)
    blocks = list(_blocks(head, 0, width))
    columns = [joined(pieces) for pieces in zip(*(b.columns for b in blocks), strict=True)]
    return [cell.strip() for cell in first], columns, blocks[0].decimal


@contextmanager
def _opened(file: Path, encoding: str | None, skip: int = 0) -> Iterator[TextIO]:
    """The file as text. A byte-order mark says what its encoding is, whatever is named."""
    named = webencodings.Encoding(encoding or "utf-8", codecs.lookup(encoding or "utf-8"))
    opener: Any = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rb") as raw:
            _, used = webencodings.decode(raw.peek(1)[:_MAX_MARK_BYTES], named, "ignore")
            stream = io.TextIOWrapper(raw, used.codec_info.name)
            if used is not named:
                stream.read(1)  # the mark
            for _ in range(skip):
                stream.readline()
            yield stream
    except UnicodeError as error:
        raise InputError(_not_text(file, encoding)) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file.name} is cut short or is not gzip.", "Copy it again.") from error


def _not_text(file: Path, encoding: str | None) -> Message:
    if encoding is None:
        return Message(f"{file.name} is not UTF-8 text.", _NAME_THE_ENCODING)
    return Message(
        f"{file.name} is not {encoding} text.",
        f"Name another {option('encoding')}, or leave it out for UTF-8. The text files of one "
        "cohort must all have the same.",
    )


@dataclass(frozen=True)
class _Head:
    """A file's first ``rows``, and the line on which each ``ends``."""

    file: Path
    encoding: str | None
    separator: str
    rows: list[list[str]]
    ends: list[int]

    @classmethod
    def of(cls, file: Path, encoding: str | None) -> Self:
        """By Excel's ``sep=`` line, or the mark that splits most rows into one number of cells."""
        with _opened(file, encoding) as stream:
            line = stream.readline(BLOCK)
        require("\0" not in line, _not_text(file, encoding))
        split = partial(cls._split, file, encoding)
        if hint := re.fullmatch(r'"?sep=([\t !#-~])"?\n', line):
            head = split(hint[1], skip=1)
        else:
            head = max(map(split, _SEPARATORS), key=cls._agreement)
            if not head._agreement():
                spaced = split(" ")
                head = spaced if spaced._agreement() == 1 or spaced.has_row_names() else split(",")
        require(head.rows or not line, f"{file.name} is not a table, or has a quote left open.")
        require_size(file.name, columns=max(map(len, head.rows), default=0))
        return head

    @classmethod
    def _split(cls, file: Path, encoding: str | None, separator: str, skip: int = 0) -> Self:
        with _opened(file, encoding, skip) as stream:
            reader = csv.reader(stream, delimiter=separator, skipinitialspace=separator != " ")
            try:
                read = [(row, skip + reader.line_num) for row in islice(reader, HEAD_ROWS)]
            except csv.Error:
                read = []
        return cls(file, encoding, separator, [row for row, _ in read], [end for _, end in read])

    def has_row_names(self) -> bool:
        """Whether each row starts with a name that the header has no cell for, as R writes it.

        R quotes the names unless told not to. Bare ones under a header that starts with an id may
        be that id, in rows with a stray separator, unless the next column could be the id.
        """
        header, *rest = self.rows or [[]]
        below = [row for row in rest if row]
        if len(header) < 2 or {len(row) for row in below} != {len(header) + 1}:
            return False
        names, second, *_ = zip(*below, strict=True)
        if not (_could_be_ids(names) and any(row[-1].strip() for row in below)):
            return False
        with _opened(self.file, self.encoding, self.ends[0]) as stream:
            is_quoted = stream.read(1) == '"'
        if is_quoted:
            return True
        if _ID_NAME.fullmatch(name_words(header[0])):
            return len(below) >= _MIN_IDS and _could_be_ids(second)
        return names == tuple(map(str, range(1, len(names) + 1))) or len(below) >= _MIN_IDS

    def _agreement(self) -> float:
        widths = [len(row) for row in self.rows if row]
        split = Counter(width for width in widths if width > 1)
        return max(split.values()) / len(widths) if split else 0


def _could_be_ids(cells: tuple[str, ...]) -> bool:
    are_fractions = all(re.fullmatch(r"-?\d*[.,]?\d+", cell) for cell in cells) and not all(
        map(str.isdecimal, cells)
    )
    return all(cells) and len(set(cells)) == len(cells) and not are_fractions


def _blocks(head: _Head, header: int, width: int) -> Iterator[Block]:
    """The rows below the ``header``. The first block that shows a decimal mark decides for all."""
    name, separator = head.file.name, head.separator

    def parsed() -> Iterator[tuple[list[Raw], IntArray, bool]]:
        row = header + 2
        with _opened(head.file, head.encoding, head.ends[header]) as stream:
            while text := _whole_rows(stream, max(BLOCK, width * _BLOCK_PER_COLUMN)):
                columns, rows, row = _body(text.encode(), separator, width, row, name)
                yield columns, rows, text.startswith("\n") or "\n\n" in text

    pieces = parsed()
    first = next(pieces, ([pa.array([], pa.string())] * width, np.arange(0), False))
    decimal = decimal_mark(first[0], separator, name)
    if not decimal and (second := next(pieces, None)):
        marks = (decimal_mark(columns, separator, name) for columns, _, _ in parsed())
        decimal, pieces = next(filter(None, marks), ""), chain([second], pieces)
    for columns, rows, spaced in chain([first], pieces):
        yield Block(columns, rows, decimal, spaced)


def _whole_rows(stream: TextIO, size: int) -> str:
    """About ``size`` characters, ending neither in a quoted cell nor with an empty line."""
    text = stream.read(size) + stream.readline()
    while text.endswith("\n\n") and (line := stream.readline()):
        text += line
    quotes = text.count('"')
    for _ in range(_LINES_IN_A_CELL):
        if quotes % 2 == 0:
            break
        text += (line := stream.readline())
        quotes += line.count('"')
    text = text.rstrip("\n")
    return text and text + "\n"


def _padded(header: list[str], below: list[list[str]]) -> list[str]:
    """The header, as wide as the rows if the two differ only by empty cells at the end."""
    widths = {len(row) for row in below if "".join(row).strip()}
    width = widths.pop() if len(widths) == 1 else len(header)
    shared = min(width, len(header))
    if any("".join(row[shared:]).strip() for row in (header, *below)):
        return header
    return header[:shared] + [""] * (width - shared)


def _body(
    data: bytes, separator: str, width: int, first_row: int, name: str
) -> tuple[list[Raw], IntArray, int]:
    """Every column as text, each row's number, and the number of the row that follows."""
    blank: list[int] = []
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(f"{separator} \t\x1a"):
            ragged.append(row)
            return "error"
        blank.append(row.number - 1)
        return "skip"

    has_quotes = b'"' in data
    if has_quotes and f'{separator} "'.encode() in data:  # Arrow takes this quote for text
        spaces = rb'("[^"]*")|(?<=%b) +(?=")' % re.escape(separator.encode())
        data = re.sub(spaces, rb"\1", data)
    names = [str(j) for j in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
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
            f"{name}, row {ragged[0].number + first_row - 1}: the header has {width} cells but "
            f"this row has {ragged[0].actual_columns}.",
            f"Look for a stray {separator!r} or quote, a note below the table, or a file that was "
            "cut short.",
        ) from error
    rows = np.delete(np.arange(len(table) + len(blank)), blank) + first_row
    if has_quotes and len(table):
        _require_closed_quotes(table.columns, rows, separator, name, data.count(b"\n"))
    return table.columns, rows, first_row + len(table) + len(blank)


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
                f"{name}, row {rows[at]}: a quote is left open, and takes in the rows below.",
                "Close or remove it.",
            )
