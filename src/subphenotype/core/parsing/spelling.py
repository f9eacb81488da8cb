"""When two pieces of typed text mean the same, and which of them are numbers."""

import re
import unicodedata
from typing import Any

# "" stands for a file that does not show which mark it uses; "1,234" is then ambiguous.
DecimalMark = str

# Nothing measured is larger, and sums of squares would overflow.
LARGEST = 1e100

_INVISIBLE = dict.fromkeys([0, 0x200B, 0xFEFF]) | {0x2212: "-", 0x2019: "'"}
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+)(?:[{point}]\d*)?|[{point}]\d+)"
        r"(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, point, grouping in [(".", ".", ", '"), (",", ",", ". '"), ("", ".", " '")]
}
_PLAIN = {
    ".": str.maketrans("", "", ", '"),
    ",": str.maketrans(",", ".", ". '"),
    "": str.maketrans("", "", " '"),
}


def tidy(text: str) -> str:
    """Without stray spaces or invisible characters."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def fold(text: str) -> str:
    """One form for every letter case, character width and spacing of a word."""
    folded = tidy(unicodedata.normalize("NFKC", text)).casefold()
    return folded.removesuffix(".").replace(", ", ",") or folded


def name_words(name: str) -> str:
    """``PatientID`` and ``patient_id`` are both ``patient id``."""
    return _WORD_BREAK.sub(" ", name).lower().strip()


def to_number(text: str, decimal: DecimalMark = "") -> float | None:
    """The number that tidy ``text`` spells, if it does."""
    if not text.isascii():
        text = text.translate(_FULL_WIDTH)
    if not decimal and "." in text:
        decimal = "."  # "1,234.5" shows its own mark
    if not _NUMBERS[decimal].fullmatch(text):
        return None
    number = float(text.translate(_PLAIN[decimal]))
    return number if abs(number) <= LARGEST else None


def spell(value: Any) -> str:
    """A cell as text; 1.0 is ``1``."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return str(value)


def key(text: str) -> str:
    """What ``text`` is compared by: ``1`` and ``1.0`` agree, as do ``Male`` and ``male``."""
    folded = fold(text)
    number = to_number(folded)
    return folded if number is None else spell(number)
