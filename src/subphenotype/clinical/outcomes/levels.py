"""Which level of an outcome is the event, and which arm is the control."""

import re

import numpy as np
import pandas as pd

from subphenotype.core.errors import quoted, require
from subphenotype.core.parsing.cells import Cells
from subphenotype.core.parsing.encoding import encode
from subphenotype.core.parsing.source import Source
from subphenotype.core.parsing.spelling import key
from subphenotype.core.schema import Column

_NO = {"no", "n", "false", "absent"}
_YES = {"yes", "y", "true", "present"}
_CONTROL = {*_NO, "placebo", "control", "sham", "none", "untreated", "usual care", "standard care"}
_UNKNOWN = {"unknown", "unk", "not known", "don't know", "refused", "not recorded", "-", "--"}
_NUMBERED = re.compile(r"(\d+)(?:[ _.:=)-]+(\D.*))?")  # 1, or 1_yes


def named_level(column: Column, text: str, place: str, option: str) -> int:
    """The position of the level that ``text`` names, by its label or its code."""
    cells = Cells.read(Source.of(pd.DataFrame({"level": [text]})), "level")
    at = encode(cells, column)[0]
    require(
        not np.isnan(at),
        f'{place} has no level "{text}" ({option}). It has {quoted(column.levels, 12)}.',
    )
    return int(at)


def plain_event(column: Column) -> int | None:
    """The event of a column with two levels, if they are no and yes, or else 0 and 1."""
    codes, words = zip(*_codes_and_words(column), strict=True)
    for absent, present in ((0, 1), (1, 0)):
        if words[absent] in _NO and words[present] in _YES:
            return present
    return codes.index("1") if set(codes) == {"0", "1"} else None


def plain_control(column: Column) -> int | None:
    """The one arm that is called a control, or else the one numbered 0."""
    codes, words = zip(*_codes_and_words(column), strict=True)
    called = [at for at, word in enumerate(words) if word in _CONTROL]
    return called[0] if len(called) == 1 else codes.index("0") if "0" in codes else None


def unknown_levels(column: Column) -> list[str]:
    """The levels that say that the value is not known."""
    pairs = zip(column.levels, _codes_and_words(column), strict=True)
    return [level for level, (_, word) in pairs if word in _UNKNOWN]


def _codes_and_words(column: Column) -> list[tuple[str, str]]:
    coded, pairs = {level: code for code, level in column.codes}, []
    for level in column.levels:
        found = _NUMBERED.fullmatch(key(level))
        code, word = (found[1], found[2] or "") if found else ("", key(level))
        pairs.append((coded.get(level, code), word.replace("_", " ")))
    return pairs
