"""The rows and columns that a sheet of an .xlsx file hides, which calamine does not report."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile, is_zipfile

_WORKBOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
# A parser would take longer over a sheet's cells than calamine takes to read them.
_HIDDEN = re.compile(rb'<(?:\w+:)?(row|col) ([^>]*\bhidden="(?:1|true)"[^>]*)>')
_POSITION = re.compile(rb'\b(r|min|max)="(\d+)"')
_CHUNK = 1 << 22


def hidden_cells(file: Path, sheet: str, width: int) -> tuple[list[int], list[int]]:
    """The hidden rows, and the hidden ones of the first ``width`` columns, both from 0."""
    rows: list[int] = []
    columns: list[int] = []
    for text in _sheet_text(file, sheet):
        for tag, attributes in _HIDDEN.findall(text) if b"hidden=" in text else ():
            at = {name.decode(): int(number) for name, number in _POSITION.findall(attributes)}
            if tag == b"col":
                columns += range(at.get("min", 1) - 1, min(at.get("max", 0), width))
            elif "r" in at:
                rows.append(at["r"] - 1)
    return rows, columns


def _sheet_text(file: Path, sheet: str) -> Iterator[bytes]:
    """The sheet's XML, in pieces that cut no tag. Other kinds of workbook have none."""
    if not is_zipfile(file):
        return
    with ZipFile(file) as archive:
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
