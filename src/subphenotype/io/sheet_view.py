"""What calamine does not report of a sheet: hidden rows and columns, and OpenDocument's merges."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, repeat
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile, is_zipfile

_WORKBOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
# A parser would take longer over a sheet's cells than calamine takes to read them.
_HIDDEN = re.compile(rb'<(?:\w+:)?(row|col) ([^>]*\bhidden="(?:1|true)"[^>]*)>')
_POSITION = re.compile(rb'\b(r|min|max)="(\d+)"')
_CHUNK = 1 << 22
_CONTENT = "content.xml"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

# The first and last (row, column) of merged cells.
Merge = tuple[tuple[int, int], tuple[int, int]]


@dataclass
class SheetView:
    """How a sheet is shown. Positions count from 0."""

    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[int] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)


def sheet_view(file: Path, sheet: str, height: int, width: int) -> SheetView:
    """Within the first ``height`` rows and ``width`` columns. Empty for .xls and .xlsb."""
    if not is_zipfile(file):
        return SheetView()
    with ZipFile(file) as archive:
        if _CONTENT in archive.namelist():
            return _open_document(archive, sheet, height, width)
        return _excel(archive, sheet, width)


def _excel(archive: ZipFile, sheet: str, width: int) -> SheetView:
    view = SheetView()
    for text in _sheet_text(archive, sheet):
        for tag, attributes in _HIDDEN.findall(text) if b"hidden=" in text else ():
            at = {name.decode(): int(number) for name, number in _POSITION.findall(attributes)}
            if tag == b"col":
                view.hidden_columns += range(at.get("min", 1) - 1, min(at.get("max", 0), width))
            elif "r" in at:
                view.hidden_rows.append(at["r"] - 1)
    return view


def _sheet_text(archive: ZipFile, sheet: str) -> Iterator[bytes]:
    """The sheet's XML, in pieces that cut no tag."""
    if (member := _member(archive, sheet)) not in archive.namelist():
        return
    with archive.open(member) as stream:
        rest = b""
        while chunk := stream.read(_CHUNK):
            text, end, rest = (rest + chunk).rpartition(b">")
            yield text + end


def _member(archive: ZipFile, sheet: str) -> str:
    if not {_WORKBOOK, _LINKS} <= set(archive.namelist()):
        return ""
    targets = {link.get("Id"): link.get("Target", "") for link in fromstring(archive.read(_LINKS))}
    for entry in fromstring(archive.read(_WORKBOOK)).iterfind(".//{*}sheet"):
        if entry.get("name") == sheet:
            link = next((value for key, value in entry.items() if key.endswith("}id")), None)
            return str(PurePosixPath("/xl", targets.get(link, ""))).lstrip("/")
    return ""


def _open_document(archive: ZipFile, sheet: str, height: int, width: int) -> SheetView:
    view = SheetView()
    for table in fromstring(archive.read(_CONTENT)).iter(f"{_TABLE}table"):
        if table.get(f"{_TABLE}name") != sheet:
            continue
        columns = _placed(table.iter(f"{_TABLE}table-column"), "columns", width)
        view.hidden_columns = [at for at, column in columns if _is_hidden(column)]
        for top, row in _placed(table.iter(f"{_TABLE}table-row"), "rows", height):
            if _is_hidden(row):
                view.hidden_rows.append(top)
            for left, cell in _placed(row, "columns", width):
                down, across = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
                if down * across > 1:
                    view.merges.append(((top, left), (top + down - 1, left + across - 1)))
    return view


def _placed(elements: Iterable[Element], axis: str, limit: int) -> Iterator[tuple[int, Element]]:
    """Each position with its element, which may stand for a run of equal ones."""
    runs = (repeat(element, _count(element, f"{axis}-repeated")) for element in elements)
    return enumerate(islice(chain.from_iterable(runs), limit))


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _is_hidden(element: Element) -> bool:
    return element.get(f"{_TABLE}visibility", "visible") != "visible"
