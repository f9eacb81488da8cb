"""Which readings are plausible, and temperatures typed on the other scale."""

import csv
import re
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.core.dispatch import upward
from subphenotype.core.errors import quoted, require
from subphenotype.core.parsing.cells import Cells, labelled_texts
from subphenotype.core.parsing.reading import MissingCodes, Reading
from subphenotype.core.parsing.source import Source
from subphenotype.core.parsing.spelling import name_words

Range = tuple[float, float]

UNLIMITED = (-np.inf, np.inf)
_NO_LIMIT = ("inf", "+inf", "-inf")
_TEMPERATURE = "temperature"
_BETWEEN_SCALES = 60  # no body is this warm in Celsius, or this cold in Fahrenheit
_UNIT = re.compile(r"( (bpm|mm ?hg|min|per|deg|degrees|deg[cf]|[cf]|celsius|fahrenheit|pct))+$")


def vital(name: str) -> str | None:
    """The vital sign that a column's name stands for, with or without its unit."""
    return _built_in()[0].get(_key(name))


def usual_range(name: str, values: FloatArray) -> Range | None:
    """The built-in limits of a channel, on the temperature scale that most readings use."""
    sign = vital(name)
    if sign is None:
        return None
    low, high = _built_in()[1][sign]
    if sign == _TEMPERATURE and np.mean(values > _BETWEEN_SCALES) > 0.5:
        return _fahrenheit(low), _fahrenheit(high)
    return low, high


def on_one_scale(name: str, values: FloatArray, limits: Range) -> FloatArray:
    """Temperatures on the scale of ``limits``. Only those that become plausible are converted."""
    if vital(name) != _TEMPERATURE or not np.isfinite(limits).all():
        return values
    low, high = limits
    converted = (values - 32) / 1.8 if high < _BETWEEN_SCALES else _fahrenheit(values)
    return np.where(
        within(converted, limits) & ((values < low) | (values > high)), converted, values
    )


def within(values: FloatArray, limits: Range) -> np.ndarray:
    """Whether each value is plausible; both limits are."""
    return (limits[0] <= values) & (values <= limits[1])


def read_limits(
    given: Any, encoding: str | None, channels: list[str], notes: list[str]
) -> dict[str, Range]:
    """The limits that a file or DataFrame sets for ``channels``. A blank cell sets none.

    Rows that fit no channel may be misspelt, and are added to the ``notes``.
    """
    if isinstance(given, str):
        given = upward("read")(given, option="limits", encoding=encoding)
    source = Source.of(given, name="limits")
    why = "--limits has the columns channel, low and high"
    texts, at = labelled_texts(source, source.require("channel", why))
    reading = Reading(source, MissingCodes())
    columns = [source.require(end, why) for end in ("low", "high")]
    low, high = (
        reading.numbers(name, Cells.read(source, name).without(_NO_LIMIT)).numbers
        for name in columns
    )
    reading.checked()
    require(
        not (low >= high).any(),
        f"{source.name}: low is not below high in {source.locate(low >= high)}.",
    )
    ranges = np.where(np.isnan(np.c_[low, high]), UNLIMITED, np.c_[low, high]).tolist()
    named = {texts[i]: (a, b) for i, (a, b) in zip(at, ranges, strict=True) if i >= 0}
    # A row under a vital's general name serves each of its channels that has no row of its own.
    by_key = {_key(name): limits for name, limits in named.items()}
    by_sign = {vital(name): limits for name, limits in named.items() if vital(name)}
    found = {name: by_key.get(_key(name)) or by_sign.get(vital(name)) for name in channels}
    require(
        any(found.values()),
        f"{source.name} sets limits for no channel in use. They are {', '.join(channels)}.",
    )
    keys, signs = set(map(_key, channels)), set(filter(None, map(vital, channels)))
    if unused := [name for name in named if _key(name) not in keys and vital(name) not in signs]:
        notes.append(f"{source.name} has limits for {quoted(unused)}, which no channel is called.")
    return {name: limits for name, limits in found.items() if limits}


def _fahrenheit(celsius: Any) -> Any:
    return celsius * 1.8 + 32


def _key(name: str) -> str:
    return _UNIT.sub("", name_words(name)).replace(" ", "")


@cache
def _built_in() -> tuple[dict[str, str], dict[str, Range]]:
    """Each name's vital sign, and each sign's limits. They are wide: only slips lie outside."""
    text = files(__package__).joinpath("limits.csv").read_text(encoding="utf-8")
    rows = list(csv.DictReader(text.splitlines()))
    signs = {
        _key(name): row["channel"]
        for row in rows
        for name in [row["channel"], *row["also_called"].split(";")]
    }
    return signs, {row["channel"]: (float(row["low"]), float(row["high"])) for row in rows}
