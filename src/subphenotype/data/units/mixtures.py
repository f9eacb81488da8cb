"""Whether a cohort's measurement is itself in two units, as when sites' files are pooled.

Its values then lie in two groups with few between them, and a known change of unit lays one
group over the other. Clustering would find the units.
"""

from collections.abc import Container, Iterable

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.core.errors import Message, option
from subphenotype.data.parsing.reading import Reading
from subphenotype.data.schema import MEASURED, Column
from subphenotype.data.units.conversions import Conversion, likely_conversions
from subphenotype.data.units.ranges import MIN_PATIENTS, MIN_VALUES

_MIN_FACTOR = 2.0  # subgroups often differ by less, so a smaller one says nothing of units
_BAND = 0.1  # of the log distance between the groups, on each side of a point
_MIN_GAP = 0.5  # of that distance, with no value in it
_MIN_Z = 3.5  # standard errors between the two counts below
_MAX_VALLEY = 1 / 3  # the values midway between the groups, to those at the smaller one's centre
_OVERLAP = (0.05, 0.95)  # the larger group's quantiles, which hold the other's converted median


def check_one_unit(
    reading: Reading, columns: Iterable[tuple[Column, FloatArray]], insisted: Container[str]
) -> None:
    """Add a problem for each measurement in two units, or a warning if patients can differ so."""
    for column, values in columns:
        if column.kind not in MEASURED or column.name in insisted:
            continue
        if not (found := other_unit(values, column)):
            continue
        conversion, count, observed = found
        groups = (
            f"{count:,} of {observed:,} patients seem to have it in {conversion.source}, and the "
            f"rest in {conversion.target}."
        )
        if conversion.beyond_biology:
            reading.flags[column.name] = f"two units: {conversion.source}, {conversion.target}"
            remedy = (
                f"Put the column in one unit ({conversion.text} for those patients). If the values "
                f"are right as they are, pass {option('continuous', column.name, quote=True)}."
            )
            problem = f"{reading.source.place(column.name)}: {groups}"
            reading.problems.append(Message(problem, remedy, code="two_units", column=column.name))
        else:
            problem = (
                f'"{column.name}" falls in two groups that lie as far apart as {conversion.source} '
                f"and {conversion.target}."
            )
            remedy = "Check that it is in one unit, or the clusters may only tell the units apart."
            reading.warnings.append(Message(problem, remedy, code="two_units", column=column.name))


def other_unit(values: FloatArray, column: Column) -> tuple[Conversion, int, int] | None:
    """The conversion that a minority of the values need, their number, and the number observed."""
    conversions = likely_conversions(column)
    if not conversions or (values < 0).any():
        return None
    values = np.sort(values[values > 0])
    if len(values) < MIN_VALUES:
        return None
    for conversion in conversions:
        if count := _minority(values, conversion):
            return conversion, count, len(values)
    return None


def _minority(ordered: FloatArray, conversion: Conversion) -> int:
    """How many of the values form a group of their own that needs this conversion, or 0."""
    rest = ordered
    for _ in range(3):  # with groups of like size, the first median is far from either's centre
        centre = rest[(len(rest) - 1) // 2]
        expected = conversion.undo(centre)
        if expected <= 0 or (factor := max(expected / centre, centre / expected)) < _MIN_FACTOR:
            return 0
        midway = np.sqrt(centre * expected)
        low, high = np.split(ordered, [np.searchsorted(ordered, midway)])
        rest, others = (low, high) if expected > centre else (high, low)
        if len(others) < MIN_PATIENTS:
            return 0
    median = float(np.median(others))
    lowest, highest = np.quantile(rest, _OVERLAP)
    if not lowest <= conversion.apply(median) <= highest:
        return 0
    # A few values must lie far from the rest. Among many, a valley that is not chance will do.
    has_gap = high[0] / low[-1] > factor**_MIN_GAP
    valley, peak = (_count_near(ordered, point, factor**_BAND) for point in (midway, median))
    has_valley = valley < _MAX_VALLEY * peak and peak - valley > _MIN_Z * np.sqrt(peak + valley)
    return len(others) if has_gap or has_valley else 0


def _count_near(ordered: FloatArray, point: float, ratio: float) -> int:
    first, last = np.searchsorted(ordered, [point / ratio, point * ratio])
    return int(last - first)
