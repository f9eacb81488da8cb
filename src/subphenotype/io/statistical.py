"""SPSS, Stata and SAS files, with their labels, missing codes and dates."""

import codecs
import io
import pickle
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.core.errors import InputError, quoted, require
from subphenotype.core.limits import require_size
from subphenotype.core.parsing.cells import Cells
from subphenotype.core.parsing.declaration import Declaration
from subphenotype.core.parsing.frames import as_typed
from subphenotype.core.parsing.source import Raw, Source, as_text, column_names
from subphenotype.core.parsing.spelling import key, spell, tidy, to_number
from subphenotype.io.display_formats import date_reader, format_name, is_user_defined

# Per suffix, the program and pyreadstat's function.
STATISTICAL = {
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
_XPORT_RECORD = 80
_STATA_ENDS = b"<stata_dta>", b"</stata_dta>"
_UNDECODABLE = re.compile(r"codec can't decode|encoding|character set|byte sequence")
# A damaged file can crash ReadStat, which is C, so it is given a process of its own.
_READER = """
import pickle, sys, pyreadstat
function, file, encoding, *options = sys.argv[1:]
options = {option: True for option in options} | {"encoding": encoding or None}
columns, meta = getattr(pyreadstat, function)(file, output_format="dict", **options)
for item in (meta, *columns.values()):
    pickle.dump(item, sys.stdout.buffer)
"""


def read_statistical(file: Path, suffix: str, encoding: str | None = None) -> Source:
    """The file's values, which stay codes, and what it declares about each column."""
    program, function = STATISTICAL[suffix]
    require(_is_whole(file, suffix), f"{file.name} is cut short. Copy it again.")
    options = ["disable_datetime_conversion", *["user_missing"] * (program == "SPSS")]
    parsed = _parsed(file, program, function, encoding, *options)
    meta = next(parsed)
    labels = meta.variable_value_labels or _catalog_labels(file, meta, encoding)
    columns, book = {}, {}
    names = column_names(meta.column_names, file.name)
    for name, own in zip(names, meta.column_names, strict=True):
        entry = _declaration(meta, own, labels.get(own, {}))
        raw = _raw(next(parsed), meta.readstat_variable_types[own])
        require_size(file.name, len(raw), len(names))
        if isinstance(raw, np.ndarray):
            raw = Cells.of_numbers(raw).without(entry.missing_codes).numbers
            raw, entry = _as_shown(raw, entry, program, meta.original_variable_types[own] or "")
        columns[name], book[name] = raw, entry
    rows = max(map(len, columns.values()), default=0)
    return Source(file.name, columns, np.arange(1, rows + 1), book=book)


def _is_whole(file: Path, suffix: str) -> bool:
    """Cut short, these two formats lose their last rows or their labels without an error."""
    if suffix == ".xpt":
        return file.stat().st_size % _XPORT_RECORD == 0
    start, end = _STATA_ENDS
    with file.open("rb") as stream:
        if stream.read(len(start)) != start:
            return True
        stream.seek(max(file.stat().st_size - _XPORT_RECORD, 0))
        return end in stream.read()


def _parsed(
    file: Path, program: str, function: str, encoding: str | None, *options: str
) -> Iterator[Any]:
    """The metadata, then each column as a list."""
    command = [sys.executable, "-P", "-c", _READER, function, str(file), _iconv(encoding), *options]
    done = subprocess.run(command, capture_output=True, check=False)
    cause = "".join(re.findall(r"(?m)^\S+Error: (.*)\s*\Z", done.stderr.decode(errors="replace")))
    require(
        done.returncode == 0 or not _UNDECODABLE.search(cause),
        f"Cannot read {file.name}: its text is not {encoding or 'in the encoding expected'}, or it "
        "is damaged. Say how it was saved, as in --encoding cp1252 for Western Windows.",
    )
    require(
        done.returncode == 0,
        f"Cannot read {file.name}: it is damaged, has a password, or is not from {program}"
        f"{f' ({cause.strip()})' if cause else ''}. Save it again, or export it as CSV.",
    )
    stream = io.BytesIO(done.stdout)
    while stream.tell() < len(done.stdout):
        yield pickle.load(stream)


def _iconv(encoding: str | None) -> str:
    """Python's name for an encoding as ReadStat knows it. None of these files is in UTF-16."""
    name = codecs.lookup(encoding).name if encoding else ""
    return (
        "" if name.startswith(("utf-16", "utf-32")) else name.replace("_", "-").removesuffix("-sig")
    )


def _catalog_labels(file: Path, meta: Any, encoding: str | None) -> dict[str, dict[Any, str]]:
    """SAS keeps value labels in a catalog beside the data, which is read if they use one."""
    catalogs = file.with_suffix(".sas7bcat"), file.with_name("formats.sas7bcat")
    catalog = next(filter(Path.is_file, catalogs), None)
    used = {name: form for name, form in meta.variable_to_label.items() if is_user_defined(form)}
    if catalog is None or file.suffix.lower() != ".sas7bdat" or not used:
        return {}
    try:
        formats = next(_parsed(catalog, "SAS", "read_sas7bcat", encoding)).value_labels
    except InputError as error:
        raise InputError(
            f"{file.name} takes the labels of {quoted(used)} from {catalog.name}, which cannot be "
            "read. Save the catalog again, name its --encoding, or move it out of the folder to "
            "read the codes without their labels."
        ) from error
    labels = {format_name(form): codes for form, codes in formats.items()}
    return {name: labels.get(format_name(form), {}) for name, form in used.items()}


def _declaration(meta: Any, name: str, labels: dict[Any, str]) -> Declaration:
    ranges = [(spell(ends["lo"]), spell(ends["hi"])) for ends in meta.missing_ranges.get(name, ())]
    missing = [low if low == high else f"{low} thru {high}" for low, high in ranges]
    if meta.readstat_variable_types[name] != "string":  # .a to .z are gaps already
        missing += [tidy(label or "") for code, label in labels.items() if isinstance(code, str)]
        labels = {code: labels[code] for code in sorted(filter(_is_number, labels))}
    codes = {key(spell(code)): tidy(label) for code, label in labels.items() if tidy(label or "")}
    if ranges:
        numbers = np.array([to_number(code) for code in codes], float)
        covered = Cells.of_numbers(numbers).without(missing).is_gap & ~np.isnan(numbers)
        missing += [code for code, is_covered in zip(codes, covered, strict=True) if is_covered]
    return Declaration(
        tidy(meta.column_names_to_labels[name] or ""),
        codes=tuple(codes.items()),
        missing_codes=tuple(dict.fromkeys(filter(None, missing))),
        ranked=meta.variable_measure.get(name) == "ordinal",
    )


def _is_number(code: object) -> bool:
    return isinstance(code, int | float)


def _raw(values: list[Any], storage: str) -> Raw:
    if storage == "string":
        return as_text(values)
    numbers = np.array(values, float)
    return as_typed(numbers.astype(np.float32)) if storage == "float" else numbers


def _as_shown(
    numbers: FloatArray, entry: Declaration, program: str, form: str
) -> tuple[Raw, Declaration]:
    """Dates and durations as text, and codes whose labels are all numbers as those numbers."""
    if read_dates := date_reader(program, form):
        return read_dates(numbers), Declaration(entry.label, dated=True)
    shown = {to_number(code): to_number(label) for code, label in entry.codes}
    if shown and None not in shown.values():
        distinct, at = np.unique(numbers, return_inverse=True)
        values = np.array([shown.get(number, number) for number in distinct.tolist()], float)
        return values[at], Declaration(entry.label)
    return numbers, entry
