"""When two pieces of typed text mean the same, and the order of text levels."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile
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

# Steps are separated by "<", and words for one step by "|".
_SCALES = (
    "none|no|absent|normal < minimal|trace < slight < mild < moderate < marked|moderately severe"
    " < severe < very severe|critical|extreme",
    "none < very low < low < medium|moderate|intermediate|mid|middle|normal|average < high"
    " < very high",
    "very poor < poor < fair < good < very good < excellent",
    "never < rarely|seldom < occasionally < sometimes < often|frequently < very often|usually"
    " < always",
    "never < yearly < monthly < weekly < daily",
    "never < former|ex|past|previous < current",
    "not at all < a little|slightly < somewhat < moderately < quite a bit < very much|a lot"
    " < extremely",
    "strongly disagree < disagree < somewhat disagree < neutral|neither agree nor disagree"
    " < somewhat agree < agree < strongly agree",
    "very dissatisfied < dissatisfied < neutral < satisfied < very satisfied",
    "much worse < worse < same|unchanged|no change < better|improved < much better",
    "underweight < normal < overweight < obese",
    "small < medium < large",
    "-|negative|neg < trace < +|positive < ++ < +++ < ++++",
    "no|false|absent|unchecked < yes|true|present|checked",
    "0 < i < ia < ib < ic < ii < iia < iib < iic < iii < iiia < iiib < iiic < iv < iva < ivb < v",
)
_RANKS = [
    {word: rank for rank, step in enumerate(scale.split(" < ")) for word in step.split("|")}
    for scale in _SCALES
]
_LEADING_NUMBER = re.compile(
    r"(?:(?P<below><=?|≤|under|below|less than|up to)|(?P<above>>=?|≥|over|above|more than)|[a-z]?)"
    r" ?[$€£(\[]?(?P<number>-?\d+(?:\.\d+)?)(?P<rest>.*)"
)
_UNIT = re.compile(r"(?<![a-z])(min|hour|day|week|month|year|mcg|mg|kg|g|ml|l|mm|cm|k)s?\b")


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


def known_order(levels: Sequence[str]) -> list[str] | None:
    """``levels`` from low to high, by a well-known scale or their leading numbers."""
    words = [fold(level).replace("_", " ") for level in levels]
    for texts in (words, _without_shared_start(words)):
        scales = ([ranks.get(text) for text in texts] for ranks in _RANKS)
        for places in (*scales, _number_places(texts)):
            if None not in places and len(set(places)) == len(levels):
                return [level for _, level in sorted(zip(places, levels, strict=True))]
    return None


def alphabetical(levels: Sequence[str]) -> list[str]:
    """As a person would sort them: "site 2" comes before "site 10"."""
    return sorted(levels, key=lambda x: (re.sub(r"\d+", lambda n: n[0].zfill(20), fold(x)), x))


def _without_shared_start(texts: list[str]) -> list[str]:
    """Drop the "stage" of "stage i" and "stage ii"."""
    words = [text.split() for text in texts]
    shared = len(list(takewhile(lambda w: len(set(w)) == 1, zip(*words, strict=False))))
    return [" ".join(each[shared:]) for each in words]


def _number_places(texts: list[str]) -> Sequence[tuple[float, int, str] | None]:
    found = [_LEADING_NUMBER.fullmatch(re.sub(r",(?=\d{3})", "", text)) for text in texts]
    parts = [match for match in found if match]
    units = {tuple(_UNIT.findall(text)[:1]) for text in texts}
    lettered = {text[0] for text in texts if re.match(r"[a-z]\d", text)}
    # "2 weeks" is not more than "1 year", nor "N2" than "T1".
    if len(parts) < len(texts) or len(units - {()}) > 1 or len(lettered) > 1:
        return [None]
    if ("k",) in units and len(units) > 1:
        return [None]
    return [
        (
            float(part["number"]),
            bool(part["above"]) - bool(part["below"]),
            part["rest"] if len(part["rest"]) == 1 else "",  # "3a" comes before "3b"
        )
        for part in parts
    ]
