"""Whether new patients' categories are coded as the training patients' were.

A few patients with a new level say nothing of the rest. But in a file coded 0/1 for a model of
1/2, the values that the model does know mean something else.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from subphenotype.core.errors import Message, listing
from subphenotype.core.privacy import RARE
from subphenotype.data.parsing.spelling import key, to_number
from subphenotype.data.schema import Column, Kind
from subphenotype.data.units.conversions import Conversion, advice, likely_conversions, respelled
from subphenotype.data.units.ranges import MIN_PATIENTS, MIN_VALUES

_MAX_UNKNOWN_SHARE = 0.25
_LEVELS_SHOWN = 8


@dataclass(frozen=True)
class Coding:
    """How many new patients have each value of a categorical column. Parts of a file add up.

    Attributes
    ----------
    typed : dict of str to int
        By the value as it is in the file.
    unknown : dict of str to int
        The same, for the values that are no training level, each with any label that it has.
    levels : frozenset of str
        The training levels that some patient has.
    """

    typed: dict[str, int] = field(default_factory=dict)
    unknown: dict[str, int] = field(default_factory=dict)
    levels: frozenset[str] = frozenset()

    def __add__(self, other: "Coding") -> "Coding":
        return Coding(
            Counter(self.typed) + Counter(other.typed),
            Counter(self.unknown) + Counter(other.unknown),
            self.levels | other.levels,
        )

    @property
    def n_observed(self) -> int:
        return sum(self.typed.values())

    @property
    def n_unknown(self) -> int:
        return sum(self.unknown.values())


def added(first: Mapping[str, Coding], second: Mapping[str, Coding]) -> dict[str, Coding]:
    """The codings of two parts of a file, by column, as those of the whole."""
    return {n: first.get(n, Coding()) + second.get(n, Coding()) for n in {**first, **second}}


def is_recoded(coding: Coding, column: Column) -> bool:
    """Whether these patients' values seem to follow another coding than ``column``'s levels."""
    unknown = coding.n_unknown
    if unknown < MIN_PATIENTS:
        return False
    if _shift(coding, column):
        return True
    if RARE in column.levels:  # which may have held most of the training patients too
        return unknown >= MIN_VALUES and not coding.levels
    return unknown - _further_along(coding, column) >= max(
        MIN_PATIENTS, _MAX_UNKNOWN_SHARE * coding.n_observed
    )


def recoding_message(coding: Coding, column: Column, name: str, keyword: str) -> Message:
    """Both codings, and how to get from one to the other. ``keyword`` is the option for that."""
    typed = sorted(coding.typed, key=lambda text: (to_number(text) or 0.0, text))
    labelled = [f"{code} ({level})" for code, level in column.codes if level in column.levels]
    problem = (
        f'{name}, column "{column.name}": {coding.n_unknown:,} of {coding.n_observed:,} '
        "patients have a value that no training patient had, so it seems to be coded differently. "
        f"Its values are {listing(typed, _LEVELS_SHOWN)}; the model's are "
        f"{listing(labelled or column.levels, _LEVELS_SHOWN)}. "
        f"New to the model: {listing(sorted(coding.unknown), _LEVELS_SHOWN)}."
    )
    remedy = "Recode the column as the training file did, and declare any code for missing."
    if _numbers(column) and (conversion := _shift(coding, column) or _unit(coding, column)):
        remedy = (
            f"If the values are {conversion.meaning}, "
            f"pass {advice(keyword, column.name, conversion.text)}."
        )
    return Message(problem, remedy, code="other_coding", column=column.name)


def _numbers(column: Column) -> list[float]:
    """The levels, if they are all numbers."""
    return _as_numbers(column.levels)


def _as_numbers(texts: Collection[str]) -> list[float]:
    numbers = [number for text in texts if (number := to_number(text)) is not None]
    return numbers if len(numbers) == len(texts) else []


def _shift(coding: Coding, column: Column) -> Conversion | None:
    """The constant that makes the values exactly the training codes, as from 0/1 to 1/2."""
    codes = [code for code, level in column.codes if level in column.levels]
    trained = sorted(set(_numbers(column) or _as_numbers(codes)))
    found = sorted(set(_as_numbers(coding.typed)))
    if len(found) != len(trained):
        return None
    steps = {round(ours - theirs, 9) for ours, theirs in zip(trained, found, strict=True)}
    return Conversion.by_shift(steps.pop()) if len(steps) == 1 and steps != {0} else None


def _unit(coding: Coding, column: Column) -> Conversion | None:
    """A likely change of unit that gives most of the patients a training level."""
    levels = set(map(key, column.levels))
    for conversion in likely_conversions(column):
        known = (
            n for text, n in coding.typed.items() if respelled(text, conversion.apply) in levels
        )
        if 2 * sum(known) > coding.n_observed:
            return conversion
    return None


def _further_along(coding: Coding, column: Column) -> int:
    """The patients past one end of a numeric scale whose other end is still in use.

    A sicker cohort has more admissions than any training patient, and still some with none.
    """
    if column.kind != Kind.ORDINAL or not (scale := _numbers(column)):
        return 0
    present = {to_number(level) for level in coding.levels}
    low, high = min(scale), max(scale)
    return sum(
        patients
        for text, patients in coding.unknown.items()
        if (number := to_number(text)) is not None
        and ((number > high and low in present) or (number < low and high in present))
    )
