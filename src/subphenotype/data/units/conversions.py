"""Changes of unit: those that a user asks for, and those that a column's name makes likely."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Self

from subphenotype.core.errors import InputError, quoted, require, suggestion
from subphenotype.data.parsing.spelling import fold, name_words
from subphenotype.data.roles import as_texts
from subphenotype.data.schema import MEASURED, Column, Schema
from subphenotype.data.timing import NONE

_ARITHMETIC = re.compile(r"([x*/]) ?(\d+\.?\d*(?:e-?\d+)?|\.\d+)")

# The words of a column's name, two units, and how many of the second make one of the first.
_UNITS = (
    ("creatinine creat crea cr scr", "mg/dL", "umol/L", 88.4),
    ("bilirubin bili tbil tbili", "mg/dL", "umol/L", 17.1),
    ("glucose gluc glu", "mmol/L", "mg/dL", 18.0),
    ("bun urea", "mmol/L", "mg/dL", 2.8),
    ("urea", "mmol/L", "mg/dL of urea", 6.0),
    ("cholesterol chol ldl hdl", "mmol/L", "mg/dL", 38.67),
    ("triglycerides triglyceride trig tg", "mmol/L", "mg/dL", 88.57),
    ("urate uric", "mg/dL", "umol/L", 59.48),
    ("lactate lact", "mmol/L", "mg/dL", 9.01),
    ("calcium", "mmol/L", "mg/dL", 4.01),
    ("magnesium", "mmol/L", "mg/dL", 2.43),
    ("phosphate phos", "mmol/L", "mg/dL", 3.1),
    ("haemoglobin hemoglobin hb hgb albumin alb protein", "g/dL", "g/L", 10.0),
    ("haemoglobin hemoglobin hb hgb", "mmol/L", "g/dL", 1.611),
    ("crp", "mg/dL", "mg/L", 10.0),
    ("pao2 paco2 po2 pco2 pafi", "kPa", "mmHg", 7.5),
    ("spo2 sao2 fio2 hct haematocrit hematocrit lvef pct percent", "fractions", "percent", 100.0),
    ("weight wt wtkg", "kg", "lb", 2.205),
    ("height ht waist", "inches", "cm", 2.54),
    ("height ht", "m", "cm", 100.0),
    ("age", "years", "months", 12.0),
    ("age", "years", "days", 365.25),
)
_TEMPERATURES = frozenset({"temperature", "temp", "tmax"})


@dataclass(frozen=True)
class Conversion:
    """Adds ``offset``, multiplies and divides. ``meaning`` says what it undoes, for messages."""

    text: str
    times: float = 1.0
    over: float = 1.0
    offset: float = 0.0
    meaning: str = ""

    @classmethod
    def by_factor(cls, factor: float, meaning: str = "") -> Self:
        """The conversion of values that are ``factor`` times too large."""
        number = float(f"{max(factor, 1 / factor):.6g}")
        if factor > 1:
            return cls(f"/{number:g}", over=number, meaning=meaning)
        return cls(f"x{number:g}", times=number, meaning=meaning)

    def apply(self, values: Any) -> Any:
        return (values + self.offset) * self.times / self.over

    def undo(self, values: Any) -> Any:
        return values * self.over / self.times - self.offset


_SCALES = (
    Conversion("F-to-C", over=1.8, offset=-32, meaning="Fahrenheit, and the model's in Celsius"),
    Conversion("C-to-F", 1.8, offset=32 / 1.8, meaning="Celsius, and the model's in Fahrenheit"),
)


def likely_conversions(column: Column) -> tuple[Conversion, ...]:
    """Those between the units in which a measurement of this name is commonly given."""
    if column.usual and column.usual[0] < 0:  # a standard score or a change, whatever its name
        return ()
    return _likely(f"{column.name} {column.label}")


@cache
def _likely(name: str) -> tuple[Conversion, ...]:
    words = set(name_words(name).split())
    words |= {word.rstrip("0123456789") for word in words}
    found = list(_SCALES) if words & _TEMPERATURES else []
    for names, large, small, factor in _UNITS:
        if words.intersection(names.split()):
            found.append(Conversion.by_factor(factor, f"{small}, and the model's in {large}"))
            found.append(Conversion.by_factor(1 / factor, f"{large}, and the model's in {small}"))
    return tuple(found)


@dataclass(frozen=True)
class Conversions:
    """What ``--convert`` asks for.

    Attributes
    ----------
    changes : by the model's name for a column, how to put it in the model's unit.
    kept : the columns whose values are right as they are, however unlike training.
    """

    changes: dict[str, Conversion] = field(default_factory=dict)
    kept: frozenset[str] = frozenset()
    option: str = "--convert"

    @classmethod
    def of(cls, given: object, schema: Schema, option: str = "--convert") -> Self:
        """From ``COL=/88.4``, ``COL=x10``, ``COL=F-to-C``, ``COL=none`` or ``none``."""
        names = convertible(schema)
        changes, kept = {}, set()
        for item in as_texts(given):
            pattern, _, how = ("*", "", NONE) if fold(item) == NONE else item.rpartition("=")
            conversion = _read(how.strip() if pattern else "", item, option)
            for name in _matching(pattern, names, option):
                require(name not in changes, f'{option} names "{name}" twice. Keep one.')
                if conversion:
                    changes[name] = conversion
                else:
                    kept.add(name)
        return cls(changes, frozenset(kept), option)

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


def convertible(schema: Schema) -> list[str]:
    """The measurements, and for trajectories the time."""
    names = [column.name for column in schema if column.kind in MEASURED]
    plan = getattr(schema, "preparation", None)
    return [*names, plan.time or "time"] if plan else names


def _undone(column: Column, conversion: Conversion) -> Column:
    span, usual = (tuple(map(conversion.undo, ends)) for ends in (column.span, column.usual))
    return replace(column, span=span, usual=usual, floor=0.0)


def _matching(pattern: str, names: Sequence[str], option: str) -> list[str]:
    found = [name for name in names if fold(name) == fold(pattern)]
    found = found or [name for name in names if fnmatchcase(fold(name), fold(pattern))]
    require(
        found or pattern == "*",
        f'{option}: "{pattern}" is none of the model\'s measurements, {quoted(names, 12)}.'
        + suggestion(pattern, names),
    )
    return found


def _read(how: str, item: str, option: str) -> Conversion | None:
    how = how.casefold()
    if how == NONE:
        return None
    for scale in _SCALES:
        if how == scale.text.casefold():
            return scale
    if (match := _ARITHMETIC.fullmatch(how)) and 0 < (number := float(match[2])) < math.inf:
        return Conversion(how, over=number) if match[1] == "/" else Conversion(how, times=number)
    raise InputError(
        f"{option} takes COL=/88.4 to divide, COL=x10 to multiply, COL=F-to-C, COL=C-to-F, or "
        f"COL=none to keep the values as they are; not {item!r}."
    )
