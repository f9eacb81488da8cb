"""Changes of unit: those that a user asks for, and those that a column's name makes likely."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from itertools import pairwise
from typing import Any, Self

from subphenotype.core.errors import InputError, option, quoted, require, suggestion
from subphenotype.data.parsing.spelling import fold, name_words, spell, to_number
from subphenotype.data.roles import as_texts
from subphenotype.data.schema import MEASURED, Column, Schema
from subphenotype.data.timing import NONE

_ARITHMETIC = re.compile(r"([x*/+-]) ?(\d+\.?\d*(?:e-?\d+)?|\.\d+)")

# The words of a column's name, two units, and how many of the second make one of the first.
# No two groups of patients differ by one of these factors.
_UNITS_FAR_APART = (
    ("creatinine creat crea cr scr", "mg/dL", "umol/L", 88.4),
    ("glucose gluc glu", "mmol/L", "mg/dL", 18.0),
    ("cholesterol chol ldl hdl", "mmol/L", "mg/dL", 38.67),
    ("triglycerides triglyceride trig", "mmol/L", "mg/dL", 88.57),
    ("urate uric", "mg/dL", "umol/L", 59.48),
    ("haemoglobin hemoglobin hb hgb albumin alb", "g/dL", "g/L", 10.0),
    ("paco2 pco2 sbp dbp systolic diastolic", "kPa", "mmHg", 7.5),
    ("spo2 sao2 fio2 hct haematocrit hematocrit lvef", "fractions", "percent", 100.0),
    ("height ht", "m", "cm", 100.0),
)
# Groups of patients may differ by these, or the words have other meanings too.
_OTHER_UNITS = (
    ("bilirubin bili tbil tbili", "mg/dL", "umol/L", 17.1),
    ("bun urea", "mmol/L", "mg/dL", 2.8),
    ("urea", "mmol/L", "mg/dL of urea", 6.0),
    ("tg", "mmol/L", "mg/dL", 88.57),
    ("lactate lact", "mmol/L", "mg/dL", 9.01),
    ("calcium", "mmol/L", "mg/dL", 4.01),
    ("magnesium", "mmol/L", "mg/dL", 2.43),
    ("magnesium", "mmol/L", "mEq/L", 2.0),
    ("phosphate phos", "mmol/L", "mg/dL", 3.1),
    ("protein", "g/dL", "g/L", 10.0),
    ("haemoglobin hemoglobin hb hgb", "mmol/L", "g/dL", 1.611),
    ("crp", "mg/dL", "mg/L", 10.0),
    ("pao2 po2 pafi map", "kPa", "mmHg", 7.5),
    ("pct percent", "fractions", "percent", 100.0),
    ("weight wt wtkg", "kg", "lb", 2.205),
    ("height ht waist", "inches", "cm", 2.54),
    ("age", "years", "months", 12.0),
    ("age", "years", "days", 365.25),
)
_TEMPERATURE_WORDS = frozenset({"temperature", "temp", "tmax"})
_HBA1C_WORDS = frozenset({"hba1c", "a1c", "glycated", "glycohemoglobin"})


@dataclass(frozen=True)
class Conversion:
    """Adds ``offset``, multiplies by ``times`` and divides by ``over``.

    Attributes
    ----------
    text : str
        How a user asks for it, such as ``/88.4``.
    source, target : str
        The units that it converts from and to, if they are known.
    beyond_biology : bool
        Whether no two groups of patients differ as much as these units do.
    """

    text: str
    times: float = 1.0
    over: float = 1.0
    offset: float = 0.0
    source: str = ""
    target: str = ""
    beyond_biology: bool = False

    @classmethod
    def by_factor(
        cls, factor: float, source: str = "", target: str = "", beyond_biology: bool = False
    ) -> Self:
        """The conversion of values that are ``factor`` times too large."""
        number = float(f"{max(factor, 1 / factor):.6g}")
        if factor > 1:
            return cls(f"/{number:g}", 1.0, number, 0.0, source, target, beyond_biology)
        return cls(f"x{number:g}", number, 1.0, 0.0, source, target, beyond_biology)

    @classmethod
    def by_shift(cls, offset: float) -> Self:
        """The conversion of codes that are ``offset`` too low."""
        return cls(f"{offset:+g}", offset=offset)

    @property
    def is_shift(self) -> bool:
        return self.times == self.over and self.offset != 0

    @property
    def meaning(self) -> str:
        """What is wrong with the values that it converts, to follow "the values are"."""
        if self.source:
            return f"in {self.source}, and the model's in {self.target}"
        if self.is_shift:
            side = "lower" if self.offset > 0 else "higher"
            return f"the same categories, numbered {abs(self.offset):g} {side}"
        factor = max(self.times, self.over)
        text = f"about {factor:g} times too {'large' if self.over > self.times else 'small'}"
        return f"{text}, as with percentages and fractions" if factor == 100 else text

    def apply(self, values: Any) -> Any:
        return (values + self.offset) * self.times / self.over

    def undo(self, values: Any) -> Any:
        return values * self.over / self.times - self.offset


_TEMPERATURE_SCALES = (
    Conversion("F-to-C", 1.0, 1.8, -32, "Fahrenheit", "Celsius", beyond_biology=True),
    Conversion("C-to-F", 1.8, 1.0, 32 / 1.8, "Celsius", "Fahrenheit", beyond_biology=True),
)
# The IFCC-NGSP master equation: mmol/mol = (percent - 2.15) x 10.929.
_HBA1C_SCALES = (
    Conversion("IFCC-to-NGSP", 1.0, 10.929, 2.15 * 10.929, "mmol/mol", "percent", True),
    Conversion("NGSP-to-IFCC", 10.929, 1.0, -2.15, "percent", "mmol/mol", True),
)


@dataclass(frozen=True)
class Conversions:
    """What the ``convert`` option asks for.

    Attributes
    ----------
    changes : dict of str to Conversion
        By the model's name for a column, how to put it in the model's unit or coding.
    kept : frozenset of str
        The columns whose values are right as they are, however unlike training.
    """

    changes: dict[str, Conversion] = field(default_factory=dict)
    kept: frozenset[str] = frozenset()

    @classmethod
    def of(cls, given: object, schema: Schema, keyword: str = "convert") -> Self:
        """From items such as ``COL=/88.4``, ``COL=+1``, ``COL=F-to-C``, ``COL=none`` or ``none``.

        Errors call the option ``keyword``.
        """
        changes, kept = {}, set()
        for item in as_texts(given):
            pattern, _, how = ("*", "", NONE) if fold(item) == NONE else item.rpartition("=")
            conversion = _parse(how.strip() if pattern else "", item, keyword)
            for name in _matching(pattern, conversion, schema, keyword):
                require(
                    name not in changes, f'{option(keyword)} names "{name}" twice.', "Keep one."
                )
                if conversion:
                    changes[name] = conversion
                else:
                    kept.add(name)
        return cls(changes, frozenset(kept))

    def in_given_units(self, schema: Schema) -> Schema:
        """The schema for reading the values before they are converted, missing codes and all."""
        if not self.changes:
            return schema
        columns = (
            _undone(c, self.changes[c.name]) if c.name in self.changes else c for c in schema
        )
        return replace(schema, columns=tuple(columns))

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [f'"{name}" was converted ({how.text}).' for name, how in self.changes.items()]
        if self.kept:
            notes.append(f"The units of {quoted(sorted(self.kept))} were not checked.")
        return tuple(notes)


def likely_conversions(column: Column) -> tuple[Conversion, ...]:
    """Those between the units in which a measurement of this name is commonly given."""
    if column.usual and column.usual[0] < 0:  # a standard score or a change, whatever its name
        return ()
    return _likely(column.name, column.label)


def checked_columns(schema: Schema) -> list[str]:
    """The names that are compared with training: the features, and for trajectories the time."""
    plan = getattr(schema, "preparation", None)
    return [*schema.names, plan.time or "time"] if plan else list(schema.names)


def advice(keyword: str, name: str, how: str) -> str:
    """The option that converts one column, for the text of a message."""
    return option(keyword, f"{name}={how}")


def respelled(text: str, change: Callable[[float], float]) -> str:
    """A number as text, changed, without the noise of floating point. Other text is kept."""
    number = to_number(text)
    return text if number is None else spell(float(f"{change(number):.12g}"))


@cache
def _likely(name: str, label: str) -> tuple[Conversion, ...]:
    words = _words(f"{name} {label}")
    if words & _HBA1C_WORDS:  # which is no haemoglobin concentration
        return _HBA1C_SCALES
    if name_words(name).split()[:1] == ["mg"]:  # later in a name it is milligrams
        words.add("magnesium")
    found = list(_TEMPERATURE_SCALES) if words & _TEMPERATURE_WORDS else []
    for units, far_apart in ((_UNITS_FAR_APART, True), (_OTHER_UNITS, False)):
        for names, large, small, factor in units:
            if words.intersection(names.split()):
                found.append(Conversion.by_factor(factor, small, large, far_apart))
                found.append(Conversion.by_factor(1 / factor, large, small, far_apart))
    return tuple(found)


def _words(text: str) -> set[str]:
    """The words of a name, also with a formula whole (PaO2) and without a number (temp1)."""
    parts = name_words(text).split()
    words = {*parts, *re.findall(r"[^\W_]+", text.lower())}
    words |= {first + second for first, second in pairwise(parts) if not second.isalpha()}
    return words | {word.rstrip("0123456789") for word in words}


def _undone(column: Column, conversion: Conversion) -> Column:
    if column.levels:
        return replace(column, levels=tuple(respelled(t, conversion.undo) for t in column.levels))
    span, usual = (tuple(map(conversion.undo, ends)) for ends in (column.span, column.usual))
    return replace(column, span=span, usual=usual, floor=0.0)


def _matching(
    pattern: str, conversion: Conversion | None, schema: Schema, keyword: str
) -> list[str]:
    """The columns meant. A glob shifts only numbered categories, and scales only measurements."""
    names = by_glob = checked_columns(schema)
    if conversion:
        categories = {c.name: c.levels for c in schema if c.kind not in MEASURED}
        worded = {n for n, levels in categories.items() if None in map(to_number, levels)}
        names = [name for name in names if name not in worded]
        by_glob = [name for name in names if (name in categories) == conversion.is_shift]
    found = [name for name in names if fold(name) == fold(pattern)]
    found = found or [name for name in by_glob if fnmatchcase(fold(name), fold(pattern))]
    require(
        found,
        f'{option(keyword)}: "{pattern}" is none of the model\'s columns that it can apply to, '
        f"{quoted(names, 12)}.{suggestion(pattern, names)}",
    )
    return found


def _parse(how: str, item: str, keyword: str) -> Conversion | None:
    how = how.casefold()
    if how == NONE:
        return None
    for scale in (*_TEMPERATURE_SCALES, *_HBA1C_SCALES):
        if how == scale.text.casefold():
            return scale
    if (match := _ARITHMETIC.fullmatch(how)) and 0 < (number := float(match[2])) < math.inf:
        if match[1] in "+-":
            return Conversion.by_shift(number if match[1] == "+" else -number)
        return Conversion(how, over=number) if match[1] == "/" else Conversion(how, times=number)
    raise InputError(
        f"{option(keyword)} takes COL=/88.4 to divide, COL=x10 to multiply, COL=+1 or COL=-1 to "
        "renumber, COL=F-to-C, COL=C-to-F, COL=IFCC-to-NGSP, COL=NGSP-to-IFCC, or COL=none to keep "
        f"the values as they are; not {item!r}."
    )
