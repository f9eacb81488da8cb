"""The display formats by which SPSS, Stata and SAS tell dates and times from other numbers.

pyreadstat's own conversion misses many of them, and wraps durations at 24 hours.
"""

import re
from collections.abc import Callable
from datetime import timedelta
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.arrays import FloatArray
from subphenotype.core.parsing.source import Raw, as_text

_DAY = 86400
_MAX_SECONDS = 1e12  # 30,000 years
_STATA_WEEKS = 52  # in every year; the last takes the days left over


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
