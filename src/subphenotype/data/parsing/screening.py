"""Which columns cannot be features, going by their cells, names and labels.

Levels are printed in reports and saved in models, so text that may name a person is kept out.
"""

import re

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.data.parsing.cells import Cells
from subphenotype.data.parsing.source import PER_FORM, UNNAMED
from subphenotype.data.parsing.spelling import name_words

MAX_MISSING = 0.5
IDENTIFIER = "looks like an identifier"
DATES = "dates or times"
INDEX = "part of the frame's index"
# The patient's id in eICU, NACC, Framingham, MarketScan, and Swedish and Spanish records.
REGISTRY_IDS = "uniquepid|naccid|randid|enrolid|l[oö]pnr|nhc"

_WHO = "(patient|pat|pt|subject|subj|participant|person|record|case|study|sample|visit|encounter)"
_ID_NAME = re.compile(
    rf"(.* )?(id|identifier|mrn|ssn|u?uid|zip|zip ?code|post ?code|(tele)?phone|{_WHO}id)"
    rf"( \d+)?|id .*|\w*stayid|{REGISTRY_IDS}"
)
_COUNTER_NAME = re.compile(
    rf"(.* )?({_WHO}|[a-z]?id|hospital|nhs|chart|serial|row|accession|account|mrn|phone)"
    r" ?(no|nr|nbr|num|number|code|key)|(hosp|ur|screening) ?(no|nr|nbr|num|number)"
    rf"|{_WHO}|[a-z]id|u?subjid|row|no|nr|obs|seqn|index( level \d)?"
)
_PERSON_NAME = re.compile(
    rf"({_WHO}|first|last|full|given|family|middle|maiden|sur|fore|[fl])? ?names?|{_WHO}"
    r"|(.* )?(initials|e ?mail|address)|(doctor|physician|surgeon|nurse|clinician|contact) name"
)
_REDCAP_NAME = re.compile(
    r"redcap .*|event name|repeat (instrument|instance)|data access group|survey identifier"
)
_FORM_STATES = {"0", "1", "2", "Incomplete", "Unverified", "Complete"}
_DATE_NAME = re.compile(r"(.* )?(date|dob|datetime|timestamp)( .*)?")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(\d{1,4}([-/.])\d{1,2}\2\d{2,4}|\d{4}([-/.])\d{1,2}\3\d|(19|20)\d\d-[01]\d$|\d{1,2}/\d{4}$"
    rf"|\d{{1,2}}[-/ .]*{_MONTH}[-/ ,.]*\d{{2,4}}|{_MONTH}[-/ .]+\d{{1,4}}(,? \d{{4}})?"
    r"|(-?\d+ days?,? )?\d{1,2}:\d\d:\d\d|[0-2]?\d:[0-5]\d(?=( ?[ap]m)?$))([ T.].*)?",
    re.IGNORECASE,
)
_CONTACT = re.compile(r"\S+@\S+\.\w+|\d{3}[- ]\d{2,3}[- ]\d{4}")

# Below this many rows, or distinct words, chance can make a measurement look like an identifier.
_FEW = 10
# Whole numbers that should coincide this often by chance, and never do, were handed out.
_EXPECTED_TIES = 10
_ID_DIGITS = 7
# A spreadsheet's day numbers for 2000 and 2040.
_FIRST_SERIAL, _LAST_SERIAL = 36_526, 51_136
_PATIENTS_PER_LEVEL = 4
_LONGEST_LEVEL = 100
_SAMPLE = 200


def empty_reason(cells: Cells, wanted: bool) -> str | None:
    """Why a column has too few values. One ``wanted`` by name may be mostly missing."""
    if not cells.observed:
        return "empty"
    missing = 1 - cells.observed / len(cells.numbers)
    return f"mostly missing ({missing:.0%})" if missing > MAX_MISSING and not wanted else None


def name_reason(name: str, cells: Cells, wanted: bool) -> str | None:
    """Why a column's name, borne out by its cells, rules it out."""
    words, distinct = name_words(name), cells.tally[0]
    if len(cells.words) > 2 and _PERSON_NAME.fullmatch(words):
        return IDENTIFIER
    if wanted:
        return None
    if name.startswith(UNNAMED):
        return "has no name, like a saved row index"
    if _REDCAP_NAME.fullmatch(words) or name.startswith(PER_FORM) or _is_form_state(name, cells):
        return "REDCap's own bookkeeping"
    if len(distinct) and distinct[0] > 10_000 and _DATE_NAME.fullmatch(words):
        return DATES
    many = cells.n_distinct > max(2, min(cells.observed / 2, 2 * _FEW))
    is_id = _ID_NAME.fullmatch(words) and cells.n_distinct > 2
    if (is_id or (many and _COUNTER_NAME.fullmatch(words))) and are_whole(distinct):
        return IDENTIFIER
    return None


def may_name_identifier(words: str) -> bool:
    """Whether :func:`name_reason` could find an identifier under a name with these words."""
    return any(pattern.fullmatch(words) for pattern in (_ID_NAME, _COUNTER_NAME, _PERSON_NAME))


def _is_form_state(name: str, cells: Cells) -> bool:
    """REDCap ends each form with FORM_complete, in which 2 is complete. A 0/1 column is data."""
    if not name.lower().endswith("_complete"):
        return False
    states = set(cells.texts)
    return states <= _FORM_STATES and not states <= {"0", "1"}


def number_reason(cells: Cells) -> str | None:
    """Why a column of numbers holds no measurement."""
    distinct = cells.tally[0]
    n = cells.observed
    if n < _FEW or not are_whole(distinct):
        return None
    if distinct[0] > 1900_00_00 and distinct[-1] < 2100_00_00 and _are_days(distinct):
        return DATES
    if len(distinct) >= _FEW and are_day_numbers(distinct):
        return "looks like dates saved as day numbers"
    if len(distinct) < n:
        return None
    spread = 2 * (distinct[3 * n // 4] - distinct[n // 4])
    counter = distinct[-1] - distinct[0] == n - 1 or n * n / 2 / spread > _EXPECTED_TIES
    digits = {len(f"{end:.0f}") for end in (distinct[0], distinct[-1])}
    long = distinct[0] > 0 and len(digits) == 1 and min(digits) >= _ID_DIGITS
    return IDENTIFIER if counter or (long and (distinct % 10).any()) else None


def date_reason(cells: Cells) -> str | None:
    """Whether most of a column's distinct values are dates or times."""
    sample = sorted(cells.words)[:: len(cells.words) // _SAMPLE + 1]
    share = np.mean([bool(_DATE.fullmatch(word)) for word in sample]) if sample else 0
    return DATES if share * len(cells.words) > cells.n_distinct / 2 else None


def level_reason(counts: dict[str, int], wanted: bool) -> str | None:
    """Why levels with these patient ``counts`` are no categories."""
    n, levels = sum(counts.values()), len(counts)
    if any(map(_CONTACT.search, counts)):
        return IDENTIFIER
    unshared = levels > _FEW and levels > n / 2
    if not wanted:
        singles = sum(count == 1 for count in counts.values())
        sparse = n < _PATIENTS_PER_LEVEL * levels or singles > levels / 2
        unshared = (levels > _FEW and sparse) or (levels > 2 and singles > 0.6 * n)
        unshared |= max(map(len, counts)) > _LONGEST_LEVEL
    return free_text(levels) if unshared else None


def free_text(levels: int) -> str:
    return f"identifier or free text ({levels:,} different values)"


def are_whole(distinct: FloatArray) -> bool:
    return not (distinct[:_FEW] % 1).any() and not (distinct % 1).any()


def are_day_numbers(distinct: FloatArray) -> bool:
    """Whether all could be dates whose format a spreadsheet lost."""
    return bool(len(distinct) and distinct[0] >= _FIRST_SERIAL and distinct[-1] <= _LAST_SERIAL)


def _are_days(numbers: FloatArray) -> bool:
    """Whether all read as YYYYMMDD."""
    month, day = numbers // 100 % 100, numbers % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())
