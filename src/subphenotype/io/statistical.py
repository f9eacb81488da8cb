"""SPSS, Stata and SAS files, with their labels, missing codes and dates.

pyreadstat's own conversion misses many of them, and wraps durations at 24 hours.
"""

import codecs
import io
import pickle
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.arrays import FloatArray
from subphenotype.core.errors import InputError, option, quoted, require
from subphenotype.core.limits import require_size
from subphenotype.data.parsing.cells import Cells
from subphenotype.data.parsing.declaration import Declaration
from subphenotype.data.parsing.source import Raw, Source, as_text, as_typed, column_names
from subphenotype.data.parsing.spelling import key, spell, tidy, to_number

_DAY = 86400
_MAX_SECONDS = 1e12  # 30,000 years
_STATA_WEEKS = 52  # in every year; the last takes the days left over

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
_STATA_UTF8 = re.compile(rb"<stata_dta><header><release>(11[89]|1[2-9]\d)<")  # from Stata 14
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


def _stamps(numbers: FloatArray, epoch: str = "1960-01-01", unit: float = 1) -> Raw:
    """From a count of ``unit`` seconds since the ``epoch``."""
    seconds = _plausible(numbers, unit) * unit
    stamps = np.datetime64(epoch) + np.round(seconds * 1000).astype("m8[ms]")
    texts = pa.array(np.datetime_as_string(stamps), mask=np.isnan(seconds))
    return pc.replace_substring(pc.replace_substring_regex(texts, r"\.000$", ""), "T", " ")


def _periods(numbers: FloatArray, months: int) -> Raw:
    """The first days of periods of so many ``months``, counted from 1960."""
    return _stamps(_days_before(np.floor(_plausible(numbers, _DAY)) * months), unit=_DAY)


def _weeks(numbers: FloatArray) -> Raw:
    years, weeks = np.divmod(np.floor(_plausible(numbers, _DAY)), _STATA_WEEKS)
    return _stamps(_days_before(12 * years) + 7 * weeks, unit=_DAY)


def _days_before(months: FloatArray) -> FloatArray:
    starts = (np.datetime64("1960-01") + months.astype("m8[M]")).astype("M8[D]")
    return (starts - np.datetime64("1960-01-01")) / np.timedelta64(1, "D")


def _durations(numbers: FloatArray) -> Raw:
    seconds = _plausible(numbers, 1).tolist()
    return as_text([None if np.isnan(each) else timedelta(seconds=each) for each in seconds])


def _unchanged(numbers: FloatArray) -> Raw:
    """A year, a month's or weekday's number, or a day of a calendar that is not in the file."""
    return numbers


def _plausible(numbers: FloatArray, unit: float) -> FloatArray:
    return np.where(np.abs(numbers) < _MAX_SECONDS / unit, numbers, np.nan)


_ISO = "(B|E|IS|ND)8601"
# Per program, patterns of formats and their readers. The first that matches applies.
_FORMATS: dict[str, dict[str, Callable[[FloatArray], Raw]]] = {
    "SPSS": {
        "[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR": partial(_stamps, epoch="1582-10-14"),
        "[DM]?TIME": _durations,
        "WKDAY|MONTH": _unchanged,
    },
    "Stata": {
        "%-?TC.*": partial(_stamps, unit=0.001),
        "%-?T?D.*": partial(_stamps, unit=_DAY),
        "%-?TW.*": _weeks,
        "%-?TM.*": partial(_periods, months=1),
        "%-?TQ.*": partial(_periods, months=3),
        "%-?TH.*": partial(_periods, months=6),
        "%-?T[YB].*": _unchanged,
    },
    # In EURDFDD and its kin, the first three letters may name a language.
    "SAS": {
        "DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WEEKV|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|[A-Z]{3}DFDT"
        f"|(JDATEY|JNENGO)TW?|{_ISO}(D[NTXZ]|LX)": _stamps,
        "(WEEK|WORD)?DAT[EX]|(DDMMYY|MMDDYY|X?YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYQZ|MONYY|YYMON"
        "|DAY|DOWNAME|WEEKDAY|(YY)?WEEK[UVW]|MONTH|MONNAME|QTRR?|YEAR|JULDAY|JULIAN|PDJUL[GI]"
        "|NLDATE[A-Z]*|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|JDATE[A-Z]+|J?NENGO|MINGUO"
        f"|H(EB)?DATE|{_ISO}DA": partial(_stamps, unit=_DAY),
        f"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|JTIME[A-Z]+|{_ISO}(T[MXZ]|LZ)": _durations,
    },
}
# SAS's other formats of its own, which no catalog defines.
_SAS_PLAIN = re.compile(
    r"|BEST[DX]?|[DEFZ]|(COMMA|DOLLAR|EURO)X?|PERCENTN?|NUMX|NEGPAREN|PVALUE|ODDSR|FLOAT|FRACT"
    r"|ROMAN|SSN|WORD[FS]|YEN|BINARY|HEX|OCTAL|P?IBR?|PD|PK|RB|ZD|IEEE|S370F[A-Z]*|SIZEK(B|MG)?"
    r"|NL(BEST|MN[A-Z]+|NUMI?|PCT[INP]?|PVALUE)"
    r"|\$(CHAR|F|ASCII|EBCDIC|BINARY|HEX|OCTAL|QUOTE|REVER[JS]|UPCASE|VARYING|N8601[A-Z]+)?"
)


def format_name(form: str) -> str:
    """A format without its width and decimals: ``$sex6.`` is ``$SEX``."""
    return form.upper().rstrip("0123456789.")


def date_reader(program: str, form: str) -> Callable[[FloatArray], Raw] | None:
    """What turns a column's numbers into dates or times, if its format shows them as such."""
    name = format_name(form)
    readers = (read for pattern, read in _FORMATS[program].items() if re.fullmatch(pattern, name))
    return next(readers, None)


def is_user_defined(form: str) -> bool:
    """Whether a SAS format is none of SAS's own, and so has its labels in a catalog."""
    return not (_SAS_PLAIN.fullmatch(format_name(form)) or date_reader("SAS", form))


def read_statistical(file: Path, suffix: str, encoding: str | None = None) -> Source:
    """The file's values, which stay codes, and what it declares about each column."""
    program, function = STATISTICAL[suffix]
    require(_is_whole(file, suffix), f"{file.name} is cut short.", "Copy it again.")
    options = ["disable_datetime_conversion"]
    if program == "SPSS":
        options.append("user_missing")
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
    """The metadata, then each column as a list. A file that declares UTF-8 is read as that."""
    is_utf8 = encoding is not None and _declares_utf8(file, program, function)
    named = "" if is_utf8 else _iconv(encoding)
    command = [sys.executable, "-P", "-c", _READER, function, str(file), named, *options]
    done = subprocess.run(command, capture_output=True, check=False)
    cause = "".join(re.findall(r"(?m)^\S+Error: (.*)\s*\Z", done.stderr.decode(errors="replace")))
    if done.returncode != 0 and _UNDECODABLE.search(cause):
        require(
            not is_utf8,
            f"Cannot read {file.name}: it says that its text is UTF-8, but some of it is not.",
            f"Save it again from {program}, or export it as CSV.",
        )
        raise InputError(
            f"Cannot read {file.name}: its text is not {encoding or 'in the encoding expected'}, "
            "or it is damaged.",
            f"Say how it was saved, as in {option('encoding', 'cp1252')} for Western Windows.",
        )
    require(
        done.returncode == 0,
        f"Cannot read {file.name}: it is damaged, has a password, or is not from "
        f"{program}{f' ({cause.strip()})' if cause else ''}.",
        "Save it again, or export it as CSV.",
    )
    stream = io.BytesIO(done.stdout)
    while stream.tell() < len(done.stdout):
        yield pickle.load(stream)


def _declares_utf8(file: Path, program: str, function: str) -> bool:
    """Stata's files do so by their version, and the others in their headers, if at all."""
    if program == "Stata":
        with file.open("rb") as stream:
            return bool(_STATA_UTF8.match(stream.read(_XPORT_RECORD)))
    options = [] if function == "read_sas7bcat" else ["metadataonly"]
    try:
        meta = next(_parsed(file, program, function, None, *options))
    except InputError:  # its header cannot be read without the encoding that is named
        return False
    return (meta.file_encoding or "").upper() == "UTF-8"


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
            "read.",
            f"Save the catalog again, name its {option('encoding')}, or move it out of the folder "
            "to read the codes without their labels.",
        ) from error
    labels = {format_name(form): codes for form, codes in formats.items()}
    return {name: labels.get(format_name(form), {}) for name, form in used.items()}


def _declaration(meta: Any, name: str, labels: dict[Any, str]) -> Declaration:
    ranges = [(spell(ends["lo"]), spell(ends["hi"])) for ends in meta.missing_ranges.get(name, ())]
    missing = [low if low == high else f"{low} thru {high}" for low, high in ranges]
    if meta.readstat_variable_types[name] != "string":  # .a to .z are missing already
        missing += [tidy(label or "") for code, label in labels.items() if isinstance(code, str)]
        labels = {code: labels[code] for code in sorted(filter(_is_number, labels))}
    codes = {key(spell(code)): tidy(label) for code, label in labels.items() if tidy(label or "")}
    if ranges:
        numbers = np.array([to_number(code) for code in codes], float)
        covered = Cells.of_numbers(numbers).without(missing).is_missing & ~np.isnan(numbers)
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
